"""A job's identity across commits, whatever its shard."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Protocol, TypeVar

# Two numbers in a job's brackets, which may be a shard and the count of shards. In Dr. CI's form,
# "(default, 1, 3, runner)", the runner follows them.
_SHARD_OF = re.compile(r"(?:, ?(\d\d?), ?(\d\d?)(?:,[^(),]*)?|(?<=\()(\d\d?), ?(\d\d?))(?=[,)]|$)")
# Larger numbers are far more often versions of compilers and languages, as in "(gcc, 13, 17)".
MAX_SHARDS = 10
_SHARD = re.compile(
    r"(?i)\b(?:shard|split|chunk)[ _:=-]{0,2}\d+(?: ?(?:/|of) ?\d+)?|\b\d+ ?/ ?\d+(?=[,)\]]|$)"
)
_UNSTABLE_SUFFIX = re.compile(r"(?i), ?unstable(?=\))| \(unstable\)")


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Shard = TypeVar("Shard", bound=_Named)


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
    """Picks the shards of the job `name` from one commit's results that have its key.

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
