"""What the watched branches and their pull requests have shown lately.

Each pull request's marker holds its own sightings. A branch's reconcile copies them into the marker
of the CI health issue, beside the branches' own.
"""

from collections import Counter
from collections.abc import Iterable
from zlib import crc32

from msgspec import field
from msgspec.structs import replace

from router.model.failure import Failure, Verdict
from router.model.identity import ProblemKey, key_of
from router.model.snoozes import Snooze
from router.model.stored import Stored
from router.model.targets import DEFAULT_BRANCH
from router.model.timeline import BranchLog, JobRun

HEALTH_TITLE = "CI health"

HOUR = 3600
DAY = 24 * HOUR
# For how long a sighting is evidence, and for how long a test is known to be flaky.
WINDOW_SECONDS = 7 * DAY
MEMORY_SECONDS = 90 * DAY
# A job that has not run for this long, or for three of its usual intervals, has stopped.
STOPPED_SECONDS = 14 * DAY
# This many known flakes outlast sightings when the marker is full.
FLAKES_KEPT = 1200


class Fix(Stored, frozen=True):
    """The first commit of a branch on which a job ran without a failure."""

    commit: str
    # False where untested commits came before it, any of which may be the fix.
    exact: bool = True
    # The pull request that it merged.
    pull: int | None = None


class Sighting(Stored, frozen=True, kw_only=True):
    """One failure of one job, on one commit of a pull request or in a row of a branch's runs."""

    # With the verdict that it got there, and its one job.
    failure: Failure
    commit: str
    # Seconds since the epoch.
    at: int
    url: str | None = None
    # The pull request, unless the branch itself showed it.
    pull: int | None = None
    # That branch, or the one that the pull request goes into.
    branch: str = DEFAULT_BRANCH
    # These are 0 outside Actions.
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
    # It has been added to the count of a known flake.
    counted: bool = False
    # How many more tests of the same owners had its cause, beyond those with sightings.
    stands_for: int = 0
    # The value of READING in the release that read its log.
    reading: int = 0

    # Only on a pull request: the job's attempt before showed it too.
    repeated: bool = False
    # Only forks' logs excused it, and a fork can print any log.
    on_forks_word: bool = False
    # Nothing excused it, and yet its owners were not pinged, as on a draft.
    unheard: bool = False
    left_to_author: bool = False
    # A later push of the pull request ran the job without it.
    mended: bool = False
    # The pull request was merged before the owners heard. `commit` and `at` are the merge's.
    merged: bool = False

    # Only on a branch: how many runs in a row showed it, and the first of them.
    runs: int = 1
    since: int = 0
    first_red: str = ""
    first_run: int = 0
    # None where no run within reach is free of it.
    last_green: str | None = None
    fix: Fix | None = None
    # The row is that of the job's being red in any way, and this failure is the latest way.
    whole_job: bool = False
    # In that row its test has failed every time, and in other words each time.
    varies: bool = False
    # The pull requests that were told that the branch has it.
    met_by: tuple[int, ...] = ()
    # A few of `met_by` whose job ended after the first red run. An earlier one may have met a
    # flaky test by chance.
    met_since: tuple[int, ...] = ()

    @property
    def job(self) -> str:
        return self.failure.job

    @property
    def key(self) -> ProblemKey:
        return key_of(self.failure)

    @property
    def may_get_issue(self) -> bool:
        """Whether this sighting on a pull request can earn an issue that only a pass resolves."""
        is_everyones = self.failure.verdict in (Verdict.ELSEWHERE, Verdict.INFRA)
        return bool(self.pull) and (self.merged or is_everyones)

    @property
    def is_red_on_branch(self) -> bool:
        return not (self.pull or self.gone)


class Handover(Stored, frozen=True, kw_only=True):
    """The result of a job of another CI system, on its way into the history."""

    branch: str
    job: str
    run: JobRun
    sightings: tuple[Sighting, ...] = ()


class Flake(Stored, frozen=True, array_like=True):
    """A test that is known to be flaky. It has no name, so that a marker holds a thousand."""

    # Of its last sighting, counted from the epoch.
    day: int
    times: int
    # The `author_tag` of the one author who has seen it flake. 0 for several, or for a branch.
    origin: int = 0


def flake_id(branch: str, fingerprint: int) -> int:
    return crc32(branch.encode(errors="replace"), fingerprint)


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
    branch: str = DEFAULT_BRANCH
    closed: bool = False
    # By owner.
    answers: dict[str, EarlierAnswer] = field(default_factory=dict)

    @property
    def author_tag(self) -> int:
        """A number from 1 to 999 for the author, which is negative on a fork."""
        return (crc32(self.author.lower().encode()) % 999 + 1) * (-1 if self.fork else 1)

    def is_independent_of(self, other: "PullFacts") -> bool:
        if self.files is None or other.files is None or self.stack == other.stack != 0:
            return False
        return self.author.lower() != other.author.lower() and set(self.files).isdisjoint(
            other.files
        )


class History(Stored, frozen=True):
    """The recent sightings, the known flakes, and how far they have been read."""

    # Newest first.
    sightings: tuple[Sighting, ...] = ()
    pulls: dict[int, PullFacts] = field(default_factory=dict)
    # By `flake_id`.
    flakes: dict[int, Flake] = field(default_factory=dict)
    branches: dict[str, BranchLog] = field(default_factory=dict)
    # The comments changed up to this time, by GitHub's clock, are in it.
    read_until: int = 0
    # When a branch's reconcile found each pull request's summary out of date.
    outdated: dict[int, int] = field(default_factory=dict)
    # Those of every pull request and issue.
    snoozes: tuple[Snooze, ...] = ()
    # The numbers of the issues that were opened last, which GitHub's listing may not have yet.
    opened: tuple[int, ...] = ()

    def log(self, branch: str) -> BranchLog:
        return self.branches.get(branch, BranchLog())

    def with_log(self, branch: str, **changes: object) -> "History":
        return replace(
            self, branches={**self.branches, branch: replace(self.log(branch), **changes)}
        )

    def with_sightings(self, sightings: Iterable[Sighting]) -> "History":
        ordered = tuple(sorted(sightings, key=lambda s: (-s.at, -s.run, s.job, s.key, s.whole_job)))
        numbers = {sighting.pull for sighting in ordered}
        pulls = {number: facts for number, facts in self.pulls.items() if number in numbers}
        return replace(self, sightings=ordered, pulls=pulls)

    def shrunk(self) -> "History":
        """The history without its least useful part, or unchanged if nothing is left to forget."""
        if len(self.flakes) > FLAKES_KEPT or (self.flakes and not self.sightings):
            newest = sorted(self.flakes.items(), key=lambda item: -item[1].day)
            return replace(self, flakes=dict(newest[: len(newest) * 9 // 10]))
        logs = self.branches.items()
        jobs = [(t.runs[-1], name, job) for name, log in logs for job, t in log.jobs.items()]
        # A job of Actions that is green now can be read again, should it fail.
        spare = [each for each in jobs if not self.sightings or (each[0].run and not each[0].red)]
        if spare or (jobs and len(jobs) > len(self.sightings)):
            history, oldest = self, sorted(spare or jobs, key=lambda j: (j[0].red, j[0].at))
            for _, name, job in oldest[: len(oldest) // 4 + 1]:
                others = {key: t for key, t in history.log(name).jobs.items() if key != job}
                history = history.with_log(name, jobs=others)
            return history
        times = Counter(sighting.key for sighting in self.sightings)

        def worth(s: Sighting) -> tuple[bool, ...]:
            is_fork = s.pull in self.pulls and self.pulls[s.pull or 0].fork
            is_red = s.is_red_on_branch or (s.merged and not s.gone)
            return is_red, not s.counted, not is_fork, times[s.key] > 1

        ranked = sorted(self.sightings, key=lambda s: (worth(s), s.at))
        return self.with_sightings(ranked[len(ranked) // 10 + 1 :])
