"""What the last seven days say about a failure: that it comes and goes, or fails for everyone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from router.model.failure import Failure, Kind, Verdict
from router.model.history import Fix, History, PullFacts, Sighting
from router.rules import Rules
from router.rules.words import matches_words
from router.triage.jobs import JobResult, is_vague, job_key
from router.triage.sightings import Key, by_problem, key_of


def can_be_flaky(failure: Failure, rules: Rules) -> bool:
    job = next(iter(failure.jobs), "")
    is_chancy = failure.kind not in (Kind.LINT, Kind.BUILD)
    return is_chancy and not matches_words(rules.deterministic_jobs, job)


def is_flake(sighting: Sighting) -> bool:
    """Whether this sighting by itself shows that the failure comes and goes.

    Two red runs of trunk in a row are a break, which a commit ended.
    """
    if sighting.recovered or sighting.failure.verdict is Verdict.FLAKY:
        return True
    return not sighting.pull and sighting.gone and sighting.runs == 1


@dataclass
class Witnesses:
    """The sightings that can speak for one pull request, since its change had no part in them."""

    history: History = field(default_factory=History)
    facts: PullFacts = field(default_factory=lambda: PullFacts(author=""))
    own_commits: Collection[str] = ()

    @cached_property
    def _independent(self) -> dict[Key, list[Sighting]]:
        pulls = {
            n for n, other in self.history.pulls.items() if other.is_independent_of(self.facts)
        }
        return by_problem(
            sighting
            for sighting in self.history.sightings
            if (
                sighting.pull in pulls if sighting.pull else sighting.commit not in self.own_commits
            )
        )

    def of(self, failure: Failure, result: JobResult) -> list[Sighting]:
        """Newest first. A generic line counts only from the same step."""
        found = self._independent.get(key_of(failure), [])
        return [s for s in found if not is_vague(failure) or s.step == result.step.name]

    def is_fork(self, sighting: Sighting) -> bool:
        return bool(sighting.pull) and self.history.pulls[sighting.pull].fork


def came_and_went(failure: Failure, sightings: Sequence[Sighting]) -> list[Sighting]:
    """Those that a pass has followed, without a fix to explain it."""
    # What pull requests showed during a break of trunk went with the break.
    last_break = max((s.at for s in sightings if s.runs > 1), default=0)
    # Any two mistakes can end in the same exit code, so for that a pull request's push is too weak.
    return [
        sighting
        for sighting in sightings
        if is_flake(sighting)
        or (sighting.pull and sighting.gone and sighting.at > last_break and not is_vague(failure))
    ]


def still_failing(
    failure: Failure, sightings: Sequence[Sighting], verdict: Verdict
) -> list[Sighting]:
    """Those of other pull requests that no pass is known to have followed.

    `verdict` is the baseline's. Where the job has passed there, only the same job can outweigh it.
    """
    job = job_key(next(iter(failure.jobs), ""))
    return [
        sighting
        for sighting in sightings
        if sighting.pull and not sighting.gone
        if verdict is not Verdict.NEW or job_key(sighting.job) == job
    ]


def fix_of(sightings: Sequence[Sighting], base_run: int) -> Fix | None:
    """What ended trunk's newest streak of the failure, unless the base came after that streak."""
    newest = next((sighting for sighting in sightings if not sighting.pull), None)
    return newest.fix if newest and base_run <= newest.run else None
