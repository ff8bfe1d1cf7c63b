"""Folds what several jobs and files show into one entry per test and cause."""

from collections.abc import Hashable, Iterable
from itertools import chain

from msgspec.structs import replace

from router.attribute.steps import distinct_handles
from router.model.failure import Failure, Verdict
from router.model.identity import key_of

_RANK = {verdict: rank for rank, verdict in enumerate(Verdict)}


def entry_key(failure: Failure) -> Hashable:
    """The key by which failures of several jobs become one entry of a result.

    Any job can end in the same generic line, so such a failure is joined only with those that have
    the same kind, verdict, evidence and owners.
    """
    key = key_of(failure).in_any_job
    if failure.test or not failure.generic:
        return key
    evidence = failure.evidence.text if failure.evidence else None
    return key, failure.kind, failure.verdict, evidence, failure.teams, failure.cc


def verdict_rank(failure: Failure) -> int:
    """A sort key that puts the most urgent verdict first."""
    return _RANK[failure.verdict]


def merge(failures: Iterable[Failure]) -> list[Failure]:
    """One failure for each `entry_key`, in the order first seen.

    The most urgent verdict wins, and brings its evidence.
    """
    groups: dict[Hashable, list[Failure]] = {}
    for failure in failures:
        groups.setdefault(entry_key(failure), []).append(failure)
    return [group[0] if len(group) == 1 else _united(group) for group in groups.values()]


def _united(group: list[Failure]) -> Failure:
    judged = min(group, key=verdict_rank)
    placed = next((failure for failure in group if failure.path and failure.line), None)
    placed = placed or next((failure for failure in group if failure.path), judged)
    # A summary line has no traceback, while the report of the same run has.
    traced = next((failure for failure in (placed, *group) if failure.raised_at), placed)
    return replace(
        placed,
        raised_at=traced.raised_at,
        frames=traced.frames,
        excerpt=traced.excerpt or next((each.excerpt for each in group if each.excerpt), ()),
        verdict=judged.verdict,
        evidence=judged.evidence,
        # One input may have only a summary line that was cut short.
        message=max((failure.message or "" for failure in group), key=len) or None,
        target=next((failure.target for failure in group if failure.target), None),
        rerun=placed.rerun or next((failure.rerun for failure in group if failure.rerun), None),
        operators=_union(failure.operators for failure in group),
        jobs=_union(failure.jobs for failure in group),
        teams=_union(failure.teams for failure in group),
        cc=distinct_handles(chain.from_iterable(failure.cc for failure in group)),
        reason="; ".join(_union(f.reason.split("; ") for f in group if f.cc or f.teams))
        or placed.reason,
        omitted=max(failure.omitted for failure in group),
        traceback_paths=_union(failure.traceback_paths for failure in group),
    )


def _union(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(lists)))
