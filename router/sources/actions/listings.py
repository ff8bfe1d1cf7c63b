"""Ways round GitHub's filtered listings of runs, which at times are days stale, or empty.

They come from a search index (dawidd6/action-download-artifact#147). Listings without a filter,
and runs asked for by id, are fresh.
"""

from collections.abc import Iterable
from itertools import islice

from router.model.errors import NotFoundError
from router.model.github import Run, seconds
from router.services.github.repository import Repository


def unfiltered_runs(repository: Repository) -> list[Run]:
    """The newest hundred runs of the whole repository."""
    return list(islice(repository.runs(), 100))


def run_or_none(repository: Repository, run_id: int) -> Run | None:
    try:
        return repository.run(run_id)
    except NotFoundError:
        return None


def latest_states(runs: Iterable[Run]) -> list[Run]:
    """Each run in its latest state, in order of id. Either an event or a listing may be newer."""
    in_order = sorted(
        runs, key=lambda r: (r.id, r.run_attempt, not r.pending, seconds(r.updated_at))
    )
    return list({run.id: run for run in in_order}.values())
