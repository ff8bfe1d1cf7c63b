"""Reconciles trunk: opens, updates, closes and reopens its incidents."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from router.attribute import merge
from router.model.failure import Evidence, Failure, Verdict
from router.model.ledger import Click
from router.plan import incidents
from router.plan.claims import Claim
from router.plan.incidents import Case
from router.plan.notices import Subject
from router.plan.plan import Background, make_plan
from router.plan.progress import is_open, track
from router.reconcile.outcome import Outcome, Report
from router.reconcile.session import Session
from router.sources.actions import posts
from router.sources.actions.results import Reader
from router.sources.actions.streaks import Timelines
from router.sources.actions.trunk import Trunk
from router.triage.jobs import JobResult, State
from router.triage.known import Known
from router.triage.verdicts import TrunkEvidence, triage

MAX_RUNS = 300
# Switching on over a long-neglected trunk opens the rest at later events.
MAX_NEW_ISSUES = 10


def reconcile_trunk(session: Session, clicks: Sequence[Click]) -> Outcome:
    repository, rules = session.repository, session.rules
    if not rules.incidents:
        session.warnings.append("`incidents: false` is set, so trunk is left alone.")
        return session.outcome()
    trunk = Trunk(repository, repository.default_branch, MAX_RUNS)
    cases = _cases(session, "open")
    reader = Reader(session.source, session.setup().ownership)
    timelines = Timelines(reader, trunk, partial(_judged, session))
    watched = {seen.job for case in cases for seen in case.ledger.seen}
    results = timelines.newest(watched)
    gone = set(filter(timelines.is_gone, {*watched, *(result.name for result in results)}))
    for case in cases:
        remaining = (seen for seen in case.ledger.seen if seen.job not in gone)
        case.ledger = replace(case.ledger, seen=tuple(remaining))
    results = [result for result in results if result.name not in gone]
    failing = [f for r in results if r.state == State.FAILED for f in r.failures]
    material = [failure for failure in failing if incidents.is_incident_material(failure)]

    streaks = timelines.streaks(incidents.uncovered(material, cases, rules))
    # With a log missing, the onset could come out wrong, and an issue's onset is for good.
    if streaks and not session.source.interrupted:
        cases += _cases(session, "closed")
        incidents.assign(streaks, material, cases, trunk.commits, rules)
    existing = [case for case in cases if case.is_open and case.issue]
    new = [case for case in cases if case.issue is None][:MAX_NEW_ISSUES]
    reports = [_reconcile_case(session, case, results, clicks) for case in (*existing, *new)]
    return session.outcome(reports, merge(failing))


def _cases(session: Session, state: str) -> list[Case]:
    found = posts.incidents(session.repository, session.bots(), state)
    return [Case(ledger.incident, issue, ledger) for issue, ledger in found if ledger.incident]


def _judged(session: Session, result: JobResult) -> JobResult:
    if not result.failures:
        return result
    known = Known(session.known_issues(), session.setup().flaky)
    judged = triage(result, session.rules, known, TrunkEvidence())
    red = Evidence(f"it fails on trunk at {result.commit[:7]}", result.url)
    failures = (
        replace(f, verdict=Verdict.BROKEN_TRUNK, evidence=red)
        if f.verdict == Verdict.UNKNOWN
        else f
        for f in judged.failures
    )
    return replace(judged, failures=tuple(failures))


def _reconcile_case(
    session: Session, case: Case, results: Sequence[JobResult], clicks: Sequence[Click]
) -> Report:
    repository, rules, issue = session.repository, session.rules, case.issue

    # What the issue lists stays in it, even if the rules have since given it another owner.
    listed = {(seen.test, seen.cause) for seen in case.ledger.seen if is_open(seen)}

    def concerns(failure: Failure) -> bool:
        if (failure.test, failure.cause) in listed:
            return True
        return failure.cause in case.causes and any(
            map(case.is_for, incidents.parties_of(failure, rules))
        )

    red = [r for r in results if r.state == State.FAILED and any(map(concerns, r.failures))]
    claims = [
        Claim(owner, failure)
        for result in red
        for failure in filter(concerns, result.lasting or result.failures)
        for owner in case.incident.owners or (None,)
    ]
    comments = repository.comments(issue.number) if issue and issue.comments != 0 else []
    ledger = posts.read_posts(comments, session.bots(), case.ledger).ledger
    seen = tuple(
        replace(entry, owners=case.incident.owners)
        for entry in track(ledger.seen, results, rules, concerns)
    )
    incident = replace(
        case.incident, causes=tuple(case.causes), resolved=not any(map(is_open, seen))
    )
    if case.reopening:
        incident = replace(incident, after=max((comment.id for comment in comments), default=0))
    subject = Subject(
        repo=repository.name,
        number=issue.number if issue else None,
        title=issue.title if issue else "",
        url=issue.html_url if issue else "",
        commit=red[0].commit if red else "",
        trunk=repository.default_branch,
        is_incident=True,
        closed=incident.resolved,
    )
    ledger = replace(ledger, seen=seen, incident=incident)
    situation = session.situation(subject, claims, ledger, comments, clicks)
    background = Background(
        buttons=session.runtime.buttons, repository_url=repository.about.html_url
    )
    return session.carry_out(make_plan(claims, red, situation, background), issue)
