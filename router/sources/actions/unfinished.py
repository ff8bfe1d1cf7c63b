"""Spares listing the jobs of every unfinished run in every reconcile.

Those listings change with each job that ends, so GitHub counts them all, and they would be most of
a busy repository's requests. A caller that hears of each failed job can do without most of them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from router.model.github import Job, Run, seconds
from router.model.ledger import TrackedFailure
from router.services.parallel import each
from router.sources.kept import Kept


class Freshness(Struct, frozen=True):
    """What events have said since the last reconcile, and so has to be read anew."""

    # For how many seconds a listing stands while its run has no news.
    max_age: float
    # The ids of the runs that have news: they have ended, or a job of theirs has failed, or has
    # passed after failing before. One that the listing of runs lacks is fetched.
    news: Collection[int]
    # The commits on which an outside check has ended.
    checked: Collection[str] = ()


ALL_FRESH = Freshness(0, ())


class _JobListing(Struct, frozen=True):
    # When all the unfinished runs of its workflow were last listed.
    at: int
    jobs: list[Job]


class UnfinishedRuns:
    """The jobs of unfinished runs, as they were last listed."""

    def __init__(self, kept: Kept, list_jobs: Callable[[Run], list[Job]], now: int) -> None:
        self._kept, self._list_jobs, self._now = kept, list_jobs, now
        self._standing: dict[int, list[Job]] = {}
        # For each run that is followed: the time that a listing of it is stored with.
        self._listed_at: dict[int, int] = {}

    def follow(
        self, runs: Sequence[Run], freshness: Freshness, seen: Sequence[TrackedFailure]
    ) -> None:
        """Works out which of the target's runs need no new listing. Baselines always get one."""
        self._standing = {}
        workflows: dict[int, list[Run]] = defaultdict(list)
        for run in runs if freshness.max_age else ():
            workflows[run.workflow_id].append(run)
        failing = [entry for entry in seen if entry.state == "failing"]
        for found in each(lambda its: self._spared(its, freshness, failing), workflows.values()):
            self._standing |= found

    def jobs(self, run: Run, fetch: Callable[[], list[Job]]) -> list[Job]:
        if run.id in self._standing:
            return self._standing[run.id]
        jobs = fetch()
        if run.id in self._listed_at:
            listing = _JobListing(self._listed_at[run.id], jobs)
            self._kept.store(run.id, _key(run), listing)
        return jobs

    def _spared(
        self, runs: Sequence[Run], freshness: Freshness, failing: Sequence[TrackedFailure]
    ) -> dict[int, list[Job]]:
        """The jobs of one workflow's unfinished runs without news, unless they must be listed."""
        pending = [run for run in runs if run.pending]
        self._listed_at.update((run.id, self._now) for run in pending)
        quiet = [run for run in pending if run.id not in freshness.news]
        if not quiet or any(run.is_rerun for run in quiet):
            return {}
        found = ((run.id, self._kept.stored(run.id, _key(run), _JobListing)) for run in pending)
        stored = {run_id: listing for run_id, listing in found if listing}
        # A run that was never listed has had no news since it began.
        began = min(seconds(run.created_at) for run in pending)
        listed_at = max((listing.at for listing in stored.values()), default=began)
        jobs = {run.id: stored[run.id].jobs if run.id in stored else [] for run in quiet}
        ended = {job.id for listed in jobs.values() for job in listed if not job.pending}
        # The first release noted no run, so such a failure may be any run's.
        is_behind = any(e.job_id not in ended for e in failing if e.run in jobs or not e.run)
        if is_behind or listed_at < self._now - freshness.max_age:
            return {}

        # A job that fails for the first time may have passed in the runs around this one, which
        # was no news then, and decides whether it is broken or flaky.
        self._listed_at.update((run.id, listed_at) for run in pending if run not in quiet)
        news = [run for run in runs if run.id in freshness.news and not run.passed]
        names = {job.name for run in news for job in self._list_jobs(run) if job.failed}
        known = [entry.job for entry in failing if entry.workflow == runs[0].workflow_id]
        is_known = all(any(job.endswith(f" / {name}") for job in known) for name in names)
        return jobs if is_known else {}


def _key(run: Run) -> str:
    return f"unfinished/{run.id}/{run.run_attempt}"
