"""Actions as a source of a branch's results: each job is followed through its own runs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from router.attribute import Ownership
from router.model.github import Run, seconds
from router.model.history import DAY, WINDOW_SECONDS
from router.model.job_names import job_key
from router.model.ledger import TrackedFailure
from router.model.targets import DEFAULT_BRANCH
from router.model.timeline import BranchLog, Timeline
from router.services.parallel import each
from router.sources.actions.attempts import may_hold_failures
from router.sources.actions.reader import ActionsReader
from router.sources.actions.results import JobReader
from router.sources.actions.startups import JOB_SUFFIX, read_startups
from router.sources.actions.trunk import Trunk
from router.sources.actions.unfinished import ALL_FRESH, Freshness
from router.sources.branch import BranchReading, JobReading
from router.triage.branches import WatchedBranch
from router.triage.jobs import JobResult, JobState

MAX_LISTED = 300
# Of each workflow and trigger, this many of the newest runs are read, and any that ended lately.
NEWEST = 5
# The most runs before a job's known failures that are searched for its last pass.
MAX_SEARCHED = 40
# The most results of one job that are read at a time.
DEPTH = 15
# A job that this many runs of one trigger lack does not run on that trigger.
MAX_ABSENT = 3
# Allows for clocks that differ, and for a listing that lags.
OVERLAP_SECONDS = 300


@dataclass
class ActionsBranch:
    reader: ActionsReader
    ownership: Ownership
    # The runs whose events prompted the reconcile.
    given: Sequence[Run] = ()
    freshness: Freshness = ALL_FRESH
    # What the branch's open issues list.
    entries: Sequence[TrackedFailure] = ()

    def read(
        self, branch: WatchedBranch, log: BranchLog, followed: Mapping[str, int]
    ) -> BranchReading:
        timelines = log.jobs.values()
        red = {t.runs[-1].run for t in timelines if t.runs[-1].red and t.runs[-1].run}
        runs = Trunk(
            self.reader.repository,
            branch,
            MAX_LISTED,
            events={*(e for t in timelines for e in t.events), *(r.event for r in self.given)},
            given=self.given,
            known={*red, *self.freshness.news},
        ).runs
        last_run = max((seconds(run.updated_at) for run in runs), default=0)
        is_dead = branch.name != DEFAULT_BRANCH and last_run < self.reader.now - WINDOW_SECONDS
        if is_dead and not followed:
            return BranchReading()
        self.reader.unfinished.follow(runs, self.freshness, self.entries)
        by_workflow: dict[int, list[Run]] = defaultdict(list)
        for run in runs:
            by_workflow[run.workflow_id].append(run)
        jobs = JobReader(self.reader, self.ownership)
        readings = each(lambda its: _Workflow(its, jobs, log).read(followed), by_workflow.values())
        return BranchReading(
            jobs={key: job for reading in readings for key, job in reading.jobs.items()},
            unfinished={(run.workflow_id, run.head_sha) for run in runs if run.pending},
            runs_read={run: n for reading in readings for run, n in reading.runs_read.items()},
            runs_to_keep={*red, *(run for reading in readings for run in reading.runs_to_keep)},
        )


class _Workflow:
    """One workflow's runs on the branch, newest first. A run is read only when it is needed."""

    def __init__(self, runs: Sequence[Run], reader: JobReader, log: BranchLog) -> None:
        self._runs, self._reader, self._log = runs, reader, log
        self._id, self._now = runs[0].workflow_id, reader.actions.now
        # Unfinished runs are counted apart, or slow CI would hide every run that has ended.
        places: Counter[tuple[str, bool]] = Counter()
        self._recent: list[Run] = []
        # The other runs that have ended since the last reading, or at first within the window.
        self._older: list[Run] = []
        since = log.read_at - OVERLAP_SECONDS if log.read_at else self._now - WINDOW_SECONDS
        for run in runs:
            places[kind := (run.event, run.pending)] += 1
            is_late = seconds(run.updated_at) > since
            if places[kind] <= (MAX_SEARCHED if is_late and log.read_at else NEWEST):
                self._recent.append(run)
            elif is_late:
                self._older.append(run)
        candidates = (*self._recent, *self._older)
        self._unread = {r.id for r in candidates if log.runs_read.get(r.id) != r.run_attempt}

    def read(self, followed: Mapping[str, int]) -> BranchReading:
        # The oldest unread run in which each job failed.
        failed: dict[str, Run] = {}
        suspects = [r for r in self._recent if r.id in self._unread and may_hold_failures(r)]
        for attempts in each(lambda run: self._reader.attempts([run]), suspects):
            failed |= {job_key(a.name): a.run for a in attempts if a.job.failed or a.previous}
        failed |= self._older_failures(failed)
        names = {key: key for key in failed} | dict(self._followed(followed))
        found = each(lambda key: self._job(key, names[key], failed.get(key)), names)
        jobs = dict(zip(names.values(), found, strict=True))
        shards = [shard for job in found for run in job.results for shard in run]
        # A log that is out of reach may yet turn up, but hardly after a day.
        unread = (s for s in shards if s.unread or (s.no_log and s.ended_at > self._now - DAY))
        awaited = {shard.run.id for shard in unread if shard.run}
        done = (run for run in self._recent if not run.pending and run.id not in awaited)
        last_ended = next((run.id for run in self._runs if not run.pending), 0)
        return BranchReading(
            jobs=jobs | read_startups(self._runs, self._reader, followed),
            runs_read={
                run.id: run.run_attempt
                for run in done
                if names or may_hold_failures(run) or run.id in self._log.runs_read
            },
            runs_to_keep=[run.id for run in self._recent if run.id >= last_ended],
        )

    def _older_failures(self, recent: Collection[str]) -> dict[str, Run]:
        """The older run in which each job failed, if the job has not recovered since.

        That is a job with a `recent` failure too, or one that the newest run lacks.
        """
        found: dict[str, Run] = {}
        for run in [run for run in self._older if run.failed and run.id in self._unread][:NEWEST]:
            newest = next(r for r in self._runs if r.event == run.event and not r.pending)
            usual = self._reader.attempts([newest])
            keys = {job_key(a.name) for a in self._reader.attempts([run]) if a.job.failed}
            ran = {job_key(a.name) for a in usual if a.job.conclusion != "skipped"}
            found |= dict.fromkeys(keys - ran.difference(recent), run)
        return found

    def _followed(self, followed: Mapping[str, int]) -> Iterator[tuple[str, str]]:
        """Each job's present key, and the key that it was stored under before any renaming."""
        if not {0, self._id}.isdisjoint(followed.values()):
            prefix = f"{self._reader.actions.workflow_name(self._runs[0])} / "
            for key, workflow in followed.items():
                if key.endswith(JOB_SUFFIX):
                    continue
                # The first release stored no workflow, but the job's name begins with it.
                if workflow in (0, self._id) and key.startswith(prefix):
                    yield key, key
                elif workflow == self._id:
                    yield prefix + key.partition(" / ")[2], key

    def _job(self, key: str, stored_key: str, failed: Run | None) -> JobReading:
        """One job's unread results, back to its last pass. `failed` is its oldest new red run."""
        timeline = self._log.jobs.get(stored_key, Timeline())
        # The last run that is stored as red is read again, since the timeline holds no error text.
        last = timeline.runs[-1].run if timeline.runs and timeline.runs[-1].red else None
        results: list[Sequence[JobResult]] = []
        events, absent, searched = set(timeline.events), Counter[str](), 0
        events.update([failed.event] if failed else ())
        failed_in = failed.id if failed else None
        for run in self._runs:
            is_read = last and run.id not in self._unread and (run.id != last or results)
            is_elsewhere = run.event not in events and absent[run.event] >= MAX_ABSENT
            if (is_read or is_elsewhere) and run.id != failed_in:
                continue
            searched += run.id < min(filter(None, (failed_in, last)), default=run.id + 1)
            if searched > MAX_SEARCHED or len(results) >= DEPTH:
                break
            attempts = self._reader.attempts([run], [key])
            if all(attempt.job.conclusion == "skipped" for attempt in attempts):
                absent[run.event] += not run.pending
                continue
            events.add(run.event)
            shards = [
                # A listing keeps no times for the jobs that passed.
                _renamed(
                    replace(r, ended_at=r.ended_at or seconds(run.created_at)), key, stored_key
                )
                for r in self._reader.results(attempts, retries=True)
            ]
            states = {shard.state for shard in shards}
            if JobState.FAILED in states or states == {JobState.PASSED}:
                results.append(shards)
            if states == {JobState.PASSED} and not last and run.id < (failed_in or run.id + 1):
                break
        return JobReading(results[::-1], self._id, sorted(events))


def _renamed(result: JobResult, key: str, stored_key: str) -> JobResult:
    """The result under its workflow's former name, which a job keeps while it is followed."""
    if key == stored_key:
        return result
    name = f"{stored_key.partition(' / ')[0]} / {result.name.partition(' / ')[2]}"
    failures = tuple(replace(failure, jobs=(name,)) for failure in result.failures)
    return replace(result, name=name, failures=failures)
