"""Decides what becomes of each issue of one branch, and what ends each silence there."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Failure, Verdict
from router.model.github import Issue, JobStep, seconds
from router.model.history import DAY, STOPPED_SECONDS, WINDOW_SECONDS, History, Sighting
from router.model.identity import ProblemKey, key_of
from router.model.incident import Incident, IssueKind
from router.model.job_names import job_key
from router.model.ledger import READING, Ledger, TrackedFailure
from router.model.targets import DEFAULT_BRANCH
from router.model.timeline import Timeline
from router.plan.continuity import with_present_names
from router.plan.filing import Filing, Folder
from router.plan.flaky_lists import plan_lists
from router.plan.incidents import IssuePlan
from router.plan.notices import Decision
from router.plan.progress import MAX_FIXED, bounded_entries, entries_of
from router.plan.reasons import Reason
from router.rules import Rules
from router.triage.branches import WatchedBranch, timeline_key
from router.triage.jobs import JobResult, JobState, RunInfo, stage_of
from router.triage.sightings import by_problem
from router.triage.standing import StandingProblem, standing_problems
from router.triage.timelines import stops_at

# Switching on over a long-neglected branch opens the rest a little later.
MAX_NEW_ISSUES = 10
SOON_SECONDS = 600
# Forks can print any log, and so could open issues for failures on pull requests without end.
MAX_NEW_PER_DAY = 10


class BranchState(Struct, frozen=True, kw_only=True, dict=True):
    """All that a branch's plan depends on."""

    branch: WatchedBranch
    # With the branch's results in it.
    history: History
    # The bot's issues of every branch. Closed ones matter only before an issue is opened.
    issues: Sequence[tuple[Issue, Ledger]] = ()
    # The workflow and the commit of each run that has yet to end.
    unfinished: Collection[tuple[int, str]] = ()
    # The texts of issues with a damaged marker. A second issue for their tests would ping again.
    damaged: Sequence[str] = ()
    # The jobs whose results came with this call, from another CI system.
    handed: Collection[str] = ()
    rules: Rules
    now: int

    @cached_property
    def of_pulls(self) -> dict[tuple[str, ProblemKey], list[Sighting]]:
        return by_problem(sighting for sighting in self.history.sightings if sighting.pull)


class BranchPlan(Struct, frozen=True, kw_only=True):
    issues: Sequence[IssuePlan]
    # Those of every branch.
    problems: Sequence[StandingProblem]
    # Why each of this branch's problems that has no open issue pings nobody, and until when.
    silences: Mapping[ProblemKey, Decision]
    wake_at: int | None

    @property
    def opens_issues(self) -> bool:
        """Whether the plan opens an issue, and so has to be made with the closed ones in view."""
        return any(each.issue is None or each.has_new_rows for each in self.issues) or any(
            decision.reason is Reason.ISSUE_DUE for decision in self.silences.values()
        )


def plan_branch(state: BranchState) -> BranchPlan:
    """Files the branch's standing problems in issues, and gives the rest their silences."""
    rules, now, name = state.rules, state.now, state.branch.name
    everything = standing_problems(state.history, rules, now)
    failures = [problem.failure for problem in everything]
    issues = [(i, with_present_names(ledger, failures, rules)) for i, ledger in state.issues]
    folders = [
        Folder(incident, issue, ledger, has_ended=_has_ended(issue, ledger, state))
        for issue, ledger in issues
        if (incident := ledger.incident) and incident.branch == name
        if incident.kind is not IssueKind.FLAKY
    ]
    ours = [p for p in everything if p.branch == name and p.kind is not IssueKind.FLAKY]
    silences = {p.key: silence for p in ours if (silence := _held_back(p, state))}
    filing = Filing(folders, state.branch, rules, now)
    for problem, closed in filing.file([p for p in ours if p.key not in silences]):
        reason = Reason.HAS_ISSUE if closed.incident.resolved else Reason.CLOSED_BY_HAND
        silences[problem.key] = Decision(
            reason, url=closed.issue.html_url if closed.issue else None
        )

    opened, postponed = _within_limits([f for f in folders if f.is_open or f.has_ended], state)
    silences |= {problem.key: decision for problem, decision in postponed}
    filed = {problem.key for folder in opened for problem in folder.problems}
    for problem in ours:
        if problem.key not in filed and not problem.is_due(now):
            silence = Decision(Reason.TOO_FEW_RUNS, url=problem.newest.url, ends_at=problem.due_at)
            silences.setdefault(problem.key, silence)
    plans = [_IssuePlanner(folder, state, filed).plan() for folder in opened]
    if name == DEFAULT_BRANCH:
        flaky = [problem for problem in everything if problem.kind is IssueKind.FLAKY]
        lists, unlisted = plan_lists(flaky, issues, rules, now)
        plans, silences = [*plans, *lists], unlisted | silences
    moments = [*(each.ends_at for each in silences.values()), *(each.wake_at for each in plans)]
    wake_at = min((at for at in moments if at and at > now), default=None)
    return BranchPlan(issues=plans, problems=everything, silences=silences, wake_at=wake_at)


def forming_breaks(state: BranchState, plan: BranchPlan) -> list[IssuePlan]:
    """The issues that jobs with only a generic line will get after one more red run."""
    near = [
        replace(problem, times=problem.times + 1)
        for problem in plan.problems
        if problem.branch == state.branch.name and problem.newest.whole_job
        if problem.key in plan.silences and not problem.is_due(state.now)
    ]
    filing = Filing([], state.branch, state.rules, state.now)
    filing.file(near)
    return [_IssuePlanner(folder, state).plan() for folder in filing.folders]


def with_issues(
    problems: Sequence[StandingProblem], issues: Sequence[tuple[Issue, Ledger]]
) -> list[StandingProblem]:
    """Gives each problem the one of these open issues that lists it."""
    links: dict[tuple[str | None, ProblemKey], tuple[int, str]] = {}
    for issue, ledger in issues:
        if incident := ledger.incident:
            is_list = incident.kind is IssueKind.FLAKY
            keys = (
                *(e.key for e in ledger.seen),
                *(key_of(r.failure) for r in incident.flakes or ()),
            )
            branch = None if is_list else incident.branch
            links |= {(branch, key): (issue.number, issue.html_url) for key in keys}
    return [
        replace(p, issue=links.get((None if p.kind is IssueKind.FLAKY else p.branch, p.key)))
        for p in problems
    ]


def _has_ended(issue: Issue, ledger: Ledger, state: BranchState) -> bool:
    """Whether each job of an open break has passed since the run that the issue last saw.

    The job may be red again by now. That is a return, which pings however late the reconcile comes.
    """
    incident, timelines = ledger.incident, state.history.log(state.branch.name).jobs
    if issue.state != "open" or not incident or incident.flapping:
        return False

    def has_passed(entry: TrackedFailure) -> bool:
        runs = timelines.get(timeline_key(entry.job, timelines), Timeline()).runs
        last_seen = (entry.commit, entry.run)
        places = [i for i, run in enumerate(runs) if run.red and (run.commit, run.run) == last_seen]
        return bool(places) and not all(run.red for run in runs[places[-1] :])

    entries = [entry for entry in ledger.seen if entry.is_open]
    return bool(entries) and all(map(has_passed, entries))


def _held_back(problem: StandingProblem, state: BranchState) -> Decision | None:
    """The silence of a problem that must not be filed now.

    Either an issue with a damaged marker names it, or it was merged red and the branch's own run
    may yet pass.
    """
    row, name = problem.newest, problem.failure.test or problem.newest.job
    if any(name[:150] in text for text in state.damaged):
        return Decision(Reason.HAS_ISSUE)
    is_running = row.merged and any(
        workflow == row.workflow and not state.branch.is_newer(row.commit, commit)
        for workflow, commit in state.unfinished
    )
    is_listed = is_running and any(
        issue.state == "open" and any(entry.key == row.key for entry in ledger.seen)
        for issue, ledger in state.issues
    )
    return Decision(Reason.STILL_RUNNING) if is_running and not is_listed else None


def room_today(issues: Sequence[tuple[Issue, Ledger]], now: int) -> int:
    """How many more issues may be opened for failures on unrelated pull requests."""
    recent = (ledger.incident for i, ledger in issues if seconds(i.created_at) > now - DAY)
    opened = sum(bool(incident and incident.kind is IssueKind.ELSEWHERE) for incident in recent)
    return max(MAX_NEW_PER_DAY - opened, 0)


def _within_limits(
    folders: Sequence[Folder], state: BranchState
) -> tuple[list[Folder], list[tuple[StandingProblem, Decision]]]:
    """Splits the issues into those to write now, and the problems of the postponed ones."""
    kept, postponed = [], []
    room, today = MAX_NEW_ISSUES, room_today(state.issues, state.now)
    for folder in folders:
        is_new, is_rationed = folder.issue is None, folder.incident.kind is IssueKind.ELSEWHERE
        if _is_another_calls(folder, state) or (is_new and not room):
            delay = SOON_SECONDS
        elif is_new and is_rationed and not today:
            delay = DAY // 4
        else:
            kept.append(folder)
            room -= is_new
            today -= is_new and is_rationed
            continue
        silence = Decision(Reason.ISSUE_DUE, ends_at=state.now + delay)
        postponed += [(problem, silence) for problem in folder.problems]
    return kept, postponed


def _is_another_calls(folder: Folder, state: BranchState) -> bool:
    """Whether the call that handed over another job's result may be opening this issue just now.

    The steps of a pipeline end together on machines that share no lock. The issue is left to the
    call whose result made it due first.
    """
    due = [problem.newest for problem in folder.problems if problem.is_due(state.now)]
    if not (state.handed and folder.is_renewed and due):
        return False
    first = min(due, key=lambda row: (row.at, row.job))
    is_just_handed = not (first.run or first.pull) and first.at > state.now - SOON_SECONDS
    return is_just_handed and first.job not in state.handed


class _IssuePlanner:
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
        return IssuePlan(
            issue=folder.issue,
            ledger=replace(folder.ledger, incident=incident, seen=seen, reading=READING),
            problems=tuple(folder.problems),
            results=tuple(results),
            is_renewed=folder.is_renewed,
            wake_at=None if is_over else closes_at,
        )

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
        timeline = self._timelines.get(timeline_key(entry.job, self._timelines))
        must_pass, stage = job_key(entry.job) in incident.jobs, stage_of(entry.kind, entry.test)
        for run in reversed(timeline.runs if timeline else ()):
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
