"""Tells whether the failures in an issue are still red, are fixed, or have stopped running."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from router.model.failure import Failure, Verdict
from router.model.github import Issue, JobStep, seconds
from router.model.history import STOPPED_SECONDS, WINDOW_SECONDS, Sighting
from router.model.identity import ProblemKey
from router.model.incident import Incident, IssueKind
from router.model.job_names import job_key
from router.model.ledger import READING, Ledger, TrackedFailure
from router.plan.filing import Folder
from router.plan.incidents import IssuePlan
from router.plan.progress import MAX_FIXED, bounded_entries, entries_of
from router.plan.situation import BranchState
from router.triage.branches import runs_of_job, timeline_key
from router.triage.jobs import JobResult, JobState, RunInfo, stage_of
from router.triage.standing import StandingProblem
from router.triage.timelines import stops_at


def has_ended(issue: Issue, ledger: Ledger, state: BranchState) -> bool:
    """Whether each job of an open break has passed since the run that the issue last saw.

    The job may be red again by now. That is a return, which pings however late the reconcile comes.
    """
    incident, timelines = ledger.incident, state.history.log(state.branch.name).jobs
    if issue.state != "open" or not incident or incident.flapping:
        return False

    def has_passed(entry: TrackedFailure) -> bool:
        runs = runs_of_job(entry.job, timelines)
        last_seen = (entry.commit, entry.run)
        places = [i for i, run in enumerate(runs) if run.red and (run.commit, run.run) == last_seen]
        return bool(places) and not all(run.red for run in runs[places[-1] :])

    entries = [entry for entry in ledger.seen if entry.is_open]
    return bool(entries) and all(map(has_passed, entries))


class IssuePlanner:
    """Works out whether one open issue is still red, is resolved, or is of a job that stopped."""

    def __init__(
        self, folder: Folder, state: BranchState, filed: Collection[ProblemKey] = ()
    ) -> None:
        """`filed` are the failures that any of the branch's open issues holds now."""
        self._folder, self._state, self._filed = folder, state, filed
        self._timelines = state.history.log(state.branch.name).jobs

    def plan(self) -> IssuePlan:
        folder, now = self._folder, self._state.now
        results = list(_results(folder.problems))
        times = [self._last_red(), *(problem.newest.at for problem in folder.problems)]
        varying = tuple(sorted({p.key.test for p in folder.problems if p.newest.varies}))
        incident = replace(
            folder.incident, causes=tuple(folder.causes), varying=varying, red_at=max(times)
        )
        seen = self._entries(results, incident)
        ends = [self._stops_at(entry, incident) for entry in seen if entry.is_open]
        # A flapping issue closes after a green week, and any other once its failures are gone.
        green_for = WINDOW_SECONDS if incident.flapping else 0
        closes_at = max(ends, default=incident.red_at + green_for)
        is_over = now >= closes_at or not (ends or incident.flapping)
        incident = replace(incident, resolved=is_over, stopped=is_over and bool(ends))
        if is_over and self._has_passed_on(incident.first_red, seen):
            incident = replace(incident, culprit=None)
        return IssuePlan(
            issue=folder.issue,
            ledger=replace(folder.ledger, incident=incident, seen=seen, reading=READING),
            problems=tuple(folder.problems),
            results=tuple(results),
            is_renewed=folder.is_renewed,
            wake_at=None if is_over else closes_at,
        )

    def _has_passed_on(self, commit: str, entries: Sequence[TrackedFailure]) -> bool:
        """Whether a job of these entries has passed on the commit, as a re-run may."""
        runs = (run for entry in entries for run in runs_of_job(entry.job, self._timelines))
        return any(run.commit == commit and not run.red for run in runs)

    def _last_red(self) -> int:
        folder = self._folder
        if folder.incident.red_at or folder.problems or not folder.issue:
            return folder.incident.red_at
        return seconds(folder.issue.updated_at)

    def _entries(
        self, results: Sequence[JobResult], incident: Incident
    ) -> tuple[TrackedFailure, ...]:
        """The issue's failures in their present states: failing, then waiting, then fixed."""
        ledger = self._folder.ledger
        red = [(result, failure) for result in results for failure in result.failures]
        failing = [replace(e, owners=incident.owners) for e in entries_of(red, self._state.rules)]
        present = {(job_key(entry.job), entry.key) for entry in failing}
        keys, jobs = {key for _, key in present}, {job for job, _ in present}
        waiting, gone = [], []
        for entry in ledger.seen:
            job = job_key(entry.job)
            # Drop a red job's earlier errors, and causes that an older release read otherwise.
            is_replaced = not entry.cause or job in incident.jobs or ledger.reading < READING
            is_pulls = entry.job not in self._timelines and job not in self._timelines
            if (job, entry.key) in present or (is_pulls and entry.key in keys):
                continue
            # A test's later error is listed here only until it has an issue of its own.
            has_moved = entry.key in self._filed and entry.cause not in incident.causes
            if (is_replaced and job in jobs) or (has_moved and job not in incident.jobs):
                continue
            if entry.is_open and not (self._folder.has_ended or self._is_fixed(entry, incident)):
                waiting.append(replace(entry, state="waiting"))
            else:
                gone.append(replace(entry, state="fixed"))
        return (*bounded_entries([*failing, *waiting]), *gone[:MAX_FIXED])

    def _is_fixed(self, entry: TrackedFailure, incident: Incident) -> bool:
        """Whether a later run of the entry's job was free of the failure.

        A job that was red in any way has to pass.
        """
        key, branch = entry.key, self._state.branch.name
        sightings = self._state.of_pulls.get((branch, key), ())
        if any(s.gone and (s.run >= entry.run or not s.run) for s in sightings):
            return True
        must_pass, stage = job_key(entry.job) in incident.jobs, stage_of(entry.kind, entry.test)
        for run in reversed(runs_of_job(entry.job, self._timelines)):
            is_older = run.run < entry.run if run.run else run.at < incident.red_at and entry.run
            if is_older or run.shows(key.fingerprint) or key.fingerprint in run.marked:
                return False
            if not run.red or (run.reaches(stage) and not must_pass):
                return True
        return False

    def _stops_at(self, entry: TrackedFailure, incident: Incident) -> int:
        timeline = self._timelines.get(timeline_key(entry.job, self._timelines))
        return max(stops_at(timeline) if timeline else 0, incident.red_at + STOPPED_SECONDS)


def _results(problems: Sequence[StandingProblem]) -> Iterator[JobResult]:
    """Turns problems into job results, which is the form that `decide` takes."""
    by_job: dict[str, dict[ProblemKey, Sighting]] = defaultdict(dict)
    for problem in sorted(problems, key=lambda problem: not problem.newest.whole_job):
        is_break = problem.kind is IssueKind.TRUNK
        for sighting in problem.sightings[:1] if is_break else reversed(problem.sightings):
            verdict = Verdict.BROKEN_TRUNK if is_break else Verdict.ELSEWHERE
            failure = replace(sighting.failure, verdict=verdict, evidence=None)
            by_job[sighting.job][problem.key] = replace(sighting, failure=failure)
    for name, sightings in sorted(by_job.items()):
        newest = max(sightings.values(), key=lambda sighting: (sighting.run, sighting.at))
        yield _result(name, newest, [sighting.failure for sighting in sightings.values()])


def _result(name: str, sighting: Sighting, failures: Sequence[Failure]) -> JobResult:
    run = RunInfo(id=sighting.run, workflow=sighting.workflow, workflow_name="")
    return JobResult(
        name=name,
        commit=sighting.commit,
        state=JobState.FAILED,
        url=sighting.step_url or sighting.url,
        failures=tuple(failures),
        run=run if sighting.run else None,
        job_id=sighting.job_id,
        step=JobStep(name=sighting.step),
        ended_at=sighting.at,
    )
