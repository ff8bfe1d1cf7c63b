"""Plays recent pull requests and the watched branches in the order of time. It writes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from heapq import heappop, heappush
from itertools import count, islice

from msgspec import Struct
from msgspec.structs import replace

from router.model.accounts import CHATS
from router.model.errors import ServiceError
from router.model.failure import Failure, Problem
from router.model.github import Comment, Issue, Pull, Run, User, seconds
from router.model.history import DAY, WINDOW_SECONDS
from router.model.identity import ProblemKey
from router.model.incident import IssueKind
from router.model.ledger import READING, Ledger
from router.model.marker import write_marker
from router.plan.assignments import owners
from router.plan.branch import BranchPlan, plan_branch, with_issues
from router.plan.decide import Plan, decide
from router.plan.digest import UNOWNED
from router.plan.follow_ups import branches_to_tell
from router.plan.notices import Subject
from router.plan.reasons import Reason
from router.plan.situation import BranchState, Situation
from router.reconcile.judge import Judge
from router.reconcile.outcome import Prompt
from router.reconcile.pull import subject_of, with_judgement
from router.reconcile.services import Services
from router.reconcile.situation import read_situation
from router.reconcile.survey import survey_branch
from router.render.wording import moment
from router.reports.past import ExpiredLogError, PastRepository, PastRuntime
from router.reports.sequels import ReplayedPing, Sequel, sequel_of
from router.services.parallel import each
from router.sources.branch import find_branch, stored_name
from router.sources.config import Config
from router.sources.posts import OwnIssues
from router.sources.runs import TRUNK_EVENTS, ActionsSource, is_branch_run, is_ci, may_hold_failures
from router.sources.stacks import Stack
from router.triage.branches import to_store
from router.triage.jobs import JobResult
from router.triage.standing import Pattern

# The most red pushes that are replayed of one pull request, and the most attempts of one push.
MAX_PUSHES = 5
# GitHub ends a filtered listing of runs here.
MAX_LISTED = 1000
# A closed pull request is reconciled this much later, since the runs of a merge begin a few seconds
# after it, and decide whether its issue waits.
MERGE_SECONDS = 60
# The number under which the CI health issue is kept.
_HEALTH = 0


class Unheard(Struct, frozen=True, kw_only=True):
    """A time for which a branch was red, and no ping had told its owners."""

    branch: str
    failure: Failure
    owners: Sequence[str]
    reason: Reason
    since: int
    # None while it lasts.
    until: int | None = None


@dataclass
class Replay:
    """The count so far, which covers the time from `since` to `until`."""

    since: int
    until: int
    pulls: int = 0
    red_pulls: int = 0
    branches: set[str] = field(default_factory=set)
    pings: list[tuple[ReplayedPing, Sequel]] = field(default_factory=list)
    unheard: list[Unheard] = field(default_factory=list)
    # Each failure that pinged nobody: its pull request, test and cause, and the last reason.
    silences: dict[tuple[int, str | None, str], Reason] = field(default_factory=dict)
    # The failures that no rule covers, even if a fallback team gets them, with their pull request.
    unowned: dict[object, tuple[int, Failure]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # If a rate limit stopped the replay: when that limit ends.
    retry_at: int | None = None


def replay_recent(
    services: Services, config: Config, last: int, advance: Callable[[int], None]
) -> Replay:
    """Replays the `last` pull requests, and the watched branches since the oldest was opened.

    `advance` is called with each further percentage of that time that has been played. At a rate
    limit or an outage, the result covers the time until then and has a problem that says so.
    """
    pulls = list(islice(services.repository.pulls(state="all"), last))
    since = min((seconds(pull.created_at) for pull in pulls), default=services.now - WINDOW_SECONDS)
    found = Replay(since, since, problems=services.diagnostics.problems)
    if config.rules.checks:
        found.warnings.append("The results of `checks` are not replayed.")
    player = _Player(services, config, found)
    try:
        player.play(pulls, advance)
    except ServiceError as error:
        if not error.transient:
            raise
        found.retry_at = error.retry_at
        why = str(error)
        if error.retry_at:
            why = (
                "GitHub's rate limit was reached. "
                f"Try again after {moment(error.retry_at)}, or with a smaller --last."
            )
        stopped = f"Nothing after {moment(found.until)} is counted. {why}"
        found.problems.append(Problem("the replay", stopped))
    player.score()
    return found


class _Push(Struct, frozen=True):
    """A pull request's runs on one commit, as they stood at the end of one attempt."""

    runs: list[Run]
    # Whether any of the runs was attempted again after it.
    is_retried: bool


class _Player:
    """Reconciles at each event as `notify` would have, and keeps in memory what it would write."""

    def __init__(self, services: Services, config: Config, found: Replay) -> None:
        self._config = config
        self._found = found
        self._end = services.now
        self._past = PastRepository(services.repository, found.since)
        self._runtime = PastRuntime(
            environment={}, past=self._past, cache=services.runtime.cache, clock=self._clock
        )
        # A heap of the steps to come: their time, the id of their run, a serial number, the step.
        self._events: list[tuple[int, int, int, Callable[[Services], None]]] = []
        self._serial = count()
        self._wakes: set[tuple[int, str]] = set()
        self._ledgers: dict[int, Ledger] = defaultdict(Ledger)
        self._stacks: dict[int, Stack] = {}
        self._pushes: dict[int, _Push] = {}
        # When each pull request was merged, and when each run of a branch ended.
        self._merges: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        # When the infra team heard of each fault.
        self._faults: dict[str, int] = {}
        # The results of each reconcile, by pull request or branch.
        self._results: dict[int | str, list[Sequence[JobResult]]] = defaultdict(list)
        # Each ping, with the number of reconciles that its pull request or branch had had by then.
        self._pings: list[tuple[ReplayedPing, int]] = []
        self._unheard: dict[str, dict[ProblemKey, Unheard]] = defaultdict(dict)

    def play(self, pulls: Sequence[Pull], advance: Callable[[int], None]) -> None:
        found = self._found
        done = 0
        for pull in pulls:
            self._schedule(seconds(pull.created_at), 0, partial(self._open_pull, pull))
        for run in self._branch_runs():
            self._ends[run.id] = seconds(run.updated_at)
            self._schedule(
                seconds(run.updated_at),
                run.id,
                partial(self._reconcile_branch, run.head_branch or ""),
            )
        while self._events:
            self._past.now, _, _, step = heappop(self._events)
            services = Services(self._runtime, self._past.name)
            try:
                step(services)
            except ExpiredLogError:
                found.warnings.append("Runs whose logs have expired are left out.")
            found.problems += services.diagnostics.problems
            found.warnings += services.diagnostics.warnings
            found.until = self._past.now
            percent = 100 * (found.until - found.since) // max(self._end - found.since, 1)
            advance(percent - done)
            done = percent
        found.until = self._end

    def score(self) -> None:
        """Judges each ping by what happened next, and drops the unheard breaks that ended soon."""
        found = self._found
        for ping, seen in self._pings:
            later = self._results[ping.pull or ping.branch][seen:]
            on_base = [r for rs in self._results[ping.branch] if ping.pull for r in rs]
            sequel = sequel_of(ping, later, on_base, self._merges.get(ping.pull or 0))
            found.pings.append((ping, sequel))
        # One red run waits this long for its issue by design.
        wait = Pattern.SAME_WAY.rest or 0
        found.unheard = [each for each in found.unheard if (each.until or 0) - each.since > wait]
        for still_unheard in self._unheard.values():
            found.unheard += still_unheard.values()

    def _clock(self) -> datetime:
        return datetime.fromtimestamp(self._past.now, UTC)

    def _schedule(self, at: int, run: int, step: Callable[[Services], None]) -> None:
        """Queues a step, for now or later. Within one second, the runs' ids give the order."""
        at = min(max(at, self._past.now), self._end)
        heappush(self._events, (at, run, next(self._serial), step))

    def _wake(self, at: int | None, name: str, step: Callable[[Services], None]) -> None:
        """Queues a step that time alone asks for, once for each time and `name`."""
        if at and at <= self._end and (at, name) not in self._wakes:
            self._wakes.add((at, name))
            self._schedule(at, 0, step)

    def _branch_runs(self) -> list[Run]:
        """The watched branches' runs that ended in the replay's time.

        Each branch's last run in the week before is added, as its starting state.
        """
        past = self._past
        since = self._found.since
        runs: dict[int | str, Run] = {}
        events = (*TRUNK_EVENTS, "workflow_dispatch", "workflow_run", "release")
        queries = [{"branch": past.default_branch}, *({"event": event} for event in events)]
        for listed in each(lambda query: past.all_runs(**query), queries):
            if len(listed) >= MAX_LISTED and seconds(listed[-1].created_at) > since:
                self._found.warnings.append(
                    "GitHub lists only the newest 1,000 runs of a kind, so earlier ones of the "
                    "branches may be missing. A smaller --last covers less time."
                )
            for run in listed:
                ref = run.head_branch or ""
                ended = seconds(run.updated_at)
                is_watched = stored_name(past, ref, self._config.rules) is not None
                if is_watched and is_branch_run(run, past.name) and ended > since - WINDOW_SECONDS:
                    runs.setdefault(run.id if ended >= since else ref, run)
        return [run for run in runs.values() if not run.pending]

    def _open_pull(self, pull: Pull, _services: Services) -> None:
        """Queues a reconcile for each of a pull request's pushes, and one for its closing.

        The pushes are listed only now, so that a rate limit leaves all earlier times counted.
        """
        pushes = list(_pushes(self._past, pull))
        self._found.pulls += 1
        if pushes:
            self._found.red_pulls += 1
        self._stacks[pull.number] = Stack(self._past, pull)
        for at, push in pushes:
            self._schedule(at, push.runs[0].id, partial(self._reconcile_pull, pull, push))
        if pushes and pull.closed_at:
            at = seconds(pull.closed_at) + MERGE_SECONDS
            self._schedule(at, pushes[-1][1].runs[0].id, partial(self._reconcile_pull, pull, None))

    def _reconcile_pull(self, pull: Pull, new: _Push | None, services: Services) -> None:
        """Reconciles a pull request after a `new` push or, with None, at its close or a wake-up."""
        config = self._config
        number = pull.number
        now = services.now
        previous = self._pushes.get(number)
        push = new or previous
        # The runs of a push can end after those of the push that replaced it.
        if push is None or (previous and push.runs[0].id < previous.runs[0].id):
            return
        self._pushes[number] = push
        stack, ledger = self._stacks[number], self._ledgers[number]
        commit = push.runs[0].head_sha
        as_of_today = pull
        if now < seconds(pull.closed_at) or (new and now == seconds(pull.closed_at)):
            pull = replace(pull, state="open", closed_at=None, merged_at=None)
        source = ActionsSource(services.ci.actions, pull, stack, commit, push.runs, is_past=True)
        judged = Judge(services, config, pull, stack).judge(source, ledger, commit)
        _stop_at_rate_limit(services)
        subject = replace(subject_of(self._past.name, pull), commit=commit)
        ledger = replace(ledger, reruns=())
        situation = replace(
            read_situation(services, config, subject, judged.results, ledger, (), ()),
            # Where nobody ran a job again, there is no result that a ping could have waited for.
            rules=replace(config.rules, retry=config.rules.retry and push.is_retried),
            stack={other: self._ledgers[other] for other in stack.others},
            told_today={
                where: {cause: (0, at) for cause, at in self._faults.items() if at > now - DAY}
                for where in CHATS
            },
        )
        plan = decide(judged.results, with_judgement(situation, judged, pull))
        if new:
            self._results[number].append(judged.results)
        self._ledgers[number] = ledger = self._send(plan, number, stack.branch)
        self._count_silences(plan, ledger, number)
        self._past.summaries[number] = Comment(
            id=number,
            body=write_marker(ledger),
            user=User(login=config.login),
            updated_at=self._clock(),
            issue_url=str(number),
        )
        if judged.merge and commit == pull.head.sha:
            self._merges[number] = judged.merge.at
        issues = judged.issues
        for name in branches_to_tell(ledger, plan.situation, issues.history, issues.incidents):
            self._schedule(now, 0, partial(self._reconcile_branch, name))
        if not push.is_retried:
            self._wake(
                ledger.wake_at, f"#{number}", partial(self._reconcile_pull, as_of_today, None)
            )

    def _count_silences(self, plan: Plan, ledger: Ledger, number: int) -> None:
        found = self._found
        for assignment in plan.assignments:
            failure = assignment.failure
            key = (number, failure.test)
            if failure.cause in ledger.account(assignment.owner or "").github.topics:
                found.silences.pop((*key, failure.cause), None)
            elif assignment.excuse:
                found.silences[(*key, failure.cause)] = assignment.excuse
            if failure.uncovered:
                found.unowned.setdefault((*key, failure.path, failure.jobs), (number, failure))

    def _reconcile_branch(self, name: str, services: Services) -> None:
        past, config = self._past, self._config
        now = services.now
        issues = [pair for number, pair in past.own_issues.items() if number != _HEALTH]
        own = OwnIssues(_open_issues(issues), past.own_issues.get(_HEALTH))
        branch = find_branch(past, name, config.rules, own.history.branches)
        survey = survey_branch(services, config, Prompt(), branch, own, ())
        _stop_at_rate_limit(services)
        state = BranchState(
            branch=branch,
            history=survey.history,
            issues=issues,
            unfinished=survey.unfinished,
            rules=config.rules,
            now=now,
        )
        plan = plan_branch(state)
        shown = branch.name if branch.tags else branch.ref
        self._found.branches.add(shown)
        # A survey also reads earlier runs, which say nothing of what followed a ping.
        ended = [r for r in survey.newest if r.run and self._ends.get(r.run.id) == now]
        self._results[shown].append(ended)
        for planned in plan.issues if config.rules.incidents else ():
            issue = planned.issue or self._new_issue(len(past.own_issues) + 1)
            newest = max(planned.results, key=lambda result: result.ended_at, default=None)
            subject = Subject(
                repo=past.name,
                number=issue.number,
                commit=newest.commit if newest else "",
                is_incident=True,
                closed=planned.incident.resolved,
            )
            situation = Situation(
                subject=subject,
                rules=config.rules,
                now=now,
                ledger=planned.ledger,
                bots=config.bots,
                problems=planned.problems,
            )
            ledger = self._send(decide(planned.results, situation), None, shown)
            if subject.closed:
                issue = replace(issue, state="closed", closed_at=self._clock())
            else:
                issue = replace(issue, state="open", closed_at=None)
            past.own_issues[issue.number] = issue, ledger
        health = Ledger(history=to_store(survey.history, branch.name, now), reading=READING)
        past.own_issues[_HEALTH] = self._new_issue(_HEALTH), health
        self._note_unheard(plan, branch.name, shown)
        for at in (plan.wake_at, *survey.wake_times):
            if at and at > now:
                self._wake(at, shown, partial(self._reconcile_branch, branch.name))

    def _new_issue(self, number: int) -> Issue:
        return Issue(number=number, user=User(login=self._config.login), created_at=self._clock())

    def _note_unheard(self, plan: BranchPlan, name: str, shown: str) -> None:
        """Notes the branch's breaks that no issue has pinged anyone for."""
        rules = self._config.rules
        present = {}
        issues = _open_issues(list(self._past.own_issues.values()))
        for problem in with_issues(plan.problems, issues):
            ledger = self._past.own_issues[problem.issue[0]][1] if problem.issue else Ledger()
            is_heard = any(account.topics for account in ledger.accounts.values())
            if problem.kind is IssueKind.TRUNK and problem.branch == name and not is_heard:
                names = owners(problem.failure, rules)
                if not rules.incidents:
                    reason = Reason.INCIDENTS_OFF
                elif silence := plan.silences.get(problem.key):
                    reason = silence.reason
                else:
                    reason = Reason.NOBODY if names else Reason.NO_OWNER
                present[problem.key] = Unheard(
                    branch=shown,
                    failure=problem.failure,
                    owners=names or [UNOWNED],
                    reason=reason,
                    since=max(problem.since, self._found.since),
                )
        ended = (each for key, each in self._unheard[name].items() if key not in present)
        self._found.unheard += (replace(each, until=self._past.now) for each in ended)
        self._unheard[name] = present

    def _send(self, plan: Plan, pull: int | None, branch: str) -> Ledger:
        """Counts the plan's pings, and returns the ledger as their arrival would leave it."""
        ledger = plan.ledger
        now = plan.situation.now
        about: dict[str, list[Failure]] = defaultdict(list)
        for notice, where in plan.pings:
            decision = notice.decisions[where]
            assert decision.ping
            ledger = ledger.with_ping(notice.owner, where, decision.ping)
            self._faults.update((fault.cause, now) for fault in notice.faults if where in CHATS)
            # Reminders are not counted: nobody answers in a replay, so every one would be due.
            if decision.reason is not Reason.ESCALATED:
                about[notice.owner] += decision.failures
        for owner, failures in about.items():
            ping = ReplayedPing(
                owner=owner,
                at=now,
                pull=pull,
                branch=branch,
                commit=plan.subject.commit,
                failures=tuple(dict.fromkeys(failures)),
                jobs=frozenset(result.job_id for result in plan.jobs.values()),
                is_after_merge=any(p.newest.merged for p in plan.situation.problems),
            )
            self._pings.append((ping, len(self._results[pull or branch])))
        return ledger


def _open_issues(issues: Sequence[tuple[Issue, Ledger]]) -> list[tuple[Issue, Ledger]]:
    return [(issue, ledger) for issue, ledger in issues if issue.state == "open"]


def _stop_at_rate_limit(services: Services) -> None:
    """Raises if the rate limit withheld a log, since the count would be false without it."""
    if retry_at := services.diagnostics.retry_at:
        raise ServiceError("A log was withheld.", retry_at=retry_at)


def _pushes(past: PastRepository, pull: Pull) -> Iterator[tuple[int, _Push]]:
    """Yields each attempt of a pull request's pushes, with the time at which it ended.

    It starts at the earliest of the last `MAX_PUSHES` red pushes, and yields nothing if none was
    red.
    """
    origin = pull.head.repo.full_name if pull.head.repo else None

    def is_its_own(run: Run) -> bool:
        # Branch names are reused, by forks and over time.
        if origin and run.head_repository and run.head_repository.full_name != origin:
            return False
        started = seconds(run.created_at)
        return seconds(pull.created_at) <= started <= (seconds(pull.closed_at) or started)

    earlier = filter(is_its_own, past.all_runs(branch=pull.head.ref, event="pull_request"))
    listed = {run.id: run for run in (*past.all_runs(head_sha=pull.head.sha), *earlier)}
    by_commit: dict[str, list[Run]] = defaultdict(list)
    for _, run in sorted(listed.items()):
        if is_ci(run) and not run.pending:
            by_commit[run.head_sha].append(run)
    pushes = list(by_commit.values())
    red = [index for index, runs in enumerate(pushes) if any(map(may_hold_failures, runs))]
    for runs in pushes[min(red[-MAX_PUSHES:], default=len(pushes)) :]:
        last = max(run.run_attempt for run in runs)
        maybe_red = [run.id for run in runs if may_hold_failures(run)]
        jobs = [job for of_run in each(past.all_jobs, maybe_red) for job in of_run]
        for attempt in sorted({*range(1, min(last, MAX_PUSHES)), last}):
            as_of_attempt = [
                replace(run, run_attempt=attempt, conclusion="failure")
                if run.run_attempt > attempt
                else run
                for run in runs
            ]
            ends = [seconds(job.completed_at) for job in jobs if job.run_attempt <= attempt]
            ends += [seconds(run.updated_at) for run in runs if run.id not in maybe_red]
            yield max(ends, default=0), _Push(as_of_attempt, attempt < last)
