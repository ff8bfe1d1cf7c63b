"""What the history says about a pull request's failure: it comes and goes, or is everyone's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from router.model.failure import Failure, Verdict
from router.model.history import (
    DAY,
    MEMORY_SECONDS,
    WINDOW_SECONDS,
    Fix,
    Flake,
    History,
    PullFacts,
    Sighting,
    flake_id,
)
from router.model.identity import ProblemKey, key_of
from router.model.job_names import job_key
from router.triage.flakes import flakes_among, is_certain
from router.triage.jobs import JobResult, is_vague
from router.triage.sightings import by_problem


@dataclass
class Witnesses:
    """Finds the sightings that can excuse a pull request, as its change had no part in them."""

    history: History = field(default_factory=History)
    facts: PullFacts = field(default_factory=lambda: PullFacts(author=""))
    now: int = 0
    own_commits: Collection[str] = ()
    # The commits that may have begun a branch's row of failures, by its first red one.
    onsets: Mapping[str, Sequence[PullFacts]] = field(default_factory=dict)

    @cached_property
    def _recent(self) -> dict[tuple[str, ProblemKey], list[Sighting]]:
        return by_problem(
            sighting
            for sighting in self.history.sightings
            if sighting.at >= self.now - WINDOW_SECONDS
            if not (sighting.whole_job or sighting.merged)
        )

    def on_any_change(self, failure: Failure) -> list[Sighting]:
        """The week's sightings of the failure, independent or not."""
        return self._recent.get((self.facts.branch, key_of(failure)), [])

    def of(self, failure: Failure, result: JobResult) -> list[Sighting]:
        """The independent sightings of the failure, newest first.

        A generic line counts only from the same step, which local files lack.
        """
        return [
            sighting
            for sighting in filter(self._is_independent, self.on_any_change(failure))
            if not is_vague(failure) or sighting.step == result.step.name != ""
        ]

    def _is_independent(self, sighting: Sighting) -> bool:
        if sighting.pull:
            other = self.history.pulls[sighting.pull]
            return not sighting.left_to_author and other.is_independent_of(self.facts)
        # A change that was merged, reverted and proposed again shares its files with itself.
        onset = self.onsets.get(sighting.first_red, ()) if sighting.gone else ()
        is_own = sighting.commit in self.own_commits
        return not is_own and all(commit.is_independent_of(self.facts) for commit in onset)

    def remembered(self, failure: Failure) -> Flake | None:
        """The test's entry in the memory of flakes, if that rests on older sightings too."""
        key = key_of(failure)
        flake = self.history.flakes.get(flake_id(self.facts.branch, key.fingerprint))
        if not (flake and key.test) or (flake.day + 1) * DAY <= self.now - MEMORY_SECONDS:
            return None
        # While all of them are at hand, each is checked for its independence.
        is_recent = flake.times <= sum(s.counted for s in self.on_any_change(failure))
        return None if is_recent or abs(flake.origin) == abs(self.facts.author_tag) else flake

    def is_fork(self, sighting: Sighting) -> bool:
        return bool(sighting.pull and self.history.pulls[sighting.pull].fork)

    def authors(self, sightings: Sequence[Sighting]) -> set[str]:
        return {self.history.pulls[s.pull].author.lower() for s in sightings if s.pull}


def came_and_went(failure: Failure, sightings: Sequence[Sighting]) -> list[Sighting]:
    """The sightings which suggest that the failure is flaky, newest first.

    Beside proven flakes, these are failures of other pull requests that a pass of the job has
    followed. That is weak evidence, since a pull request's own mistake looks just the same.
    """
    # What pull requests showed during a break went with the break, and its return is one too.
    breaks = (s for s in sightings if s.runs > 1 or s.failure.verdict is Verdict.ELSEWHERE)
    last_break = max(((s.at, s.run) for s in breaks), default=(0, 0))
    weak = [s for s in sightings if s.pull and s.gone and (s.at, s.run) > last_break]
    # Any two mistakes can end in the same exit code, and two people can make the same mistake.
    if is_vague(failure) or (is_certain(failure) and len({s.pull for s in weak}) < 2):
        weak = []
    return sorted(dict.fromkeys([*flakes_among(sightings), *weak]), key=lambda s: -s.at)


def still_failing(
    failure: Failure, sightings: Sequence[Sighting], verdict: Verdict
) -> list[Sighting]:
    """The sightings on other pull requests that no pass is known to have followed.

    `verdict` is the baseline's. Where the job has passed there, only the same job can outweigh it.
    """
    return [
        sighting
        for sighting in sightings
        if sighting.pull and not sighting.gone
        if verdict is not Verdict.NEW or job_key(sighting.job) == job_key(failure.job)
    ]


def fix_of(sightings: Sequence[Sighting], base_run: int) -> Fix | None:
    """The commit that ended the branch's newest row of the failure, unless the base has it."""
    newest = next((sighting for sighting in sightings if not sighting.pull), None)
    return newest.fix if newest and base_run <= newest.run else None
