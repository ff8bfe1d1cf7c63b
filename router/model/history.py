"""What trunk and other pull requests have shown lately.

Each pull request's marker holds its own sightings. Trunk's reconcile copies them into the marker of
the CI health issue, beside trunk's. The format is permanent, like the ledger's.
"""

from collections import Counter

from msgspec import field
from msgspec.structs import replace

from router.model.failure import Failure
from router.model.snoozes import Snooze
from router.model.stored import Stored

WINDOW_SECONDS = 7 * 24 * 3600


class Fix(Stored, frozen=True):
    """The first commit of trunk on which a job ran without a failure."""

    commit: str
    # False where untested commits came before it, any of which may be the fix.
    exact: bool = True
    # The pull request that it merged.
    pull: int | None = None


class Sighting(Stored, frozen=True, kw_only=True):
    """One failure of one job, on one commit of a pull request or in a row of trunk's runs."""

    # With the verdict that it got there, and its one job.
    failure: Failure
    commit: str
    # Seconds since the epoch.
    at: int
    url: str | None = None
    # 0 for trunk.
    pull: int = 0
    # These are 0 for local files.
    workflow: int = 0
    run: int = 0
    job_id: int = 0
    step: str = ""
    # Opens the step that failed, while `url` may be the attempt that then passed.
    step_url: str | None = None
    # The job passed when it ran again on the same commit.
    recovered: bool = False
    # The job has since run without it.
    gone: bool = False
    # Only forks' logs excused it, and a fork can print any log.
    on_forks_word: bool = False
    # Nothing excused it, and yet its owners were not pinged, as on a draft.
    unheard: bool = False

    # Only on trunk: how many runs in a row showed it, and when the first of them ended.
    runs: int = 1
    since: int = 0
    fix: Fix | None = None
    # The pull requests that were told that trunk has it.
    met_by: tuple[int, ...] = ()

    @property
    def job(self) -> str:
        return next(iter(self.failure.jobs), "")


class EarlierAnswer(Stored, frozen=True):
    """An owner's reply to a ping."""

    url: str
    causes: tuple[str, ...]


class PullFacts(Stored, frozen=True, kw_only=True):
    """What decides whether one pull request's failures say anything about another's."""

    author: str
    # Short hashes of the changed paths. None where they are too many, or not known.
    files: tuple[str, ...] | None = None
    fork: bool = False
    # The number of the lowest pull request of its stack, whose change it holds too.
    stack: int = 0
    # By owner.
    answers: dict[str, EarlierAnswer] = field(default_factory=dict)

    def is_independent_of(self, other: "PullFacts") -> bool:
        if self.files is None or other.files is None or self.stack == other.stack != 0:
            return False
        return self.author.lower() != other.author.lower() and set(self.files).isdisjoint(
            other.files
        )


class History(Stored, frozen=True):
    """The sightings of the last seven days, and how far they have been read."""

    # Newest first.
    sightings: tuple[Sighting, ...] = ()
    pulls: dict[int, PullFacts] = field(default_factory=dict)
    # The comments changed up to this time, by GitHub's clock, are in it.
    read_until: int = 0
    # The attempt of each recent trunk run that is in it, by the run's id.
    runs_read: dict[int, int] = field(default_factory=dict)
    # When trunk's reconcile found each pull request's summary out of date.
    outdated: dict[int, int] = field(default_factory=dict)
    # Those of every pull request and issue.
    snoozes: tuple[Snooze, ...] = ()

    def with_sightings(self, sightings: list[Sighting]) -> "History":
        numbers = {sighting.pull for sighting in sightings}
        pulls = {number: facts for number, facts in self.pulls.items() if number in numbers}
        return replace(self, sightings=tuple(sorted(sightings, key=lambda s: -s.at)), pulls=pulls)

    def shrunk(self) -> "History":
        """Less a tenth. A fork's sightings go before others, and single ones before repeats."""
        times = Counter((s.failure.test, s.failure.cause) for s in self.sightings)

        def worth(sighting: Sighting) -> tuple[bool, bool, bool, int]:
            is_fork = sighting.pull in self.pulls and self.pulls[sighting.pull].fork
            is_repeat = times[sighting.failure.test, sighting.failure.cause] > 1
            return not (sighting.pull or sighting.gone), not is_fork, is_repeat, sighting.at

        return self.with_sightings(
            sorted(self.sightings, key=worth)[len(self.sightings) // 10 + 1 :]
        )
