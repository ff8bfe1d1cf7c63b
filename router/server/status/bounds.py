"""Bounds the rows of one pull request or branch, keeping every count right."""

from collections import Counter
from collections.abc import Hashable, Mapping

from msgspec.structs import replace

from router.server.status.records import OpenFailure, identity

# Up to this many, every failure has a row of its own.
MAX_ROWS = 2000
# Past that, only a failure whose cause has no row yet gets one, up to this many more.
SPARE_ROWS = 500


def bounded(target: str, failures: Mapping[str, OpenFailure]) -> dict[str, OpenFailure]:
    """The failures, by id, cut down to a bounded number of rows.

    A failure that gets no row is counted in the `omitted` of a row with the same job, verdict,
    owners and states.
    """
    kept: dict[str, OpenFailure] = {}
    stand_in: dict[Hashable, str] = {}
    omitted: Counter[str] = Counter()
    for id_, failure in failures.items():
        states = tuple((standing.owner, standing.state) for standing in failure.standings)
        job = [job.text for job in failure.jobs[:1]]
        alike = (*job, failure.verdict, failure.uncovered, states)
        same = (alike, failure.cause, failure.operators, failure.backends)
        limit = MAX_ROWS if same in stand_in else MAX_ROWS + SPARE_ROWS
        if len(kept) < limit:
            kept[id_] = failure
            stand_in[same] = id_
        elif same in stand_in:
            omitted[stand_in[same]] += 1 + failure.omitted
        elif (rest := identity(target, alike)) in kept:
            omitted[rest] += 1 + failure.omitted
        else:
            kept[rest] = _row_for_other_causes(failure)
    for id_, count in omitted.items():
        kept[id_] = replace(kept[id_], omitted=kept[id_].omitted + count)
    return kept


def _row_for_other_causes(first: OpenFailure) -> OpenFailure:
    """A row like `first` that stands for failures of several causes, and so names none."""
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
