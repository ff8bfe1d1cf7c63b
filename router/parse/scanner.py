"""Searches a log for every dialect's triggers at once, and calls the dialects at the hits."""

from collections.abc import Iterator
from functools import cache, lru_cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from router.model.patterns import rx
from router.parse import steps
from router.parse.cursor import ERROR_MARK, STEP_STARTS, Cursor
from router.parse.dialects import DIALECTS
from router.parse.results import LogResults
from router.parse.search import Search

_STEPS = -1


def scan(blocks: Iterator[bytes], results: LogResults, *, failed: bool) -> None:
    """Reads one job's log into `results`."""
    log = Cursor(blocks)
    job = steps.StepTracker(log, results)
    active = job.dialects
    for marked in log.hits(_searches()[0], job.start_steps):
        if marked.startswith(STEP_STARTS):
            job.start_step(marked)
            continue
        line, unread = marked.removeprefix(ERROR_MARK).rstrip(), log.next
        for owner in _readers_of(marked):
            if owner == _STEPS:
                job.read(marked)
            else:
                if owner not in active:
                    active[owner] = DIALECTS[owner](log, results)
                active[owner].read(line)
            if log.next != unread:
                break
    job.close(failed=failed)


# Banners and verdicts come again with each test run and each attempt.
@lru_cache(maxsize=256)
def _readers_of(line: str) -> list[int]:
    """The dialects whose triggers the line holds, by their index in the registry."""
    _, in_line, owners = _searches()
    hits = in_line.find_matches_as_indexes(line.encode(), overlapping=True)
    return sorted({owners[trigger] for trigger, _, _ in hits})


@cache
def _searches() -> tuple[Search, BytesAhoCorasick, list[int]]:
    """A search for lines with any trigger, one for all triggers in a line, and their dialects."""
    owned = [(trigger, _STEPS) for trigger in steps.TRIGGERS]
    owned += [(trigger, i) for i, dialect in enumerate(DIALECTS) for trigger in dialect.triggers]
    triggers = [trigger for trigger, _ in owned]
    # A trigger that holds another adds nothing to the fast search but its cost.
    distinct = dict.fromkeys(triggers)
    needed = [one for one in distinct if sum(other in one for other in distinct) == 1]
    # The search stops wherever the first four bytes of a string match, and "test" is everywhere.
    needed = [rx(r"^ ?[Tt]es(?=t.{5})").sub("", one) for one in needed]
    return (
        Search(needed),
        BytesAhoCorasick(
            [one.encode() for one in triggers], implementation=Implementation.ContiguousNFA
        ),
        [owner for _, owner in owned],
    )
