"""What a job's result on one commit can prove."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Evidence, Failure, Kind, Result, Verdict
from router.model.github import JobStep
from router.model.history import Sighting

# Two numbers in a job's brackets, which may be a shard and the count of shards. In Dr. CI's form,
# "(default, 1, 3, runner)", the runner follows them.
_SHARD_OF = re.compile(r"(?:, ?(\d\d?), ?(\d\d?)(?:,[^(),]*)?|(?<=\()(\d\d?), ?(\d\d?))(?=[,)]|$)")
# Larger numbers are far more often versions of compilers and languages, as in "(gcc, 13, 17)".
MAX_SHARDS = 10
_SHARD = re.compile(
    r"(?i)\b(?:shard|split|chunk)[ _:=-]{0,2}\d+(?: ?(?:/|of) ?\d+)?|\b\d+ ?/ ?\d+(?=[,)\]]|$)"
)
_UNSTABLE_SUFFIX = re.compile(r"(?i), ?unstable(?=\))| \(unstable\)")
_COLLECTION = "collection"


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Shard = TypeVar("Shard", bound=_Named)


class JobState(Enum):
    PASSED = auto()
    FAILED = auto()
    # Pending, skipped or cancelled, which proves nothing.
    OPEN = auto()


class RunInfo(Struct, frozen=True, kw_only=True):
    """The Actions run that a job belongs to."""

    id: int
    workflow: int
    workflow_name: str
    # `run-name:` gives the run a name of its own, under which the first release stored its jobs.
    has_own_name: bool = False
    attempt: int = 1
    finished: bool = True
    # How many jobs GitHub would start if asked to run the failed ones again.
    unsuccessful: int = 0


class JobResult(Struct, frozen=True, kw_only=True):
    """The last attempt of one job that came to an end."""

    name: str
    commit: str
    state: JobState
    url: str | None = None
    # A passed job has some too: flakes, and tests that it does not fail for.
    failures: tuple[Failure, ...] = ()
    # The hashes of the keys of those that were too many to keep.
    omitted: frozenset[int] = frozenset()
    # False where the log went unread, so that a failure may be missing.
    complete: bool = True
    # Nothing of it could be read, so its one failure only says that.
    unread: bool = False
    # Its log was missing or empty, and may yet turn up.
    no_log: bool = False
    # An outage kept its log on trunk from being read, so its verdicts may yet change.
    awaits_evidence: bool = False
    # What its failures add to the history, once they are judged.
    sightings: tuple[Sighting, ...] = ()
    # The commits that have fixed its failures on trunk.
    fixes: tuple[Evidence, ...] = ()

    # Local files have none of the rest.
    run: RunInfo | None = None
    job_id: int = 0
    # The step that failed.
    step: JobStep = JobStep()
    # The page of the attempt that failed, where a later one passed.
    failed_url: str | None = None
    # Seconds since the epoch.
    ended_at: int = 0
    # Its id in the run's newest attempt, which is the only one that GitHub runs again.
    newest_id: int = 0
    # It has had more than one attempt on this commit.
    reran: bool = False
    # When the attempt that is still running began.
    rerunning_since: int | None = None
    # The tests and causes that the attempt before showed too, or, once judged, the push before.
    repeated: frozenset[tuple[str | None, str]] = frozenset()

    @property
    def failed(self) -> bool:
        return self.state is JobState.FAILED

    @property
    def step_url(self) -> str | None:
        """The job's page, opened at the step that failed. GitHub does not document the anchor."""
        page = self.failed_url or self.url
        return f"{page}#step:{self.step.number}:1" if page and self.step.number else page

    @property
    def is_unexplained(self) -> bool:
        """It failed with nothing but generic lines or runner faults."""
        return self.failed and self.complete and all(map(is_vague, self.failures))

    @property
    def lasting(self) -> list[Failure]:
        return [failure for failure in self.failures if failure.verdict != Verdict.FLAKY]


@lru_cache(maxsize=4096)
def job_key(name: str) -> str:
    """A job's identity across commits.

    Tests move between shards, so the shard cannot be part of it (pytorch/test-infra#4328).
    """
    name = _SHARD_OF.sub(lambda found: "" if _shard(found) else found[0], _without_unstable(name))
    return _SHARD.sub("", name)


def _without_unstable(name: str) -> str:
    return _UNSTABLE_SUFFIX.sub("", name)


def _shard(found: re.Match[str] | None) -> tuple[int, int] | None:
    index, count = map(int, filter(None, found.groups())) if found else (0, 0)
    return (index, count) if 0 < index <= count <= MAX_SHARDS else None


def shards_of(name: str, results: Sequence[Shard]) -> Sequence[Shard]:
    """Of one commit's results with the job's key, those that really are that job's shards.

    Real shards agree on their count, and no two have one number. Otherwise the numbers are values
    of a matrix, and only a job that differs in nothing but the first is the same job.
    """

    def parts(job: str) -> tuple[tuple[int, int] | None, str]:
        found = _SHARD_OF.search(_without_unstable(job))
        return _shard(found), re.sub(r"\d+", "", found[0], count=1) if found else ""

    shards = [shard for result in results if (shard := parts(result.name)[0])]
    if len({count for _, count in shards}) <= 1 and len(set(shards)) == len(shards):
        return results
    return [result for result in results if parts(result.name)[1] == parts(name)[1]]


def by_key(results: Iterable[Shard]) -> dict[str, list[Shard]]:
    shards = defaultdict(list)
    for result in results:
        shards[job_key(result.name)].append(result)
    return dict(shards)


class Streak(Struct, frozen=True):
    """A failure of trunk that has lasted for enough runs to deserve an issue."""

    failure: Failure
    newest: str
    first_red: str
    # None where no run within reach is free of it.
    last_green: str | None


class JobProgress:
    """How far all shards of a job got."""

    def __init__(self, shards: Sequence[JobResult]) -> None:
        self._stages = set.intersection(*map(_stages, shards)) if shards else set()

    def would_show(self, kind: Kind, test: str | None = None) -> bool:
        """Whether this failure would have shown, had it been there."""
        return _stage(kind, test) in self._stages


def _stage(kind: Kind, test: str | None) -> str:
    # pytest runs no test at all once a file fails to import.
    is_whole_file = test and test.endswith(".py") and "::" not in test
    return _COLLECTION if kind == Kind.TEST and is_whole_file else kind


def _stages(result: JobResult) -> set[str]:
    if result.state == JobState.PASSED:
        return {*Kind, _COLLECTION}
    if result.state == JobState.OPEN or not result.complete or not result.failures:
        return set()
    failures = result.lasting or result.failures
    shown = {_stage(f.kind, f.test) for f in failures if f.kind == Kind.TEST or not f.generic}
    if shown & {Kind.TEST, _COLLECTION}:
        shown |= {*Kind, _COLLECTION} - {Kind.TEST}
    return shown | {Kind.INFRA}


def is_specific(failure: Failure) -> bool:
    """Whether it can be recognised elsewhere. A named test's bare `AssertionError` can."""
    return not failure.generic or bool(failure.test and failure.error_type and not failure.message)


def is_vague(failure: Failure) -> bool:
    """A runner fault, or a generic line without a test. Only its job tells it from any other."""
    is_bare = failure.generic and not failure.test and failure.kind is not Kind.LINT
    return is_bare or failure.kind is Kind.INFRA


def results_of(result: Result, commit: str, job: str | None = None) -> list[JobResult]:
    """Local files, as the results of the jobs that they name. An unnamed job is called ""."""
    found: dict[str, list[Failure]] = defaultdict(list)
    for failure in result.failures:
        for name in failure.jobs or ("",):
            found[name].append(replace(failure, jobs=(name,) if name else ()))
    results = []
    for name, failures in (found or {job or "": []}).items():
        state = JobState.OPEN if result.problems else JobState.PASSED
        if any(failure.verdict != Verdict.FLAKY for failure in failures):
            state = JobState.FAILED
        complete = not result.problems
        results.append(
            JobResult(
                name=name, commit=commit, state=state, failures=tuple(failures), complete=complete
            )
        )
    return results
