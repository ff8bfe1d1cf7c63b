"""The record of each thing that keeps failing, and the table of when it gets an issue."""

from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import takewhile

from msgspec import Struct

from router.model.failure import Failure, Kind, Verdict
from router.model.history import HOUR, WINDOW_SECONDS, History, Sighting, flake_id
from router.model.identity import ProblemKey
from router.model.incident import IssueKind
from router.rules import Rules
from router.triage.flakes import can_be_flaky, flakes_among
from router.triage.sightings import by_problem
from router.triage.timelines import needs_its_job

# One red run is enough for an issue once this many pull requests have met its failure.
BLOCKED_PULLS = 3


class Pattern(Enum):
    """A way in which something keeps failing, with its thresholds.

    Each row has the kind of issue, the number of failures that earns one, the time without a newer
    result that earns one too, and a description. 36 hours lets a nightly job have its next run
    first.
    """

    SAME_WAY = IssueKind.TRUNK, 2, 4 * HOUR, "fails in the same way"
    ANY_WAY = IssueKind.TRUNK, 3, 36 * HOUR, "is red in any way"
    # As in Go's watchflakes.
    CONSTANT_FLAKE = IssueKind.TRUNK, 4, 36 * HOUR, "is known to be flaky"
    BLOCKING = IssueKind.TRUNK, 1, None, "has been met by several pull requests"
    MERGED_RED = IssueKind.TRUNK, 1, None, "was merged before its owners heard"
    ELSEWHERE = IssueKind.ELSEWHERE, 1, None, "has been excused as failing for everyone"
    RUNNER_FAULT = IssueKind.ELSEWHERE, 3, None, "stops one pull request after another"
    FLAKY = IssueKind.FLAKY, 3, None, "comes and goes"
    # A fork can forge a log in which a test flakes, so what that excuses is listed at once.
    FLAKY_ON_FORKS_WORD = IssueKind.FLAKY, 1, None, "has been excused by a fork's log"
    ONE_CHANGES_FLAKE = IssueKind.FLAKY, None, None, "comes and goes with one change"

    def __init__(self, kind: IssueKind, times: int | None, rest: int | None, text: str) -> None:
        self.kind, self.rest, self.text = kind, rest, text
        self.times = float("inf") if times is None else times


class StandingProblem(Struct, frozen=True, kw_only=True):
    """A test or job that keeps failing, with no open pull request to blame."""

    pattern: Pattern
    # Newest first. For a break, the first is the row of the branch's runs.
    sightings: tuple[Sighting, ...]
    times: int
    # The number and address of its issue, once that is known.
    issue: tuple[int, str] | None = None

    @property
    def kind(self) -> IssueKind:
        return self.pattern.kind

    @property
    def newest(self) -> Sighting:
        return self.sightings[0]

    @property
    def failure(self) -> Failure:
        return self.newest.failure

    @property
    def key(self) -> ProblemKey:
        return self.newest.key

    @property
    def branch(self) -> str:
        return self.newest.branch

    @property
    def since(self) -> int:
        return min(sighting.since or sighting.at for sighting in self.sightings)

    @property
    def due_at(self) -> int | None:
        """When time alone earns the problem an issue. None if only more failures can."""
        if self.times >= self.pattern.times:
            return 0
        return self.newest.at + self.pattern.rest if self.pattern.rest else None

    def is_due(self, now: int) -> bool:
        return self.due_at is not None and self.due_at <= now


def standing_problems(history: History, rules: Rules, now: int) -> list[StandingProblem]:
    """All that keeps failing on any branch, whether or not its issue is due yet."""
    found: list[StandingProblem] = []
    for (branch, key), sightings in by_problem(history.sightings).items():
        flake = history.flakes.get(flake_id(branch, key.fingerprint))
        flake = flake if can_be_flaky(sightings[0].failure, rules) else None
        lasting = list(_breaks(sightings, is_flaky=bool(flake and key.test)))
        recent = [s for s in sightings if s.at >= now - WINDOW_SECONDS and not s.whole_job]
        # A runner fault that the branch has too is followed there.
        if not (lasting and sightings[0].failure.kind is Kind.INFRA):
            lasting += _on_pulls([s for s in recent if s.pull and not s.merged])
        found += lasting
        is_flaky = flake or (can_be_flaky(sightings[0].failure, rules) and flakes_among(recent))
        if recent and is_flaky and not any(each.is_due(now) for each in lasting):
            stacks = {history.pulls[s.pull].stack or s.pull for s in recent if s.pull and s.counted}
            is_general = flake and (not flake.origin or len(stacks) > 1)
            pattern = Pattern.FLAKY if is_general else Pattern.ONE_CHANGES_FLAKE
            if any(sighting.on_forks_word for sighting in recent):
                pattern = Pattern.FLAKY_ON_FORKS_WORD
            times = flake.times if flake else len(recent)
            found.append(StandingProblem(pattern=pattern, sightings=tuple(recent), times=times))
    return sorted(found, key=lambda problem: (-problem.times, problem.since))


def _on_pulls(newest_first: Sequence[Sighting]) -> Iterator[StandingProblem]:
    """The problem of a failure that unrelated pull requests show, if it has not passed since."""
    failing = tuple(sighting for sighting in newest_first if not sighting.gone)
    if any(sighting.failure.verdict is Verdict.ELSEWHERE for sighting in failing):
        times = sum(1 + sighting.repeated for sighting in failing)
        yield StandingProblem(pattern=Pattern.ELSEWHERE, sightings=failing, times=times)
    faults = tuple(takewhile(lambda s: s.failure.kind is Kind.INFRA and not s.gone, newest_first))
    if (pulls := len({sighting.pull for sighting in faults})) > 1:
        yield StandingProblem(pattern=Pattern.RUNNER_FAULT, sightings=faults, times=pulls)


def _breaks(sightings: Sequence[Sighting], *, is_flaky: bool) -> Iterator[StandingProblem]:
    """One problem for each job in which the branch has the failure, or for its being merged."""
    merged = [s for s in sightings if s.merged and not s.gone]
    rows = [
        s for s in sightings if s.is_red_on_branch and (s.whole_job or not needs_its_job(s.failure))
    ]
    for row in rows:
        pattern, times = Pattern.ANY_WAY if row.whole_job else Pattern.SAME_WAY, row.runs
        if merged:
            pattern = Pattern.MERGED_RED
        elif is_flaky and not row.whole_job:
            pulls = {s.pull for s in sightings if s.pull and not s.gone}
            pattern, times = Pattern.CONSTANT_FLAKE, row.runs + len({*pulls, *row.met_since})
        elif len(row.met_by) >= BLOCKED_PULLS:
            pattern = Pattern.BLOCKING
        yield StandingProblem(pattern=pattern, sightings=(row, *merged), times=times)
    if merged and not rows:
        yield StandingProblem(pattern=Pattern.MERGED_RED, sightings=tuple(merged), times=1)
