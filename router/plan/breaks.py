"""Decides which issue each lasting failure of trunk belongs in."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from router.model.failure import Failure, Kind, Verdict
from router.model.github import Commit
from router.model.history import Sighting
from router.model.identity import key_of
from router.model.incident import Incident, IssueKind
from router.model.job_names import job_key
from router.plan.assignments import Party, owners, parties, shared_causes
from router.plan.incidents import IncidentIssue, parties_of
from router.plan.reasons import Reason
from router.rules import Rules
from router.triage.history import can_be_flaky, flakes_among
from router.triage.jobs import JobResult, Streak, is_vague

# One red run is enough for an issue once this many pull requests have met its failure.
BLOCKED_PULLS = 3
# A flaky test that fails this often in a row is broken, as in Go's watchflakes.
FLAKE_RUNS = 4
# Where no green run is in reach, the merges among this many commits may have begun a break.
_UNKNOWN_RANGE = 30


def excuse_of(failure: Failure) -> Reason | None:
    """Why a failure of trunk gets no issue as a break, however long it lasts."""
    excuses = {Verdict.FLAKY: Reason.FLAKY, Verdict.UNSTABLE: Reason.UNSTABLE}
    return Reason.LINT if failure.kind is Kind.LINT else excuses.get(failure.verdict)


def lasting_failures(results: Sequence[JobResult]) -> list[Failure]:
    """What could deserve an issue. A generic line adds nothing to a real error."""
    return [
        failure
        for result in results
        if result.failed
        for failure in result.failures
        if not excuse_of(failure) and (result.is_unexplained or not is_vague(failure))
    ]


def runs_needed(failure: Failure, sightings: Sequence[Sighting], rules: Rules) -> int:
    """How many runs of trunk in a row make a failure a break, given its sightings."""
    if is_vague(failure):
        return 3
    if can_be_flaky(failure, rules) and flakes_among(sightings):
        return FLAKE_RUNS
    is_blocking = any(len(s.met_by) >= BLOCKED_PULLS and not s.gone for s in sightings)
    return 1 if is_blocking else 2


def uncovered(
    failures: Sequence[Failure], issues: Sequence[IncidentIssue], rules: Rules
) -> list[Failure]:
    return [
        failure
        for failure in failures
        if not all(
            any(issue.is_open and issue.covers(failure, party) for issue in issues)
            for party in parties_of(failure, rules)
        )
    ]


def file_breaks(
    streaks: Sequence[Streak],
    failing: Sequence[Failure],
    issues: list[IncidentIssue],
    commits: Sequence[Commit],
    rules: Rules,
) -> None:
    """Adds each streak to an open issue, reopens a closed one, or appends a new one."""
    shared = shared_causes(failing, rules)
    hit: dict[str, set[Party]] = defaultdict(set)
    for streak in streaks:
        hit[streak.first_red].update(parties(streak.failure, rules))
    for issue in issues:
        if issue.is_open and issue.is_break:
            hit[issue.incident.first_red].update(
                (o,) for o in issue.incident.owners if o in rules.teams
            )

    age = {commit.sha: index for index, commit in enumerate(commits)}
    # Thousands of causes begin together, so their issue is looked up once.
    joined: dict[tuple[Party, str, str], IncidentIssue] = {}
    for streak in sorted(streaks, key=lambda streak: -age[streak.first_red]):
        failure, theirs = streak.failure, parties_of(streak.failure, rules)
        is_mass = failure.cause in shared or len(hit[streak.first_red]) > rules.max_teams
        names = tuple(owners(failure, rules) if not is_mass else filter(None, [rules.fallback]))
        holders = [i for i in issues if any(_holds(i, streak, party, age) for party in theirs)]
        if all(any(i.covers(failure, party) for i in holders) for party in theirs):
            continue
        key = names, streak.first_red, job_key(failure.jobs[0])
        if not holders and key not in joined:
            joined[key] = _issue_for(streak, issues, _onset(streak, names, commits, age))
        # One failure makes one issue, whoever shares it.
        issue = holders[0] if holders else joined[key]
        issue.add(failure)
        if is_mass and not holders:
            affected = {*issue.incident.affected, *chain(*theirs, *hit[streak.first_red])}
            issue.incident = replace(issue.incident, affected=tuple(sorted(affected)))
        missing = (name for party in theirs if not issue.is_for(party) for name in party)
        issue.incident = replace(issue.incident, owners=(*issue.incident.owners, *missing))


def _holds(issue: IncidentIssue, streak: Streak, party: Party, age: Mapping[str, int]) -> bool:
    """Whether the issue already speaks for this streak, be it open or closed."""
    if not issue.covers(streak.failure, party):
        return False
    if issue.is_open:
        return True
    if issue.incident.resolved:
        # A stale listing shows the break that is over.
        last_red = min(
            (age.get(entry.commit, len(age)) for entry in issue.ledger.seen), default=len(age)
        )
        return age[streak.newest] >= last_red
    # An issue that a person closed stays closed for as long as the same break lasts.
    began = age.get(issue.incident.first_red, len(age))
    return streak.last_green is None or age[streak.last_green] >= began


def _issue_for(streak: Streak, issues: list[IncidentIssue], onset: Incident) -> IncidentIssue:
    failure, job = streak.failure, job_key(streak.failure.jobs[0])
    listing = [issue for issue in issues if key_of(failure) in issue.keys]
    for issue in listing:
        if issue.is_open and not issue.is_break:
            # Its owners know that it fails for everyone. That a flake now always fails is news.
            issue.renew(onset, ping=issue.incident.kind is IssueKind.FLAKY)
            return issue
    for issue in issues:
        watches_job = any(job_key(entry.job) == job for entry in issue.ledger.seen)
        began_together = issue.incident.first_red == streak.first_red or (
            streak.last_green is None
            and watches_job
            and is_vague(failure) == bool(issue.incident.jobs)
        )
        # If a person closed it, this is the same break in another release's words.
        is_current = issue.is_open or (watches_job and not issue.incident.resolved)
        if issue.is_break and is_current and began_together and issue.is_for(onset.owners):
            return issue
    for issue in issues:
        # Of thousands of failures an issue lists only the first, and the rest without a cause.
        may_list = issue.names(failure) and (
            is_vague(failure) or any(not k.cause for k in issue.keys)
        )
        if not issue.is_open and (issue in listing or may_list) and issue.is_for(onset.owners):
            issue.renew(onset, ping=True)
            return issue
    issues.append(IncidentIssue(onset, is_renewed=True))
    return issues[-1]


def _onset(
    streak: Streak, names: Party, commits: Sequence[Commit], age: Mapping[str, int]
) -> Incident:
    first = age[streak.first_red]
    end = age[streak.last_green] if streak.last_green else first + _UNKNOWN_RANGE
    return Incident(
        owners=names,
        first_red=streak.first_red,
        last_green=streak.last_green,
        pulls=tuple(commit.pull for commit in commits[first:end] if commit.pull),
    )
