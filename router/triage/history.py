"""What the last seven days say about a failure: that it comes and goes, or fails for everyone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from router.model.failure import Failure, Kind, Verdict
from router.model.history import Fix, History, PullFacts, Sighting
from router.model.identity import ProblemKey, key_of
from router.model.job_names import job_key
from router.rules import Rules
from router.rules.words import matches_words
from router.triage.jobs import JobResult, is_vague
from router.triage.sightings import by_problem

_CERTAIN = (
    *("ImportError", "ModuleNotFoundError", "SyntaxError", "IndentationError", "NameError"),
    *("AttributeError", "TypeError", "NotImplementedError"),
)


def is_certain(failure: Failure) -> bool:
    """Whether it is an error that the same code raises every time."""
    return (failure.error_type or "").rpartition(".")[2] in _CERTAIN or bool(failure.operators)


def can_be_flaky(failure: Failure, rules: Rules) -> bool:
    job = next(iter(failure.jobs), "")
    is_chancy = failure.kind not in (Kind.LINT, Kind.BUILD)
    return is_chancy and not matches_words(rules.deterministic_jobs, job)


def flakes_among(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Those of one problem's sightings that show it to be flaky.

    Two red runs of trunk in a row are a break, however it ended. So is a single one with an error
    that is certain, unless that has come and gone another time too.
    """
    found = [
        sighting
        for sighting in sightings
        if sighting.runs == 1
        if sighting.recovered
        or sighting.failure.verdict is Verdict.FLAKY
        or (sighting.gone and not sighting.pull)
    ]
    is_lone_run = len(found) == 1 and not (found[0].pull or found[0].recovered)
    return [] if is_lone_run and is_certain(found[0].failure) else found


@dataclass
class Witnesses:
    """The sightings that can speak for one pull request, since its change had no part in them."""

    history: History = field(default_factory=History)
    facts: PullFacts = field(default_factory=lambda: PullFacts(author=""))
    own_commits: Collection[str] = ()

    @cached_property
    def _independent(self) -> dict[ProblemKey, list[Sighting]]:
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
        """Newest first. A generic line counts only from the same step, which local files lack."""
        found = self._independent.get(key_of(failure), [])
        return [s for s in found if not is_vague(failure) or s.step == result.step.name != ""]

    def is_fork(self, sighting: Sighting) -> bool:
        return bool(sighting.pull) and self.history.pulls[sighting.pull].fork


def came_and_went(failure: Failure, sightings: Sequence[Sighting]) -> list[Sighting]:
    """The flakes, and the sightings of other pull requests that any pass of the job has followed.

    The latter are weak evidence, since a pull request's own mistake looks just the same.
    """
    # What pull requests showed during a break of trunk went with the break.
    last_break = max((s.at for s in sightings if s.runs > 1), default=0)
    weak = [s for s in sightings if s.pull and s.gone and s.at > last_break]
    occasions = {s.pull for s in weak if s.failure.verdict is not Verdict.ELSEWHERE}
    # Any two mistakes can end in the same exit code, and two people can make the same mistake.
    if is_vague(failure) or (is_certain(failure) and len(occasions) < 2):
        weak = []
    return sorted(dict.fromkeys([*flakes_among(sightings), *weak]), key=lambda s: -s.at)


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
