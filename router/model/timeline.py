"""The stored results of a branch's jobs, each job's in the order of its own runs."""

from bisect import bisect_left
from zlib import crc32

from msgspec import field

from router.model.failure import Failure
from router.model.stored import Stored


class JobRun(Stored, frozen=True, kw_only=True):
    """What all shards of one job showed in one run. Failures appear as sorted fingerprints."""

    commit: str
    # When it ended, in seconds since the epoch.
    at: int
    # 0 outside Actions.
    run: int = 0
    red: bool = False
    # The failures that can be recognised in another run.
    specific: tuple[int, ...] = ()
    # Exit codes, lint and lost runners, which only their job tells from any other.
    vague: tuple[int, ...] = ()
    # Those that passed on a retry, and those that a person has marked as known.
    retried: tuple[int, ...] = ()
    marked: tuple[int, ...] = ()
    # The `owner_tag`s of the failures that were too many for `specific`.
    floods: tuple[int, ...] = ()
    # How far a red run got. See `JobProgress`.
    stages: tuple[str, ...] = ()
    # How many like runs in a row it stands for.
    count: int = 1

    def shows(self, fingerprint: int, owner: int | None = None) -> bool:
        """Whether the run had this failure, or a flood of its `owner`'s that may hold it."""
        index = bisect_left(self.specific, fingerprint)
        if index < len(self.specific):
            return self.specific[index] == fingerprint or fingerprint in self.vague
        return fingerprint in self.vague or owner in self.floods

    def reaches(self, stage: str) -> bool:
        """Whether the run got far enough to show a failure of this stage."""
        return not self.red or stage in self.stages


def owner_tag(failure: Failure) -> int:
    """A short hash of the failure's owners."""
    return crc32(" ".join(failure.teams or failure.cc).encode(errors="replace"))


class Timeline(Stored, frozen=True):
    """One job's recent results on one branch, oldest first."""

    runs: tuple[JobRun, ...] = ()
    # For a job of Actions: its workflow, and the events whose runs have had the job.
    workflow: int = 0
    events: tuple[str, ...] = ()


class BranchLog(Stored, frozen=True):
    """All that is stored of one branch, or of the tags that match one pattern."""

    # By job key. A job of Actions is here only if it has failed lately.
    jobs: dict[str, Timeline] = field(default_factory=dict)
    # The attempt of each recent run that has been read, by the run's id.
    runs_read: dict[int, int] = field(default_factory=dict)
    read_at: int = 0
    # When time alone next changes something.
    wake_at: int | None = None
    # For a pattern: its newest tag.
    tag: str = ""
