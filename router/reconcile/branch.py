"""Reconciles one branch: reads its results and the issues, plans, and carries the plan out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from router.attribute import merge
from router.deliver.order import CATCH_UP_SECONDS, Report
from router.model.errors import ForbiddenError, NotFoundError
from router.model.failure import Failure, Problem, Verdict
from router.model.github import Issue
from router.model.history import DAY, HOUR, WINDOW_SECONDS, Handover, History
from router.model.identity import ProblemKey, key_of
from router.model.incident import IssueKind
from router.model.ledger import Ledger
from router.model.snoozes import merged
from router.model.targets import DEFAULT_BRANCH, BranchTarget, PullTarget, Target
from router.plan.branch import BranchPlan, forming_breaks, plan_branch, with_issues
from router.plan.culprits import with_suspects
from router.plan.flaky_lists import replaced_issues, without_fixed
from router.plan.follow_ups import awaited_on_branch, awaits_list
from router.plan.incidents import IssuePlan
from router.plan.notices import Decision
from router.plan.reasons import Reason
from router.plan.situation import BranchState
from router.plan.status import trunk_states
from router.reconcile.health import store_health, with_outdated_pulls
from router.reconcile.issue import IssueReconciler, has_new_comments
from router.reconcile.outcome import Outcome, Prompt, outcome_of
from router.reconcile.services import Services
from router.reconcile.survey import Survey, survey_branch
from router.sources import posts
from router.sources.branch import find_branch, stored_name
from router.sources.config import Config
from router.sources.merges import red_merges
from router.sources.posts import OwnIssues
from router.sources.stand_ins import as_issues, host_of
from router.sources.suspects import Ranges
from router.triage.branches import WatchedBranch, to_store, without_idle_branches
from router.triage.standing import standing_problems
from router.triage.timelines import needs_its_job

# Each is an edit, and GitHub limits those by the minute.
MAX_REPLACED = 30


def reconcile_branch(
    services: Services, config: Config, name: str, prompt: Prompt, handed: Sequence[Handover] = ()
) -> Outcome:
    """Reconciles a branch and its issues. `handed` are the results that came with this call."""
    repository, rules, bots = services.repository, config.rules, config.bots
    if stored_name(repository, name, rules) is None:
        return _unwatched(services, config, name, prompt, handed, Reason.NOT_WATCHED)
    if not rules.incidents:
        return _unwatched(services, config, name, prompt, handed, Reason.INCIDENTS_OFF)
    own = posts.open_issues(repository, bots, services.now)
    branch = find_branch(repository, name, rules, own.history.branches)
    survey = survey_branch(services, config, prompt, branch, own, handed)
    closed = None
    if not repository.about.has_issues:
        own = OwnIssues(as_issues(survey.comments, bots))
        survey = survey_branch(services, config, prompt, branch, own, handed)
    elif own.health is None and (survey.history.sightings or handed):
        # Someone may have closed the issue that holds the history.
        closed = posts.own_issues(repository, bots, "closed")
    if closed and closed.health:
        own = replace(own, health=closed.health)
        survey = survey_branch(services, config, prompt, branch, own, handed)
    services.diagnostics.problems += [Problem(f"issue {i.number}", why) for i, why in own.damaged]
    state = BranchState(
        branch=branch,
        history=survey.history,
        issues=own.incidents,
        unfinished=survey.unfinished,
        damaged=[issue.body or "" for issue, _ in own.damaged],
        handed={each.job for each in handed},
        rules=rules,
        now=services.now,
    )
    plan = plan_branch(state)
    if plan.opens_issues and not repository.about.has_issues:
        hosts = filter(None, {host_of(each.incident, branch, repository) for each in plan.issues})
        comments = [*survey.comments, *(c for host in hosts for c in repository.comments(host))]
        plan = plan_branch(state := replace(state, issues=as_issues(comments, bots)))
    elif plan.opens_issues:
        listed = {issue.number for issue, _ in own.incidents}
        closed = closed or posts.own_issues(repository, bots, "closed")
        earlier = (pair for pair in closed.incidents if pair[0].number not in listed)
        state = replace(state, issues=[*earlier, *own.incidents])
        plan = plan_branch(state)
    return _carry_out(services, config, prompt, own, survey, state, plan)


def _carry_out(
    services: Services,
    config: Config,
    prompt: Prompt,
    own: OwnIssues,
    survey: Survey,
    state: BranchState,
    plan: BranchPlan,
) -> Outcome:
    """Writes the planned issues, and then the history in the CI health issue."""
    repository, branch, now = services.repository, state.branch, services.now
    ranges, history = Ranges(repository, branch), survey.history
    issues = IssueReconciler(services, config, branch, prompt.clicks, survey.comments)
    reports = []
    for each in plan.issues:
        reports.append(issues.reconcile(_with_suspects(each, ranges, state), history))
        history = replace(history, snoozes=merged(history.snoozes, reports[-1].ledger.snoozes, now))
    after = _open_issues(own.incidents, reports)
    replaced = list(replaced_issues(after)) if branch.name == DEFAULT_BRANCH else []
    reports += [issues.reconcile(each, history) for each in replaced[:MAX_REPLACED]]
    after = _open_issues(own.incidents, reports)

    moments = [plan.wake_at, *survey.wake_times, *(report.ledger.wake_at for report in reports)]
    if services.diagnostics.retry or len(replaced) > MAX_REPLACED:
        moments.append(now + CATCH_UP_SECONDS)
    wake_at = min((at for at in moments if at and at > now), default=None)
    history = to_store(history, branch.name, now).with_log(branch.name, wake_at=wake_at)
    history = without_idle_branches(history, config.rules, now)
    problems = with_issues(standing_problems(history, config.rules, now), after)
    problems = without_fixed(problems, state.issues)
    known = {issue.number for issue, _ in own.incidents}
    opened = tuple(issue.number for issue, _ in after if issue.number not in known)
    newly_filed = {p.key for p in problems if p.issue and p.issue[0] in opened}
    history = with_outdated_pulls(replace(history, opened=opened), own.history, newly_filed, now)
    if services.runtime.send and repository.about.has_issues:
        count = len(survey.comments)
        store_health(services, own, history, problems, survey.runs_to_keep, comments_read=count)

    follow_ups = list(_follow_ups(repository.name, history, state, own, now))
    if prompt.in_full and services.runtime.send:
        follow_ups += _unseen_merges(services, branch, own.history)
    if branch.name != DEFAULT_BRANCH and awaits_list(problems, branch.name, now):
        follow_ups.append(BranchTarget(repository.name))
    outcome = _described(services, config, survey, branch, reports, plan.silences, state.issues)
    forming = forming_breaks(state, plan) if prompt.in_full else ()
    return replace(
        outcome,
        health=tuple(problem for problem in problems if problem.branch == branch.name),
        forming=tuple(_with_suspects(each, ranges, state).incident for each in forming),
        follow_ups=tuple(dict.fromkeys(follow_ups)),
        wake_at=wake_at,
        awaited=awaited_on_branch(branch.name, history, after),
    )


def _with_suspects(each: IssuePlan, ranges: Ranges, state: BranchState) -> IssuePlan:
    """Adds the suspects to the plan for a break that is new or has returned."""
    if not (each.is_renewed and each.incident.kind is IssueKind.TRUNK):
        return each
    found = ranges.of(each.incident, is_merge=all(p.newest.merged for p in each.problems))
    incident = with_suspects(
        each.incident, each.problems, found.commits, found.changes, state.history, state.rules
    )
    return replace(each, ledger=replace(each.ledger, incident=incident))


def _open_issues(
    before: Sequence[tuple[Issue, Ledger]], reports: Sequence[Report]
) -> list[tuple[Issue, Ledger]]:
    """The open issues of all branches, as the deliveries have left them."""
    found = {issue.number: (issue, ledger) for issue, ledger in before}
    for report in reports:
        if number := report.subject.number:
            issue, _ = found.pop(number, (Issue(number=number, html_url=report.subject.url), None))
            found |= {} if report.subject.closed else {number: (issue, report.ledger)}
    return list(found.values())


def _follow_ups(
    repo: str, history: History, state: BranchState, own: OwnIssues, now: int
) -> Iterator[Target]:
    """The targets to reconcile next.

    These are pull requests with an outdated summary or an unheard merge, and other branches that
    have a new comment or whose time has come.
    """
    landed = {commit.pull for commit in state.branch.commits}
    unheard = {s.pull for s in history.sightings if s.unheard and s.pull in landed}
    unheard -= {number for number, facts in history.pulls.items() if facts.closed}
    numbers = {*unheard, *(number for number, at in history.outdated.items() if at == now)}
    yield from (PullTarget(repo, number) for number in sorted(filter(None, numbers)))
    names = {name for name, log in history.branches.items() if log.wake_at and log.wake_at <= now}
    for issue, ledger in own.incidents:
        if ledger.incident and has_new_comments(IssuePlan(issue=issue, ledger=ledger)):
            names.add(ledger.incident.branch)
    yield from (BranchTarget(repo, name) for name in sorted(names - {state.branch.name}))


def _unseen_merges(services: Services, branch: WatchedBranch, stored: History) -> list[Target]:
    """The pull requests that were merged red since the branch was last read, or within a day.

    The command line has no catch-up or sweep to find the ones that nothing has looked at.
    """
    repository, read_at = services.repository, stored.log(branch.name).read_at
    since = max(read_at - HOUR, services.now - WINDOW_SECONDS) if read_at else services.now - DAY
    seen = {number for number, facts in stored.pulls.items() if facts.closed}
    # A token for another CI system's files may not read Actions, or pull requests.
    with suppress(ForbiddenError, NotFoundError):
        numbers = red_merges(repository, branch.ref, since)
        return [PullTarget(repository.name, number) for number in numbers if number not in seen]
    return []


def _unwatched(
    services: Services,
    config: Config,
    name: str,
    prompt: Prompt,
    handed: Sequence[Handover],
    reason: Reason,
) -> Outcome:
    """Reports what is red on a branch that gets no issues, and why it gets none.

    The runs are read only where a person asked, as on the command line.
    """
    if not prompt.in_full:
        return Outcome(teams=tuple(config.rules.teams), unwatched=reason)
    services.diagnostics.warnings.append(
        f"{name} is not watched, so nobody hears of its failures. To watch it, add it to "
        "`branches` in owners.yaml."
        if reason is Reason.NOT_WATCHED
        else "`incidents: false` is set, so nobody hears of a branch's failures."
    )
    branch = find_branch(services.repository, name, config.rules, {})
    survey = survey_branch(services, config, prompt, branch, OwnIssues(), handed)
    silences = dict.fromkeys(map(key_of, _failures(survey, branch)), Decision(reason))
    return replace(_described(services, config, survey, branch, (), silences, ()), unwatched=reason)


def _failures(survey: Survey, branch: WatchedBranch) -> list[Failure]:
    """What the branch has now, with the failures that a person has marked as known."""
    rows = [s for s in survey.history.sightings if s.branch == branch.name and s.is_red_on_branch]
    marked = (Verdict.FLAKY, Verdict.UNSTABLE)
    return [
        *(row.failure for row in rows if row.whole_job == needs_its_job(row.failure)),
        *(f for r in survey.newest if r.failed for f in r.failures if f.verdict in marked),
    ]


def _described(
    services: Services,
    config: Config,
    survey: Survey,
    branch: WatchedBranch,
    reports: Sequence[Report],
    silences: Mapping[ProblemKey, Decision],
    issues: Sequence[tuple[Issue, Ledger]],
) -> Outcome:
    """The outcome of a branch's reconcile, with the state of each failure."""
    failures = _failures(survey, branch)
    marks = {Verdict.FLAKY: Reason.MARKED_FLAKY, Verdict.UNSTABLE: Reason.UNSTABLE}
    unfiled = dict(silences) | {
        key_of(failure): Decision(
            marks[failure.verdict], url=failure.evidence.url if failure.evidence else None
        )
        for failure in failures
        if failure.verdict in marks
    }
    breaks = (r for r in reports if r.ledger.incident and r.ledger.incident.kind is IssueKind.TRUNK)
    # A failure that was merged unheard has its issue before the branch has shown it.
    failures = merge([*failures, *(state.failure for report in breaks for state in report.states)])
    states = trunk_states(
        failures,
        [state for report in reports for state in report.states],
        unfiled,
        {issue.html_url: ledger for issue, ledger in issues},
        config.rules,
    )
    rows = (s for s in survey.history.sightings if s.branch == branch.name and s.is_red_on_branch)
    jobs = {
        result.name: (result.step_url, result.commit) for result in survey.newest if result.failed
    }
    return replace(
        outcome_of(reports, failures, services.diagnostics),
        branch=branch.ref,
        watched_as=branch.name,
        states=states,
        teams=tuple(config.rules.teams),
        repository_url=services.repository.about.html_url,
        repository_id=services.repository.about.id,
        jobs=jobs | {row.job: (row.step_url or row.url, row.commit) for row in rows},
        unfiled=unfiled,
    )
