"""Decides what becomes of each issue of one branch, and what ends each silence there."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from router.model.github import Issue, seconds
from router.model.history import DAY, HOUR
from router.model.identity import ProblemKey, key_of
from router.model.incident import IssueKind
from router.model.ledger import Ledger
from router.model.targets import DEFAULT_BRANCH
from router.plan.continuity import with_present_names
from router.plan.filing import Filing, Folder
from router.plan.flaky_lists import plan_lists
from router.plan.incidents import IssuePlan
from router.plan.notices import Decision
from router.plan.reasons import Reason
from router.plan.resolution import IssuePlanner, has_ended
from router.plan.situation import BranchState
from router.triage.standing import StandingProblem, standing_problems

# Switching on over a long-neglected branch opens the rest a little later.
MAX_NEW_ISSUES = 10
SOON_SECONDS = 600
# Forks can print any log, and so could open issues for failures on pull requests without end.
MAX_NEW_PER_DAY = 10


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
        Folder(incident, issue, ledger, has_ended=has_ended(issue, ledger, state))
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
    # One failure can be a problem in several jobs. The silence that ends first counts.
    for problem in sorted(ours, key=lambda problem: problem.due_at or math.inf):
        if problem.key not in filed and not problem.is_due(now):
            silence = Decision(Reason.TOO_FEW_RUNS, url=problem.newest.url, ends_at=problem.due_at)
            silences.setdefault(problem.key, silence)
    plans = [IssuePlanner(folder, state, filed).plan() for folder in opened]
    if name == DEFAULT_BRANCH:
        flaky = [problem for problem in everything if problem.kind is IssueKind.FLAKY]
        lists, unlisted = plan_lists(flaky, issues, rules, now)
        plans, silences = [*plans, *lists], unlisted | silences
    moments = [*(each.ends_at for each in silences.values()), *(each.wake_at for each in plans)]
    # A red job's latest error is listed in that job's issue, and may yet earn its own.
    moments += (problem.due_at for problem in ours)
    if any(each.reason is Reason.STILL_RUNNING for each in silences.values()):
        # A run that is cancelled may bring no reconcile. A full hour saves edits of the marker.
        moments.append(now - now % HOUR + HOUR)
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
    return [IssuePlanner(folder, state).plan() for folder in filing.folders]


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
