"""Decides which issue each lasting failure of trunk belongs in."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from msgspec.structs import replace

from router.model.failure import Failure, Kind, Verdict
from router.model.github import Commit, Issue
from router.model.inert import plain, shorten
from router.model.ledger import Incident, Ledger
from router.plan.assignments import Assignment, Party, parties, shared_causes
from router.plan.progress import track
from router.rules import Rules
from router.triage.jobs import JobResult, JobState, Streak, is_specific, job_key

MAX_CAUSES = 1000
MAX_SUSPECTS = 20


@dataclass
class IncidentIssue:
    """An incident, and its issue if that exists yet."""

    incident: Incident
    issue: Issue | None = None
    ledger: Ledger = Ledger()  # noqa: RUF009 (it is frozen)
    reopening: bool = False
    # Kept apart from `incident` while they grow.
    causes: dict[str, None] = field(init=False)

    def __post_init__(self) -> None:
        self.causes = dict.fromkeys(self.incident.causes)

    @property
    def is_open(self) -> bool:
        return self.issue is None or self.issue.state == "open" or self.reopening

    def is_for(self, party: Party) -> bool:
        """A CODEOWNERS rule that gains or loses a handle is still the same party."""
        owners = self.incident.owners
        return bool(self.incident.affected) or party == owners or not set(party).isdisjoint(owners)

    def covers(self, failure: Failure, party: Party) -> bool:
        return failure.cause in self.causes and self.is_for(party)


def is_incident_material(failure: Failure) -> bool:
    """Lint is its author's, faults are the infra team's, and a generic line proves no repeat."""
    excused = failure.verdict in (Verdict.FLAKY, Verdict.UNSTABLE, Verdict.INFRA)
    return is_specific(failure) and not excused and failure.kind != Kind.LINT


def parties_of(failure: Failure, rules: Rules) -> list[Party]:
    return parties(failure, rules) or [()]


def assign_to_issue(
    results: Sequence[JobResult], ledger: Ledger, rules: Rules
) -> tuple[list[JobResult], list[Assignment], Ledger]:
    """Of trunk's newest results: the red ones that are this issue's, and what becomes of it."""
    assert ledger.incident
    issue = IncidentIssue(ledger.incident)
    # What the issue lists stays in it, even if the rules have since given it another owner.
    listed = {(entry.test, entry.cause) for entry in ledger.seen if entry.is_open}

    def concerns(failure: Failure) -> bool:
        covered = (issue.covers(failure, party) for party in parties_of(failure, rules))
        return (failure.test, failure.cause) in listed or any(covered)

    red = [r for r in results if r.state == JobState.FAILED and any(map(concerns, r.failures))]
    owners = issue.incident.owners
    assignments = [
        Assignment(owner, failure)
        for result in red
        for failure in filter(concerns, result.lasting or result.failures)
        for owner in owners or (None,)
    ]
    seen = tuple(replace(e, owners=owners) for e in track(ledger.seen, results, rules, concerns))
    incident = replace(issue.incident, resolved=not any(entry.is_open for entry in seen))
    return red, assignments, replace(ledger, seen=seen, incident=incident)


def uncovered(
    failures: Sequence[Failure], cases: Sequence[IncidentIssue], rules: Rules
) -> list[Failure]:
    return [
        failure
        for failure in failures
        if not all(
            any(case.is_open and case.covers(failure, party) for case in cases)
            for party in parties_of(failure, rules)
        )
    ]


def assign(
    streaks: Sequence[Streak],
    failing: Sequence[Failure],
    cases: list[IncidentIssue],
    history: Sequence[Commit],
    rules: Rules,
) -> None:
    """Adds each streak to an open case, reopens a closed one, or appends a new one."""
    shared = shared_causes(failing, rules)
    hit: dict[str, set[Party]] = defaultdict(set)
    for streak in streaks:
        hit[streak.first_red].update(parties(streak.failure, rules))
    for case in cases:
        if case.is_open and case.incident.owners:
            hit[case.incident.first_red].add(case.incident.owners)

    age = {commit.sha: index for index, commit in enumerate(history)}
    # Thousands of causes begin together, so their case is looked up once.
    joined: dict[tuple[Party, str, str], IncidentIssue] = {}
    for streak in sorted(streaks, key=lambda streak: -age[streak.first_red]):
        cause, job = streak.failure.cause, job_key(streak.failure.jobs[0])
        is_mass = cause in shared or len(hit[streak.first_red]) > rules.max_teams
        for party in parties_of(streak.failure, rules):
            if any(_holds(case, streak, party, age) for case in cases):
                continue
            owners = party if not is_mass else (rules.fallback,) if rules.fallback else ()
            if (key := (owners, streak.first_red, job)) not in joined:
                onset = _onset(streak, owners, history, age)
                case = joined[key] = _case_for(streak, party, cases, onset)
                if is_mass:
                    affected = {*case.incident.affected, *chain(party, *hit[streak.first_red])}
                    case.incident = replace(case.incident, affected=tuple(sorted(affected)))
            if len(joined[key].causes) < MAX_CAUSES:
                joined[key].causes[cause] = None


def _holds(case: IncidentIssue, streak: Streak, party: Party, age: Mapping[str, int]) -> bool:
    """An issue that a person closed stays closed for as long as the same break lasts."""
    if not case.covers(streak.failure, party):
        return False
    began = age.get(case.incident.first_red, len(age))
    was_green_since = streak.last_green is not None and age[streak.last_green] < began
    return case.is_open or not (was_green_since or case.incident.resolved)


def _case_for(
    streak: Streak, party: Party, cases: list[IncidentIssue], onset: Incident
) -> IncidentIssue:
    key = job_key(streak.failure.jobs[0])
    for case in cases:
        watches_job = any(job_key(seen.job) == key for seen in case.ledger.seen)
        began_together = case.incident.first_red == streak.first_red or (
            streak.last_green is None and watches_job
        )
        if case.is_open and began_together and case.is_for(onset.owners):
            return case
    for case in cases:
        is_theirs = case.incident.owners == onset.owners
        if not case.is_open and is_theirs and case.covers(streak.failure, party):
            case.incident = replace(onset, episode=case.incident.episode + 1)
            case.causes = dict.fromkeys(list(case.causes)[: MAX_CAUSES // 2])
            case.ledger = replace(case.ledger, seen=(), clicks=())
            case.reopening = True
            return case
    cases.append(IncidentIssue(onset))
    return cases[-1]


def _onset(
    streak: Streak, owners: Party, history: Sequence[Commit], age: Mapping[str, int]
) -> Incident:
    between = history[age[streak.first_red] : age[streak.last_green]] if streak.last_green else []
    subjects = ((c.sha, c.commit.message.partition("\n")[0]) for c in between[:MAX_SUSPECTS])
    return Incident(
        owners=owners,
        first_red=streak.first_red,
        last_green=streak.last_green,
        suspects=tuple((sha, shorten(plain(subject), 100)) for sha, subject in subjects),
    )
