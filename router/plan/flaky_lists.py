"""Gives each team one issue that lists its flaky tests, and pings at most once a week."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from router.model.failure import Failure, Verdict
from router.model.github import Issue, seconds
from router.model.history import DAY, MEMORY_SECONDS, WINDOW_SECONDS
from router.model.identity import ProblemKey, key_of
from router.model.incident import Incident, IssueKind, ListedFlake
from router.model.inert import shorten
from router.model.ledger import READING, Ledger, TrackedFailure
from router.plan.assignments import Party
from router.plan.filing import parties_of
from router.plan.incidents import IssuePlan
from router.plan.notices import Decision
from router.plan.progress import entries_of
from router.plan.reasons import Reason
from router.rules import Rules
from router.triage.jobs import JobResult, JobState
from router.triage.standing import StandingProblem

# A test that has not failed for this long leaves the list, though the marker still knows it.
SHOWN_SECONDS = 30 * DAY

_Issues = Sequence[tuple[Issue, Ledger]]


def shown_rows(incident: Incident, now: int) -> list[ListedFlake]:
    return [row for row in incident.flakes or () if row.at > now - SHOWN_SECONDS]


def plan_lists(
    problems: Sequence[StandingProblem], issues: _Issues, rules: Rules, now: int
) -> tuple[list[IssuePlan], dict[ProblemKey, Decision]]:
    """Plans each team's list of flaky tests, and gives each flake its silence.

    The tests of open issues for a single flake move into the lists.
    """
    issues = [(issue, _with_present_causes(ledger, problems)) for issue, ledger in issues]
    lists: dict[Party, tuple[Issue, Ledger]] = {}
    rows: dict[Party, list[ListedFlake]] = defaultdict(list)
    # An open issue goes before a closed one of the same owners.
    for issue, ledger in sorted(issues, key=lambda pair: pair[0].state != "open"):
        if (incident := ledger.incident) and incident.flakes is not None:
            lists.setdefault(incident.owners, (issue, ledger))
        elif incident and incident.kind is IssueKind.FLAKY and issue.state == "open":
            for party in _parties(incident, rules):
                rows[party] += (_row_of_entry(entry, issue) for entry in ledger.seen)

    def party_of(party: Party) -> Party:
        """The known party that shares a handle, so that a changed rule keeps its list."""
        return next((known for known in lists if set(known) & set(party)), party)

    listed = {key_of(r.failure) for _, ledger in lists.values() for r in _stored(ledger)}
    listed.update(key_of(row.failure) for its in rows.values() for row in its)
    # A test that a team has lately heard of in another issue joins its list without a ping.
    told = {
        (entry.key, owner)
        for issue, ledger in issues
        if issue.state == "open" or seconds(issue.closed_at) > now - WINDOW_SECONDS
        for owner in (ledger.incident or Incident()).owners
        for entry in ledger.seen
    }
    silences = {}
    for problem in problems:
        if problem.is_due(now) or problem.key in listed:
            for party in parties_of(problem.failure, rules):
                is_told = any((problem.key, owner) in told for owner in party)
                rows[party_of(party)].append(_row(problem, is_told=is_told))
        else:
            silences[problem.key] = Decision(Reason.FLAKY)

    plans = {
        party: _plan_list(party, lists.get(party), rows[party], rules, now)
        for party in sorted({*lists, *rows})
    }
    for plan in plans.values():
        silences |= dict(_silences(plan))
    current = (p for p in plans.values() if not p.incident.resolved or _is_open(p.issue))
    return list(filter(_may_be_written, current)), silences


def without_fixed(problems: Sequence[StandingProblem], issues: _Issues) -> list[StandingProblem]:
    """Leaves out each flaky test that has not failed since its list was closed as completed."""
    fixed_at = {
        (IssueKind.FLAKY, key_of(row.failure)): seconds(issue.closed_at)
        for issue, ledger in issues
        if issue.state_reason == "completed"
        for row in _stored(ledger)
    }
    return [p for p in problems if p.issue or p.newest.at > fixed_at.get((p.kind, p.key), -1)]


def _with_present_causes(ledger: Ledger, problems: Sequence[StandingProblem]) -> Ledger:
    """Gives the tests in an earlier release's issue the causes that this release has read."""
    if ledger.reading >= READING:
        return ledger
    keys = {problem.key for problem in problems}
    causes = {problem.failure.test: problem.failure.cause for problem in problems}
    seen = (
        replace(e, cause=causes.get(e.test, e.cause)) if e.test and e.key not in keys else e
        for e in ledger.seen
    )
    return replace(ledger, seen=tuple(seen))


def _is_open(issue: Issue | None) -> bool:
    return issue is not None and issue.state == "open"


def _may_be_written(plan: IssuePlan) -> bool:
    """Whether a list is new or open, or reopens for a ping or for a test that is back."""
    return plan.issue is None or _is_open(plan.issue) or plan.is_renewed


def _stored(ledger: Ledger) -> tuple[ListedFlake, ...]:
    return (ledger.incident and ledger.incident.flakes) or ()


def _parties(incident: Incident, rules: Rules) -> list[Party]:
    handles = tuple(name for name in incident.owners if name not in rules.teams)
    teams: list[Party] = [(name,) for name in incident.owners if name in rules.teams]
    return [*teams, handles] if handles or not teams else teams


def _row(problem: StandingProblem, *, is_told: bool) -> ListedFlake:
    full, newest = problem.failure, problem.newest
    failure = Failure(
        kind=full.kind,
        test=full.test,
        path=full.path,
        error_type=full.error_type,
        message=full.message and shorten(full.message, 120),
        cause=full.cause,
        jobs=full.jobs,
        verdict=Verdict.FLAKY,
        generic=full.generic,
    )
    url, episode = newest.step_url or newest.url, 0 if is_told else None
    return ListedFlake(failure=failure, times=problem.times, at=newest.at, url=url, episode=episode)


def _row_of_entry(entry: TrackedFailure, issue: Issue) -> ListedFlake:
    failure = Failure(
        kind=entry.kind,
        test=entry.test,
        cause=entry.cause,
        jobs=(entry.job,),
        verdict=Verdict.FLAKY,
    )
    return ListedFlake(failure=failure, at=seconds(issue.updated_at), url=issue.html_url, episode=0)


def _plan_list(
    party: Party,
    existing: tuple[Issue, Ledger] | None,
    fresh: Sequence[ListedFlake],
    rules: Rules,
    now: int,
) -> IssuePlan:
    issue, ledger = existing or (None, Ledger())
    old = ledger.incident or Incident(kind=IssueKind.FLAKY, owners=party, episode=0)
    rows = {key_of(row.failure): row for row in _stored(ledger) if row.at > now - MEMORY_SECONDS}
    known = set(rows)
    for row in fresh:
        before = rows.get(key := key_of(row.failure), row)
        newer = row if row.failure.message or not before.failure.message else before
        rows[key] = replace(newer, times=max(row.times, before.times), episode=before.episode)

    is_closed = issue is not None and not _is_open(issue)
    is_dismissed = is_closed and not old.resolved and issue and issue.state_reason == "not_planned"
    is_waiting = any(row.episode is None for row in rows.values()) and not is_dismissed
    pings = is_waiting and old.pinged_at <= now - WINDOW_SECONDS
    episode = old.episode + pings
    is_back = any(row.at > seconds(issue.closed_at if issue else None) for row in fresh)
    listed = (
        replace(r, episode=episode) if pings and r.episode is None else r for r in rows.values()
    )
    incident = replace(
        old,
        episode=episode,
        pinged_at=now if pings else old.pinged_at,
        flakes=tuple(sorted(listed, key=lambda row: (-row.times, -row.at))),
    )
    shown = shown_rows(incident, now)
    results = tuple(_results([row for row in shown if row.episode == episode != 0]))
    seen = entries_of([(result, f) for result in results for f in result.failures], rules)
    moments = [row.at + SHOWN_SECONDS for row in shown]
    if is_waiting and not pings:
        moments.append(old.pinged_at + WINDOW_SECONDS)
    return IssuePlan(
        issue=issue,
        ledger=replace(
            ledger,
            incident=replace(incident, resolved=not shown),
            seen=tuple(replace(entry, owners=party) for entry in seen[:20]),
            reading=READING,
        ),
        results=results,
        is_renewed=issue is None or (is_closed and not is_dismissed and (pings or is_back)),
        has_new_rows=not known.issuperset(rows),
        wake_at=min(moments, default=None),
    )


def _results(rows: Sequence[ListedFlake]) -> Iterator[JobResult]:
    jobs: dict[str, list[ListedFlake]] = defaultdict(list)
    for row in rows:
        jobs[row.failure.job].append(row)
    for name, its in jobs.items():
        newest, failures = max(its, key=lambda row: row.at), tuple(row.failure for row in its)
        yield JobResult(
            name=name,
            commit="",
            state=JobState.FAILED,
            url=newest.url,
            failures=failures,
            ended_at=min(row.at for row in its),
        )


def _silences(plan: IssuePlan) -> Iterator[tuple[ProblemKey, Decision]]:
    url = plan.issue.html_url if plan.issue else None
    next_ping = plan.incident.pinged_at + WINDOW_SECONDS
    for row in plan.incident.flakes or ():
        if plan.issue and not _may_be_written(plan):
            yield key_of(row.failure), Decision(Reason.CLOSED_BY_HAND, url=url)
        elif row.episode is not None:
            yield key_of(row.failure), Decision(Reason.LISTED, url=url)
        else:
            yield key_of(row.failure), Decision(Reason.LIST_PINGED, url=url, ends_at=next_ping)


def replaced_issues(issues: _Issues) -> Iterator[IssuePlan]:
    """Closes each issue for a single flaky test, once a list holds that test."""
    # The cause is left out, since an earlier release may have read another.
    rows = ((row, issue) for issue, ledger in issues for row in _stored(ledger))
    holders = {key_of(row.failure)._replace(cause=""): issue.number for row, issue in rows}
    for issue, ledger in issues:
        incident = ledger.incident
        if incident and incident.kind is IssueKind.FLAKY and incident.flakes is None:
            listed = (_row_of_entry(entry, issue).failure for entry in ledger.seen)
            keys = (key_of(failure)._replace(cause="") for failure in listed)
            if _is_open(issue) and (number := next(filter(None, map(holders.get, keys)), None)):
                moved = replace(incident, resolved=True, moved_to=number)
                yield IssuePlan(issue=issue, ledger=replace(ledger, incident=moved))
