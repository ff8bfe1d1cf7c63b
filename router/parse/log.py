"""Turns a log's bytes into findings."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

from msgspec.structs import replace

from router.model.failure import Finding, Kind, Parsed, Problem
from router.parse import limits
from router.parse.blocks import by_job, line_blocks
from router.parse.results import LogResults
from router.parse.scanner import scan

_LONG_LINE = (
    f"has a line of more than {limits.LINE_BYTES >> 20} MiB, of which only the start and the end "
    "were read; check that the log kept its line ends"
)
_TOO_MANY = (
    f"holds more than {limits.FAILURES:,} failures, and the rest were left out; "
    "split it, or fix these first"
)


def parse_log(chunks: Iterable[bytes], source: str, *, failed: bool = False) -> Parsed:
    """Reads a log from chunks that may be cut anywhere. `failed`: the job certainly failed."""
    problems: dict[str, None] = {}
    jobs: dict[str | None, LogResults] = defaultdict(LogResults)
    blocks = line_blocks(chunks, lambda: problems.setdefault(_LONG_LINE))
    for job, group in groupby(by_job(blocks), itemgetter(0)):
        # A whole run's log holds its green jobs too.
        scan((block for _, block in group), jobs[job], failed=failed and job is None)
    findings = [
        replace(found, job=job) if job else found
        for job, results in jobs.items()
        for found in results.findings()
    ]
    if len(findings) > limits.FAILURES or any(each.overflowed for each in jobs.values()):
        problems.setdefault(_TOO_MANY)
    return Parsed(
        tuple(findings[: limits.FAILURES]), tuple(Problem(source, text) for text in problems)
    )


def failed_tests_in(output: str) -> list[Finding]:
    """The tests that one program's output names as failed."""
    results = LogResults(tests_only=True)
    if data := output.lstrip("\r\n").encode():
        scan(line_blocks([data], lambda: None), results, failed=False)
    return [
        found for found in results.findings() if found.kind is Kind.TEST and not found.recovered
    ]
