"""Sorts failures by owner, into those that are theirs to fix and those that ping nobody."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from router.model.failure import Failure, Kind, Verdict
from router.plan.notices import UNDECIDED, Reason
from router.rules import Rules
from router.rules.patterns import matches_path
from router.triage.jobs import JobResult, JobState

# One team, or the handles of one CODEOWNERS rule.
Party = tuple[str, ...]

MAX_SHARED = 200

_EXCUSES = {
    Verdict.BROKEN_TRUNK: Reason.BROKEN_TRUNK,
    Verdict.FLAKY: Reason.FLAKY,
    Verdict.UNSTABLE: Reason.UNSTABLE,
    Verdict.INFRA: Reason.INFRA,
}


class Assignment(Struct, frozen=True):
    """One job's failure, as it concerns one owner."""

    # None for the author's own (lint), and where no rule gives an owner.
    owner: str | None
    failure: Failure
    # Why it pings nobody.
    excuse: Reason | None = None


def parties(failure: Failure, rules: Rules) -> list[Party]:
    listed = {handle.lower() for team in failure.teams for handle in rules.teams[team].cc}
    handles = tuple(handle for handle in failure.cc if handle.lower() not in listed)
    return [(team,) for team in failure.teams] + ([handles] if handles else [])


def owners(failure: Failure, rules: Rules) -> list[str]:
    return [owner for party in parties(failure, rules) for owner in party]


def shared_causes(failures: Iterable[Failure], rules: Rules) -> set[str]:
    hit: dict[str, set[Party]] = defaultdict(set)
    for failure in failures:
        if not failure.generic:
            hit[failure.cause].update(parties(failure, rules))
    return {cause for cause, found in hit.items() if len(found) > rules.max_teams}


def still_shared(before: Sequence[str], assignments: Sequence[Assignment]) -> tuple[str, ...]:
    now = (
        assignment.failure.cause
        for assignment in assignments
        if assignment.excuse == Reason.SHARED_FAULT
    )
    return tuple(dict.fromkeys([*before, *now]))[:MAX_SHARED]


def assign_failures(
    results: Sequence[JobResult],
    changed: Sequence[str],
    rules: Rules,
    shared_before: Sequence[str] = (),
) -> list[Assignment]:
    excused = [(f, _excuse(f, result)) for result in results for f in result.failures]
    counting = (failure for failure, excuse in excused if excuse is None or excuse in UNDECIDED)
    shared = {*shared_before, *shared_causes(counting, rules)}
    inside = {
        name
        for name, team in rules.teams.items()
        if team.self_contained and changed and all(matches_path(team.paths, p) for p in changed)
    }
    touched = set(changed)

    assignments: list[Assignment] = []
    for failure, excuse in excused:
        names: list[str | None] = [*owners(failure, rules)] or [None]
        if excuse:
            assignments += [Assignment(name, failure, excuse) for name in names]
        elif inside and failure.kind != Kind.LINT and _untouched(failure, touched):
            assignments += [
                Assignment(n, failure, None if n in inside else Reason.OUTSIDE_CHANGE)
                for n in names
            ]
        elif failure.cause in shared and failure.kind != Kind.LINT:
            others = (name for name in names if name not in (rules.fallback, None))
            assignments += [Assignment(name, failure, Reason.SHARED_FAULT) for name in others]
            assignments.append(Assignment(rules.fallback, failure))
        else:
            assignments += [Assignment(name, failure) for name in names]
    return assignments


def _excuse(failure: Failure, result: JobResult) -> Reason | None:
    if result.unread:
        return Reason.UNREAD
    if failure.verdict in _EXCUSES:
        return _EXCUSES[failure.verdict]
    if result.state == JobState.PASSED:
        return Reason.GREEN_JOB
    if result.awaits_evidence:
        return Reason.AWAITS_EVIDENCE
    return Reason.RERUNNING if result.rerunning else None


def _untouched(failure: Failure, changed: set[str]) -> bool:
    return failure.path not in changed and changed.isdisjoint(failure.traceback_paths)
