"""Reconciles trunk: keeps the history, and opens, updates, closes and reopens the issues."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from router.attribute import merge
from router.deliver.order import Report
from router.model.failure import Failure, Problem
from router.model.history import History
from router.model.identity import ProblemKey, key_of
from router.model.incident import Incident, IssueKind
from router.model.targets import PullTarget
from router.plan import breaks
from router.plan.continuity import with_present_names
from router.plan.decide import decide
from router.plan.health import overview
from router.plan.incidents import IncidentIssue, parties_of
from router.plan.notices import Decision, Subject
from router.plan.reasons import Reason
from router.plan.standing import file_problems, present_results, standing_problems
from router.plan.status import trunk_states
from router.reconcile.health import outdated_pulls, store_health
from router.reconcile.outcome import Outcome, Prompt, outcome_of
from router.reconcile.services import Services
from router.reconcile.situation import read_situation
from router.reconcile.survey import Survey, survey_trunk
from router.rules import Rules
from router.sources import posts
from router.sources.config import Config
from router.sources.suspects import with_suspects
from router.triage.jobs import JobResult, is_vague
from router.triage.sightings import by_problem

# Switching on over a long-neglected trunk opens the rest at later events.
MAX_NEW_ISSUES = 10


def reconcile_trunk(services: Services, prompt: Prompt) -> Outcome:
    repository, diagnostics = services.repository, services.diagnostics
    config = services.load_config()
    if not config.rules.incidents:
        diagnostics.warnings.append("`incidents: false` is set, so trunk is left alone.")
        return outcome_of((), (), diagnostics)
    survey = survey_trunk(services, config, prompt)
    issues = _filed(services, config, survey)

    due = standing_problems(survey.history, config.rules)
    existing = [each for each in issues if each.is_open and each.issue]
    new = [each for each in issues if each.issue is None][:MAX_NEW_ISSUES]
    reports, unread = [], []
    for each in (*existing, *new):
        results = (
            survey.results_for(each)
            if each.is_break
            else present_results(each, survey.history, due)
        )
        if results is None:
            unread += [entry for entry in each.ledger.seen if entry.is_open]
        else:
            if each.is_break and each.is_renewed:
                failures = [f for result in results for f in result.failures if each.names(f)]
                each.incident = with_suspects(
                    each.incident, failures, survey.commits, services.logs, config.rules
                )
            reports.append(
                _reconcile_issue(services, config, each, results, survey.history, prompt)
            )

    listed = _listed([report for report in reports if not report.subject.closed])
    opened = {each.issue and each.issue.number for each in existing if not each.reopening}
    history = outdated_pulls(
        survey, {key for key, (number, _) in listed.items() if number not in opened}, services.now
    )
    items = overview(history, listed, config.rules)
    store_health(services, survey, history, items)
    outdated = [n for n, at in history.outdated.items() if at == services.now]
    outcome = outcome_of(
        reports,
        merge(survey.failures),
        diagnostics,
        [PullTarget(repository.name, n) for n in outdated],
    )
    unfiled = {
        key_of(f): _why_unfiled(f, issues, config.rules)
        for f in survey.failures
        if key_of(f) not in listed
    }
    # A break can also be a runner that is lost run after run, which `survey.failures` lacks.
    broken = [s.failure for report in reports if _is_break(report) for s in report.states]
    states = trunk_states(
        merge([*survey.failures, *broken]),
        [state for report in reports for state in report.states],
        unfiled,
        {each.issue.html_url: each.ledger for each in issues if each.issue},
        config.rules,
    )
    return replace(
        outcome,
        states=states,
        not_run_again=(*outcome.not_run_again, *unread),
        teams=tuple(config.rules.teams),
        repository_url=repository.about.html_url,
        jobs={
            result.name: (result.step_url, result.commit)
            for result in survey.newest
            if result.failed
        },
        unfiled=unfiled,
        health=tuple(items),
        forming=tuple(_forming(services, config, survey, issues) if prompt.in_full else ()),
    )


def _filed(services: Services, config: Config, survey: Survey) -> list[IncidentIssue]:
    """The bot's issues, with every break and standing problem added to one of them."""
    rules, lasting = config.rules, breaks.lasting_failures(survey.candidates)
    failures = [*lasting, *(sighting.failure for sighting in survey.history.sightings)]

    def read(own: posts.OwnIssues) -> list[IncidentIssue]:
        ledgers = (
            (issue, with_present_names(ledger, failures, rules)) for issue, ledger in own.incidents
        )
        return [
            IncidentIssue(ledger.incident, issue, ledger)
            for issue, ledger in ledgers
            if ledger.incident
        ]

    def is_unclear(failure: Failure) -> bool:
        """An issue with a damaged marker may be about it, and a second one would ping again."""
        name = failure.test or next(iter(failure.jobs), "")
        return any(name[:150] in (issue.body or "") for issue, _ in survey.damaged)

    issues = read(survey.open_issues)
    services.diagnostics.problems += [
        Problem(f"issue {i.number}", why) for i, why in survey.damaged
    ]
    sightings = by_problem(survey.history.sightings)
    streaks = survey.timelines.streaks(
        [
            failure
            for failure in breaks.uncovered(lasting, issues, rules)
            if not is_unclear(failure)
        ],
        lambda failure: breaks.runs_needed(failure, sightings.get(key_of(failure), ()), rules),
    )
    listed = {key for issue in issues for key in issue.keys}
    listed |= {key_of(streak.failure) for streak in streaks}
    listed |= set(map(key_of, lasting)) - set(map(key_of, breaks.uncovered(lasting, issues, rules)))
    problems = [
        problem
        for key, problem in standing_problems(survey.history, rules).items()
        if key not in listed and not is_unclear(problem.failure)
    ]
    # With a log missing, the onset could come out wrong, and an issue's onset is for good.
    if (streaks or problems) and not services.logs.interrupted:
        issues += read(survey.closed_issues())
        breaks.file_breaks(streaks, lasting, issues, survey.commits, rules)
        file_problems(problems, issues, rules, services.now)
    return issues


def _forming(
    services: Services, config: Config, survey: Survey, issues: Sequence[IncidentIssue]
) -> Iterator[Incident]:
    """Whoever asks why trunk is red gets the suspects already at a job's second red run."""
    lasting = breaks.lasting_failures(survey.newest)
    generic = [f for f in lasting if is_vague(f) and not any(each.names(f) for each in issues)]
    found: list[IncidentIssue] = []
    streaks = survey.timelines.streaks(generic, lambda _: 2)
    breaks.file_breaks(streaks, generic, found, survey.commits, config.rules)
    for each in found:
        failures = list(filter(each.names, generic))
        yield with_suspects(each.incident, failures, survey.commits, services.logs, config.rules)


def _reconcile_issue(
    services: Services,
    config: Config,
    each: IncidentIssue,
    results: Sequence[JobResult],
    history: History,
    prompt: Prompt,
) -> Report:
    repository, issue = services.repository, each.issue
    comments = repository.comments(issue.number) if issue and issue.comments != 0 else []
    incident = replace(each.incident, causes=tuple(each.causes))
    if each.ledger.incident and incident.episode > each.ledger.incident.episode:
        incident = replace(incident, after=max((comment.id for comment in comments), default=0))
    _, ledger = posts.read_posts(comments, config.bots, replace(each.ledger, incident=incident))
    subject = Subject(
        repo=repository.name,
        number=issue.number if issue else None,
        title=issue.title if issue and not each.is_renewed else "",
        url=issue.html_url if issue else "",
        trunk=repository.default_branch,
        is_incident=True,
    )
    situation = read_situation(services, config, subject, (), ledger, comments, prompt.clicks)
    return services.carry_out(decide(results, replace(situation, history=history)), issue, config)


def _is_break(report: Report) -> bool:
    return bool(report.ledger.incident and report.ledger.incident.kind is IssueKind.TRUNK)


def _listed(reports: Sequence[Report]) -> dict[ProblemKey, tuple[int, str]]:
    """The issue of each failure that has one."""
    return {
        entry.key: (number, report.subject.url)
        for report in reports
        if (number := report.subject.number)
        for entry in report.ledger.seen
    }


def _why_unfiled(failure: Failure, issues: Sequence[IncidentIssue], rules: Rules) -> Decision:
    theirs = parties_of(failure, rules)
    for each in issues:
        if not any(each.covers(failure, party) for party in theirs):
            continue
        if each.issue is None:
            return Decision(Reason.ISSUE_DUE)
        if each.is_open:
            return Decision(Reason.HAS_ISSUE, url=each.issue.html_url)
        if not each.incident.resolved:
            return Decision(Reason.CLOSED_BY_HAND, url=each.issue.html_url)
    url = failure.evidence.url if failure.evidence else None
    return Decision(breaks.excuse_of(failure) or Reason.TOO_FEW_RUNS, url=url)
