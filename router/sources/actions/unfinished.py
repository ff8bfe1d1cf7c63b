"""Spares listing the jobs of every unfinished run in every reconcile.

Those listings change with each job that ends, so GitHub counts them all, and they would be most of
a busy repository's requests. A caller that hears of each failed job can do without most of them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from router.model.github import Job, Run, seconds
from router.model.ledger import TrackedFailure
from router.services.cache import Cache


class Freshness(Struct, frozen=True):
    """Which unfinished runs need their jobs listed anew."""

    # For how many seconds a listing stands while its run has no news.
    max_age: float
    # The ids of the runs that have news: they have ended, or a job of theirs has failed.
    # One that the listing of runs lacks is fetched.
    news: Collection[int]


ALL_FRESH = Freshness(0, ())


class _Listing(Struct, frozen=True):
    at: int
    jobs: list[Job]


class UnfinishedRuns:
    """The jobs of unfinished runs, as they were last listed."""

    def __init__(self, cache: Cache, now: int) -> None:
        self._cache, self._now = cache, now
        self._standing: dict[int, list[Job]] = {}
        self._followed: set[int] = set()

    def follow(
        self, runs: Sequence[Run], freshness: Freshness, seen: Sequence[TrackedFailure]
    ) -> None:
        """Takes the runs of what is being reconciled. Any other, such as a baseline, is listed.

        A workflow's runs are listed together or not at all, so that their order holds no gap.
        """
        self._standing = {}
        workflows: dict[int, list[Run]] = defaultdict(list)
        for run in runs if freshness.max_age else ():
            workflows[run.workflow_id].append(run)
        for together in workflows.values():
            self._followed.update(run.id for run in together)
            self._standing |= self._without_news(together, freshness, seen)

    def jobs(self, run: Run, fetch: Callable[[], list[Job]]) -> list[Job]:
        if run.id in self._standing:
            return self._standing[run.id]
        jobs = fetch()
        if run.id in self._followed:
            self._cache.put(_key(run), msgspec.msgpack.encode(_Listing(self._now, jobs)))
        return jobs

    def _without_news(
        self, runs: Sequence[Run], freshness: Freshness, seen: Sequence[TrackedFailure]
    ) -> dict[int, list[Job]]:
        """The jobs of one workflow's unfinished runs, or nothing if they have to be listed."""
        pending = [run for run in runs if run.pending]
        has_news = any(run.id in freshness.news and not run.passed for run in runs)
        if has_news or not pending or any(run.run_attempt > 1 for run in pending):
            return {}
        stored = {run.id: listing for run in pending if (listing := self._stored(run))}
        # A run that was never listed has had no news since it began.
        began = min(seconds(run.created_at) for run in pending)
        listed_at = max((listing.at for listing in stored.values()), default=began)
        last_red = max((seconds(run.updated_at) for run in runs if run.failed), default=0)
        if listed_at < max(last_red, self._now - freshness.max_age):
            return {}
        jobs = {run.id: stored[run.id].jobs if run.id in stored else [] for run in pending}
        ended = {job.id for listed in jobs.values() for job in listed if not job.pending}
        # The first release noted no run, so such a failure may be any run's.
        shown = (e for e in seen if e.state == "failing" and (e.run in jobs or not e.run))
        return jobs if all(entry.job_id in ended for entry in shown) else {}

    def _stored(self, run: Run) -> _Listing | None:
        # Another release may have written it in another shape.
        with suppress(msgspec.DecodeError):
            return msgspec.msgpack.decode(self._cache.get(_key(run)) or b"", type=_Listing)
        return None


def _key(run: Run) -> str:
    return f"unfinished/{run.id}/{run.run_attempt}"
