"""What would have been said on recent pull requests, push by push. It writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from router.model.accounts import CHATS
from router.model.errors import ServiceError
from router.model.failure import Failure, Problem
from router.model.github import Issue, Pull, Run, seconds
from router.model.history import DAY, History
from router.model.ledger import Ledger
from router.plan.branch import BranchState, plan_branch
from router.plan.decide import Plan, decide
from router.plan.reasons import Reason
from router.plan.situation import Situation
from router.reconcile.judge import Judge
from router.reconcile.pull import subject_of, with_judgement
from router.reconcile.services import Services
from router.sources.config import Config
from router.sources.runs import ActionsSource, is_ci, may_hold_failures
from router.sources.stacks import Stack
from router.triage.branches import WatchedBranch
from router.triage.flakes import with_flakes
from router.triage.sightings import with_pulls

# Each costs about as many requests as a reconcile.
MAX_PUSHES = 5


class Moment(Struct, frozen=True):
    """One push of a pull request, when its runs had ended for the nth time."""

    pull: Pull
    runs: list[Run]
    # Whether any of the runs was attempted again after it.
    is_retried: bool

    @property
    def order(self) -> tuple[int, int]:
        return self.runs[0].id, max(run.run_attempt for run in self.runs)


@dataclass
class Replay:
    """The count so far."""

    pulls: int = 0
    red_pulls: int = 0
    # For each owner, the pull request that led to each ping.
    pings: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    # Each failure that pinged nobody: its pull request, test and cause, and the last reason.
    silences: dict[tuple[int, str | None, str], Reason] = field(default_factory=dict)
    # Those that no rule covers, whether or not a fallback team gets them.
    uncovered: dict[object, tuple[int, Failure]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    @property
    def spared(self) -> Counter[Reason]:
        return Counter(self.silences.values())

    @property
    def unowned(self) -> list[tuple[int, Failure]]:
        return list(self.uncovered.values())


def recent_pulls(services: Services, count: int) -> list[Pull]:
    return list(islice(services.repository.pulls(state="all"), count))


def replay_pulls(
    services: Services, config: Config, pulls: list[Pull], advance: Callable[[int], None]
) -> Replay:
    player = _Player(services, config, Replay(pulls=len(pulls)))
    try:
        moments = [moment for pull in pulls for moment in _moments(services, pull)]
        left = Counter(moment.pull.number for moment in moments)
        player.replay.red_pulls = len(left)
        advance(len(pulls) - len(left))
        # In the order of time, so that each moment has the history and the stack that it had then.
        for moment in sorted(moments, key=lambda moment: moment.order):
            player.play(moment)
            left[moment.pull.number] -= 1
            advance(not left[moment.pull.number])
    except ServiceError as error:
        if not error.transient:
            raise
        player.replay.problems.append(Problem("the replay", f"{error} The rest was not counted."))
    player.replay.problems += dict.fromkeys(services.diagnostics.problems)
    return player.replay


@dataclass
class _Player:
    """Keeps in memory what `notify` keeps on GitHub and in Slack."""

    services: Services
    config: Config
    replay: Replay
    ledgers: dict[int, Ledger] = field(default_factory=lambda: defaultdict(Ledger))
    stacks: dict[int, Stack] = field(default_factory=dict)
    history: History = field(default_factory=History)
    issues: dict[int, tuple[Issue, Ledger]] = field(default_factory=dict)
    # When the infra team heard of each fault.
    faults: dict[str, int] = field(default_factory=dict)

    def play(self, moment: Moment) -> None:
        services, pull, commit = self.services, moment.pull, moment.runs[0].head_sha
        repository, ledger = services.repository, self.ledgers[pull.number]
        services.now = now = max(seconds(run.created_at) for run in moment.runs)
        stack = self.stacks.setdefault(pull.number, Stack(repository, pull))
        self.history = with_pulls(self.history, [], now)
        past = self.history, max(run.id for run in moment.runs)
        judge = Judge(services, self.config, pull, stack, past)
        judged = judge.judge(
            ActionsSource(services.ci.actions, pull, stack, commit, moment.runs, is_past=True),
            ledger,
            commit,
        )
        situation = Situation(
            # A pull request that is closed now was open when it ran.
            subject=replace(subject_of(repository.name, pull), commit=commit, closed=False),
            # Where nobody ran a job again, there is no result that a ping could have waited for.
            rules=replace(self.config.rules, retry=self.config.rules.retry and moment.is_retried),
            now=now,
            ledger=replace(ledger, reruns=()),
            stack={number: self.ledgers[number] for number in stack.others},
            bots=self.config.bots,
            told_today={
                where: {cause: (0, at) for cause, at in self.faults.items() if at > now - DAY}
                for where in CHATS
            },
        )
        self._count(decide(judged.results, with_judgement(situation, judged, pull)), pull.number)
        ledger = self.ledgers[pull.number]
        if ledger.pull:
            history = judged.history if judged.history.sightings else self.history
            self.history = with_pulls(history, [(pull.number, ledger.pull, ledger.sightings)], now)
        if self.config.rules.incidents:
            self._file(pull.number, now)

    def _count(self, plan: Plan, number: int) -> None:
        ledger, replay = plan.ledger, self.replay
        for notice, destination in plan.pings:
            if ping := notice.ping(destination):
                ledger = ledger.with_ping(notice.owner, destination, ping)
            if destination in CHATS:
                self.faults.update((fault.cause, plan.situation.now) for fault in notice.faults)
        self.ledgers[number] = ledger
        for owner in dict.fromkeys(notice.owner for notice, _ in plan.pings):
            replay.pings[owner].append(number)
        for each in plan.assignments:
            failure, told = each.failure, ledger.account(each.owner or "").github.topics
            if each.excuse and failure.cause not in told:
                replay.silences[number, failure.test, failure.cause] = each.excuse
            elif failure.cause in told:
                replay.silences.pop((number, failure.test, failure.cause), None)
            if failure.uncovered:
                replay.uncovered.setdefault(
                    (number, failure.test, failure.path, failure.jobs), (number, failure)
                )

    def _file(self, number: int, now: int) -> None:
        """Counts the ping of each issue that a standing problem would have got."""
        rules = self.config.rules
        self.history = with_flakes(self.history, rules, now)
        issues = list(self.issues.values())
        state = BranchState(
            branch=WatchedBranch(), history=self.history, issues=issues, rules=rules, now=now
        )
        for each in plan_branch(state).issues:
            issue = each.issue or Issue(number=len(self.issues) + 1)
            before = self.issues.get(issue.number, (issue, Ledger()))[1].incident
            if each.incident.episode > (before.episode if before else 0):
                for owner in each.incident.owners:
                    self.replay.pings[owner].append(number)
            issue = replace(issue, state="closed" if each.incident.resolved else "open")
            self.issues[issue.number] = issue, each.ledger


def _moments(services: Services, pull: Pull) -> Iterator[Moment]:
    for runs in _red_pushes(services, pull):
        last = max(run.run_attempt for run in runs)
        for attempt in range(1, min(last, MAX_PUSHES) + 1):
            then = [
                replace(run, run_attempt=attempt, conclusion="failure")
                if run.run_attempt > attempt
                else run
                for run in runs
            ]
            yield Moment(pull, then, attempt < last)


def _red_pushes(services: Services, pull: Pull) -> list[list[Run]]:
    """Oldest first. A merged pull request's last push is green, so the earlier ones tell more."""
    origin = pull.head.repo.full_name if pull.head.repo else None

    def is_its_own(run: Run) -> bool:
        # Branch names are reused, by forks and over time.
        same_origin = (
            not (origin and run.head_repository) or run.head_repository.full_name == origin
        )
        started = run.created_at or pull.created_at
        if not (same_origin and started and pull.created_at):
            return same_origin
        return pull.created_at <= started <= (pull.closed_at or started)

    repository = services.repository
    earlier = islice(repository.runs(branch=pull.head.ref, event="pull_request"), 100)
    runs = [*repository.runs(head_sha=pull.head.sha), *filter(is_its_own, earlier)]
    pushes: dict[str, list[Run]] = defaultdict(list)
    for run in sorted({run.id: run for run in runs}.values(), key=lambda run: run.id):
        if is_ci(run) and may_hold_failures(run):
            pushes[run.head_sha].append(run)
    red = [push for push in pushes.values() if any(not r.pending for r in push)]
    return red[-MAX_PUSHES:]
