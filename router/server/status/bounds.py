"""Bounds the rows of one pull request or branch, keeping every count right."""

from collections import Counter
from collections.abc import Hashable, Mapping

from msgspec.structs import replace

from router.server.status.records import OpenFailure, identity

# Up to this many, every failure has a row of its own.
MAX_ROWS = 2000
# Past it, a failure with a cause that has no row yet still gets one of these.
SPARE_ROWS = 500


def bounded(target: str, failures: Mapping[str, OpenFailure]) -> dict[str, OpenFailure]:
    """A failure without a row is counted in one of the same job, verdict, owners and states."""
    kept: dict[str, OpenFailure] = {}
    stand_in: dict[Hashable, str] = {}
    omitted: Counter[str] = Counter()
    for id_, failure in failures.items():
        states = tuple((standing.owner, standing.state) for standing in failure.standings)
        job = [job.text for job in failure.jobs[:1]]
        alike = (*job, failure.verdict, failure.uncovered, states)
        same = (alike, failure.cause, failure.operators, failure.backends)
        if len(kept) < MAX_ROWS + (0 if same in stand_in else SPARE_ROWS):
            kept[id_], stand_in[same] = failure, id_
        elif same in stand_in:
            omitted[stand_in[same]] += 1 + failure.omitted
        elif (rest := identity(target, alike)) in kept:
            omitted[rest] += 1 + failure.omitted
        else:
            kept[rest] = _the_rest(failure)
    for id_, count in omitted.items():
        kept[id_] = replace(kept[id_], omitted=kept[id_].omitted + count)
    return kept


def _the_rest(first: OpenFailure) -> OpenFailure:
    """It stands for several causes, so it names none."""
    return replace(
        first,
        name="Failures with other causes",
        place="",
        raised_at=None,
        error="",
        cause="",
        operators=(),
        target="",
        rerun="",
    )
