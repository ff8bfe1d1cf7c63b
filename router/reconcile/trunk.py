"""Reconciles trunk: opens, updates, closes and reopens its incidents."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from router.attribute import merge
from router.deliver.order import Report
from router.model.failure import Failure
from router.model.ledger import Click
from router.plan import incidents
from router.plan.decide import decide
from router.plan.incidents import IncidentIssue
from router.plan.notices import Subject
from router.reconcile.services import Services
from router.reconcile.situation import read_situation
from router.sources import posts
from router.sources.actions.results import JobReader
from router.sources.actions.timelines import Timelines
from router.sources.actions.trunk import Trunk
from router.sources.config import Config
from router.triage.jobs import JobResult, JobState
from router.triage.known import KnownIssues
from router.triage.verdicts import triage_trunk

MAX_RUNS = 300
# Switching on over a long-neglected trunk opens the rest at later events.
MAX_NEW_ISSUES = 10


def reconcile_trunk(
    services: Services, clicks: Sequence[Click]
) -> tuple[list[Report], list[Failure]]:
    """A report for each issue, and all that fails on trunk's newest runs."""
    repository, config = services.repository, services.load_config()
    rules = config.rules
    if not rules.incidents:
        services.diagnostics.warnings.append("`incidents: false` is set, so trunk is left alone.")
        return [], []
    trunk = Trunk(repository, repository.default_branch, MAX_RUNS)
    cases = _issues(services, config, "open")
    known = cache(lambda: KnownIssues(posts.labelled_issues(repository), config.flaky))
    timelines = Timelines(
        JobReader(services.logs, config.ownership),
        trunk,
        lambda result: triage_trunk(result, rules, known()) if result.failures else result,
    )
    watched = [entry for case in cases for entry in case.ledger.seen]
    results = timelines.newest(watched)
    gone = set(filter(timelines.is_gone, {*(e.job for e in watched), *(r.name for r in results)}))
    for case in cases:
        remaining = (entry for entry in case.ledger.seen if entry.job not in gone)
        case.ledger = replace(case.ledger, seen=tuple(remaining))
    results = [result for result in results if result.name not in gone]
    failing = [f for r in results if r.state == JobState.FAILED for f in r.failures]
    material = [failure for failure in failing if incidents.is_incident_material(failure)]

    streaks = timelines.streaks(incidents.uncovered(material, cases, rules))
    # With a log missing, the onset could come out wrong, and an issue's onset is for good.
    if streaks and not services.logs.interrupted:
        cases += _issues(services, config, "closed")
        incidents.assign(streaks, material, cases, trunk.commits, rules)
    existing = [case for case in cases if case.is_open and case.issue]
    new = [case for case in cases if case.issue is None][:MAX_NEW_ISSUES]
    reports = [_reconcile_issue(services, config, c, results, clicks) for c in (*existing, *new)]
    return reports, merge(failing)


def _issues(services: Services, config: Config, state: str) -> list[IncidentIssue]:
    found = posts.incidents(services.repository, config.bots, state)
    return [IncidentIssue(ledger.incident, i, ledger) for i, ledger in found if ledger.incident]


def _reconcile_issue(
    services: Services,
    config: Config,
    case: IncidentIssue,
    results: Sequence[JobResult],
    clicks: Sequence[Click],
) -> Report:
    repository, issue = services.repository, case.issue
    comments = repository.comments(issue.number) if issue and issue.comments != 0 else []
    incident = replace(case.incident, causes=tuple(case.causes))
    if case.reopening:
        incident = replace(incident, after=max((comment.id for comment in comments), default=0))
    _, ledger = posts.read_posts(comments, config.bots, replace(case.ledger, incident=incident))
    subject = Subject(
        repo=repository.name,
        number=issue.number if issue else None,
        title=issue.title if issue else "",
        url=issue.html_url if issue else "",
        trunk=repository.default_branch,
        is_incident=True,
    )
    situation = read_situation(services, config, subject, (), ledger, comments, clicks)
    return services.carry_out(decide(results, situation), issue, config)
