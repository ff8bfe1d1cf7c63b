"""Bounds what is kept of a job with very many failures, keeping every owner and the counts."""

from collections import Counter
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from router.model.failure import Failure
from router.model.identity import key_of
from router.triage.jobs import JobResult

# Up to this many, a job's failures are all kept.
MAX_FAILURES = 2000
# Past it, each owner still gets this many more causes, with a few tests each.
MAX_CAUSES = 100
TESTS_PER_CAUSE = 5
# More failed jobs than this share the room of that many, down to a few causes for each owner.
FULL_JOBS = 5
MIN_CAUSES = 10


def bounded(result: JobResult, failures: Iterable[Failure], jobs: int = 1) -> JobResult:
    """The result with a bounded sample of the failures, which count the ones left out.

    `jobs` is the number of jobs that are read together, this one included.
    """
    share = min(FULL_JOBS / jobs, 1)
    most_failures, most_causes = MAX_FAILURES * share, max(MAX_CAUSES * share, MIN_CAUSES)
    kept: list[Failure] = []
    omitted = set(result.omitted)
    tests: Counter[Hashable] = Counter()
    causes: Counter[Hashable] = Counter()
    # Where in `kept` the failure lies that stands for the omitted ones of a cause, or of an owner.
    stand_in: dict[Hashable, int] = {}
    counts: Counter[int] = Counter()
    for failure in failures:
        owner = failure.teams, failure.cc, failure.verdict
        cause = owner, failure.cause
        if len(kept) >= most_failures:
            is_new = cause not in stand_in
            if causes[owner] >= most_causes if is_new else tests[cause] >= TESTS_PER_CAUSE:
                counts[stand_in[owner if is_new else cause]] += 1 + failure.omitted
                omitted.add(key_of(failure).fingerprint)
                continue
            causes[owner] += is_new
        tests[cause] += 1
        stand_in[owner] = stand_in[cause] = len(kept)
        kept.append(failure)
    for index, count in counts.items():
        kept[index] = replace(kept[index], omitted=kept[index].omitted + count)
    return replace(result, failures=tuple(kept), omitted=frozenset(omitted))
