"""Trunk's newest result for each job, and how far back its failures go."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from router.attribute import failure_key
from router.model.failure import Failure, Kind
from router.model.github import Run
from router.model.ledger import TrackedFailure
from router.services.parallel import Once, each
from router.sources.actions.results import JobReader
from router.sources.actions.trunk import Trunk
from router.triage.baseline import provable
from router.triage.jobs import JobProgress, JobResult, JobState, Streak, by_key, job_key

# How many runs of a workflow are searched for a result, or for the start of a failure.
DEPTH = 15
# A job that this many finished runs in a row lack was renamed or removed.
GONE_AFTER = 5

Shards = Sequence[JobResult]


class Timelines:
    """Each job's results on trunk, newest first. A run is read only when it is reached."""

    def __init__(
        self, reader: JobReader, trunk: Trunk, judge: Callable[[JobResult], JobResult]
    ) -> None:
        self._reader = reader
        self._judge = judge
        self._runs: dict[str | None, list[Run]] = defaultdict(list)
        for run in trunk.runs:
            if len(self._runs[run.name]) < DEPTH:
                self._runs[run.name].append(run)
        self._workflow_of: dict[str, str | None] = {}
        self._shards: Once[Shards] = Once()

    def newest(self, watched: Collection[TrackedFailure]) -> list[JobResult]:
        """The newest results of the jobs that have failed lately, and of the `watched` ones."""
        for workflow, runs in self._runs.items():
            ours = (entry.job for entry in watched if entry.ran_in(runs[0]))
            self._workflow_of.update(dict.fromkeys(map(job_key, ours), workflow))
        each(self._find_failed, list(self._runs))
        found = each(lambda key: next(self._results(key), ()), sorted(self._workflow_of))
        return [result for shards in found for result in shards]

    def is_gone(self, job: str) -> bool:
        key = job_key(job)
        runs = self._runs[self._workflow_of[key]] if key in self._workflow_of else []
        finished = [run for run in runs if run.passed or run.failed][:GONE_AFTER]
        lacking = (key not in by_key(self._reader.attempts([run])) for run in finished)
        return len(finished) == GONE_AFTER and all(lacking)

    def streaks(self, failures: Sequence[Failure]) -> list[Streak]:
        """Those of the newest failures that the run before showed too."""
        by_job: dict[str, list[Failure]] = defaultdict(list)
        for failure in failures:
            by_job[job_key(failure.jobs[0])].append(failure)
        found = each(lambda key: self._streaks(key, by_job[key]), by_job)
        return [streak for streaks in found for streak in streaks]

    def _find_failed(self, workflow: str | None) -> None:
        for run in self._runs[workflow]:
            if run.passed:
                return
            failed = (a.name for a in self._reader.attempts([run]) if a.job.failed)
            self._workflow_of.update(dict.fromkeys(map(job_key, failed), workflow))
            if run.failed:
                return

    def _results(self, key: str) -> Iterator[Shards]:
        """Newest first, less the runs that say nothing: unfinished, cancelled, a lost runner."""
        for run in self._runs[self._workflow_of[key]]:

            def read(run: Run = run) -> Shards:
                attempts = by_key(self._reader.attempts([run])).get(key, [])
                return [self._judge(result) for result in self._reader.results(attempts)]

            shards = self._shards.get((run.id, key), read)
            red = [shard for shard in shards if shard.state == JobState.FAILED]
            conclusive = any(f.kind != Kind.INFRA for shard in red for f in shard.failures)
            if (
                conclusive
                or JobProgress(shards).would_show(Kind.TEST)
                or not all(s.complete for s in red)
            ):
                yield shards

    def _streaks(self, key: str, failures: Sequence[Failure]) -> list[Streak]:
        results = self._results(key)
        newest = next(results)[0].commit
        first_red = dict.fromkeys((failure.cause for failure in failures), newest)
        last_green: dict[str, str] = {}
        confirmed: set[Failure] = set()
        going = list(failures)
        for shards in results:
            shown = [f for shard in shards if shard.state == JobState.FAILED for f in shard.lasting]
            same, causes = provable(shown), {failure.cause for failure in shown}
            progress = JobProgress(shards)
            confirmed.update(failure for failure in going if failure_key(failure) in same)
            going = [f for f in going if f in confirmed or not progress.would_show(f.kind, f.test)]
            for failure in going:
                if failure.cause in causes:
                    first_red[failure.cause] = shards[0].commit
                elif progress.would_show(failure.kind, failure.test):
                    last_green[failure.cause] = shards[0].commit
            if not (going := [failure for failure in going if failure.cause not in last_green]):
                break
        return [
            Streak(failure, first_red[failure.cause], last_green.get(failure.cause))
            for failure in failures
            if failure in confirmed
        ]
