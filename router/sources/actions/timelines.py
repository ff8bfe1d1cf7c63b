"""Trunk's newest result for each job, and how far back its failures go."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, takewhile

from router.model.failure import Failure, Kind
from router.model.github import Run
from router.model.identity import key_of
from router.model.job_names import job_key
from router.services.parallel import Once, each
from router.sources.actions.attempts import may_hold_failures
from router.sources.actions.results import JobReader
from router.sources.actions.trunk import Trunk
from router.triage.jobs import JobProgress, JobResult, JobState, Streak, is_vague

# How many runs of a workflow are searched for a result, or for the start of a failure.
DEPTH = 15
# How many of a workflow's newest runs go into the history, if they have not yet.
CATCH_UP = 5
# A job that this many finished runs in a row lack was renamed or removed.
GONE_AFTER = 5

Shards = Sequence[JobResult]


class Timelines:
    """Each job's results on trunk, newest first. A run is read only when it is reached."""

    def __init__(
        self,
        reader: JobReader,
        trunk: Trunk,
        judge: Callable[[JobResult], JobResult],
        runs_read: Mapping[int, int],
    ) -> None:
        """`runs_read` are the attempts that the history holds already."""
        self._reader = reader
        self._judge = judge
        self._runs: dict[int, list[Run]] = defaultdict(list)
        for run in trunk.runs:
            if len(self._runs[run.workflow_id]) < DEPTH:
                self._runs[run.workflow_id].append(run)
        recent = (run for runs in self._runs.values() for run in runs[:CATCH_UP])
        self._unread = {run.id for run in recent if runs_read.get(run.id) != run.run_attempt}
        # By job key, for the jobs that are followed.
        self._workflow_of: dict[str, int] = {}
        self._shards: Once[Shards] = Once()

    def follow(self, watched: Iterable[tuple[str, int]]) -> list[str]:
        """The keys of the jobs that have failed lately, and of the `watched` jobs and workflows."""
        for job, workflow in set(watched):
            # The first release stored no workflow, but the job's name begins with it.
            name = self._reader.actions.workflow_name
            named = (w for w, runs in self._runs.items() if job.startswith(f"{name(runs[0])} / "))
            if (workflow := workflow or next(named, 0)) in self._runs:
                self._workflow_of[self.present_key(job, workflow)] = workflow
        each(self._find_failed, list(self._runs))
        keys = sorted(self._workflow_of)
        each(self.newest, keys)
        return keys

    def present_key(self, job: str, workflow: int) -> str:
        """A stored job's key, under its workflow's present name."""
        runs = self._runs.get(workflow)
        name = self._reader.actions.workflow_name(runs[0]) if runs else ""
        is_current = not name or job.startswith(f"{name} / ")
        return job_key(job if is_current else f"{name} / {job.partition(' / ')[2]}")

    def newest(self, key: str) -> Shards:
        """The newest result that says something about the code."""
        return next(self._conclusive(key), ())

    def latest(self, key: str) -> Shards:
        """The newest result that came to an end, be it with a lost runner."""
        return next(self._ended(key), ())

    def unrecorded(self, key: str) -> list[Shards]:
        """The results that the history may lack, oldest first."""
        runs = self._runs[self._workflow_of[key]]
        found = [self._read(run, key) for run in reversed(runs) if run.id in self._unread]
        return list(filter(None, [*found, self.newest(key)]))

    def runs_read(self, before: Mapping[int, int]) -> dict[int, int]:
        """The finished runs that the history holds now, of the workflows that are followed."""
        followed = set(self._workflow_of.values())
        return {
            run.id: run.run_attempt
            for workflow, runs in self._runs.items()
            for run in runs[:CATCH_UP]
            if not run.pending
            and (workflow in followed or may_hold_failures(run) or run.id in before)
        }

    def newest_runs(self) -> list[int]:
        """Those that the next reconcile will look at again: down to each workflow's last ended."""
        found = []
        for runs in self._runs.values():
            ended = next((index for index, run in enumerate(runs) if run.passed or run.failed), 0)
            found += [run.id for run in runs[: ended + 1]]
        return found

    def is_gone(self, key: str) -> bool:
        runs = self._runs[self._workflow_of[key]]
        finished = [run for run in runs if run.passed or run.failed][:GONE_AFTER]
        lacking = (not self._reader.attempts([run], [key]) for run in finished)
        return len(finished) == GONE_AFTER and all(lacking)

    def streaks(
        self, failures: Sequence[Failure], needed: Callable[[Failure], int]
    ) -> list[Streak]:
        """Those of the newest failures that as many runs in a row show as are `needed`."""
        by_job: dict[tuple[str, bool], list[Failure]] = defaultdict(list)
        for failure in failures:
            by_job[job_key(failure.jobs[0]), is_vague(failure)].append(failure)

        def search(job: tuple[str, bool]) -> list[Streak]:
            return (self._vague_streaks if job[1] else self._streaks)(job[0], by_job[job], needed)

        return [streak for streaks in each(search, by_job) for streak in streaks]

    def _find_failed(self, workflow: int) -> None:
        """In the runs down to the newest that ended, and in those that the history lacks."""
        has_ended = False
        for run in self._runs[workflow]:
            if may_hold_failures(run) and (not has_ended or run.id in self._unread):
                attempts = self._reader.attempts([run])
                failed = (a.name for a in attempts if a.job.failed or a.previous)
                self._workflow_of.update(dict.fromkeys(map(job_key, failed), workflow))
            has_ended = has_ended or run.passed or run.failed

    def _read(self, run: Run, key: str) -> Shards:
        def read() -> Shards:
            results = self._reader.results(self._reader.attempts([run], [key]), retries=True)
            return [self._judge(result) for result in results]

        return self._shards.get((run.id, key), read)

    def _ended(self, key: str) -> Iterator[Shards]:
        for run in self._runs[self._workflow_of[key]]:
            shards = self._read(run, key)
            states = {shard.state for shard in shards}
            if JobState.FAILED in states or states == {JobState.PASSED}:
                yield shards

    def _conclusive(self, key: str) -> Iterator[Shards]:
        """Less the runs that say nothing: unfinished, cancelled, a lost runner."""
        for shards in self._ended(key):
            red = [shard for shard in shards if shard.failed]
            is_real = any(f.kind != Kind.INFRA for shard in red for f in shard.failures)
            if is_real or not red or not all(shard.complete for shard in red):
                yield shards

    def _vague_streaks(
        self, key: str, failures: Sequence[Failure], needed: Callable[[Failure], int]
    ) -> list[Streak]:
        """Any generic line or lost runner continues such a streak."""

        def is_red(shards: Shards) -> bool:
            return any(shard.is_unexplained for shard in shards)

        red = list(takewhile(is_red, self._ended(key)))
        before = next(islice(self._ended(key), len(red), None), None)
        lasting = (failure for failure in failures if len(red) >= needed(failure))
        last_green = before[0].commit if before else None
        return [Streak(f, red[0][0].commit, red[-1][0].commit, last_green) for f in lasting]

    def _streaks(
        self, key: str, failures: Sequence[Failure], needed: Callable[[Failure], int]
    ) -> list[Streak]:
        results = self._conclusive(key)
        newest = next(results)[0].commit
        first_red = dict.fromkeys((failure.cause for failure in failures), newest)
        last_green: dict[str, str] = {}
        lacking = {failure: needed(failure) - 1 for failure in failures}
        going = list(failures)
        for shards in results:
            shown = [f for shard in shards if shard.failed for f in shard.lasting]
            same, causes = (
                {key_of(f).in_any_job for f in shown},
                {failure.cause for failure in shown},
            )
            progress = JobProgress(shards)
            repeats = {failure for failure in going if key_of(failure).in_any_job in same}
            lacking.update((failure, lacking[failure] - 1) for failure in repeats)
            going = [
                failure
                for failure in going
                if failure in repeats
                or lacking[failure] <= 0
                or not progress.would_show(failure.kind, failure.test)
            ]
            for failure in going:
                if failure.cause in causes:
                    first_red[failure.cause] = shards[0].commit
                elif progress.would_show(failure.kind, failure.test):
                    last_green[failure.cause] = shards[0].commit
            if not (going := [failure for failure in going if failure.cause not in last_green]):
                break
        return [
            Streak(failure, newest, first_red[failure.cause], last_green.get(failure.cause))
            for failure in failures
            if lacking[failure] <= 0
        ]
