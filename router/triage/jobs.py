"""What a job's result on one commit can prove."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Failure, Kind, Result, Verdict

# Dr. CI's form, "(default, 1, 3, runner)": shard, shard count and all that follows.
_SHARD_OF = re.compile(r"(?:, ?|(?<=\())(\d{1,3}), ?(\d{1,3})(?:,[^()]*)?(?=\)|$)")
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


class JobResult(Struct, frozen=True, kw_only=True):
    """The last attempt of one job that came to an end."""

    name: str
    commit: str
    state: JobState
    url: str | None = None
    # A passed job has some too: flakes, and tests that it does not fail for.
    failures: tuple[Failure, ...] = ()
    # False where the log went unread, so that a failure may be missing.
    complete: bool = True
    # Nothing of it could be read, so its one failure only says that.
    unread: bool = False
    rerunning: bool = False
    # An outage kept its log on trunk from being read, so its verdicts may yet change.
    awaits_evidence: bool = False

    @property
    def lasting(self) -> list[Failure]:
        return [failure for failure in self.failures if failure.verdict != Verdict.FLAKY]


@lru_cache(maxsize=4096)
def job_key(name: str) -> str:
    """A job's identity across commits.

    Tests move between shards, so the shard cannot be part of it (pytorch/test-infra#4328).
    """
    name = _SHARD_OF.sub(lambda n: "" if 0 < int(n[1]) <= int(n[2]) else n[0], name)
    return _UNSTABLE_SUFFIX.sub("", _SHARD.sub("", name))


def by_key(results: Iterable[Shard]) -> dict[str, list[Shard]]:
    shards = defaultdict(list)
    for result in results:
        shards[job_key(result.name)].append(result)
    return dict(shards)


class Streak(Struct, frozen=True):
    """A failure of two consecutive runs or more."""

    failure: Failure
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
    if result.state == JobState.OPEN or not result.complete or not result.lasting:
        return set()
    shown = {_stage(f.kind, f.test) for f in result.lasting if f.kind == Kind.TEST or not f.generic}
    if shown & {Kind.TEST, _COLLECTION}:
        shown |= {*Kind, _COLLECTION} - {Kind.TEST}
    return shown | {Kind.INFRA}


def is_specific(failure: Failure) -> bool:
    """Whether it can be recognised elsewhere. A named test's bare `AssertionError` can."""
    return not failure.generic or bool(failure.test and failure.error_type and not failure.message)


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
