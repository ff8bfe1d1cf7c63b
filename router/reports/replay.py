"""What would have been said on recent pull requests, push by push. It writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from router.model.errors import ServiceError
from router.model.failure import Failure, Problem
from router.model.github import Pull, Run
from router.model.ledger import Ledger
from router.plan.decide import decide
from router.plan.notices import Reason
from router.plan.situation import Situation
from router.reconcile.judge import judge
from router.reconcile.pull import changed_paths, subject_of
from router.reconcile.services import Services
from router.sources.actions.attempts import is_ci, may_hold_failures
from router.sources.actions.source import ActionsSource
from router.sources.config import Config
from router.sources.posts import numbers_below

# Each costs about as many requests as a reconcile.
MAX_PUSHES = 5


@dataclass
class Replay:
    pulls: int = 0
    red_pulls: int = 0
    # For each owner, the pull request of each ping.
    pings: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    # Failures that pinged nobody, by the reason.
    spared: Counter[Reason] = field(default_factory=Counter)
    # Those that no rule covers, whether or not a fallback team gets them.
    unowned: list[tuple[int, Failure]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    ledgers: dict[int, Ledger] = field(default_factory=dict)


def recent_pulls(services: Services, count: int) -> list[Pull]:
    return list(islice(services.repository.pulls(state="all"), count))


def replay_pulls(
    services: Services, config: Config, pulls: list[Pull], advance: Callable[[int], None]
) -> Replay:
    replay = Replay()
    # Oldest first, so that the bottom of a stack is the one that pings.
    for pull in reversed(pulls):
        try:
            _replay_pull(services, config, pull, replay)
        except ServiceError as error:
            if not error.transient:
                raise
            left = f"{error} This and the newer pull requests were not replayed."
            replay.problems.append(Problem(f"pull request {pull.number}", left))
            break
        replay.pulls += 1
        advance(1)
    replay.problems += dict.fromkeys(services.diagnostics.problems)
    return replay


def _replay_pull(services: Services, config: Config, pull: Pull, replay: Replay) -> None:
    # A pull request that is closed now was open when it ran.
    subject = replace(subject_of(services.repository.name, pull), closed=False)
    stack = [replay.ledgers[number] for number in numbers_below(pull) if number in replay.ledgers]
    situation = Situation(subject=subject, rules=config.rules, now=services.now, stack=stack)
    ledger = Ledger()
    unowned: dict[object, Failure] = {}
    spared: set[tuple[Reason, str | None, str]] = set()
    pushes = _red_pushes(services, pull)
    files = services.repository.changed_files(pull.number) if pushes else []
    for commit, runs in pushes:
        source = ActionsSource(services.logs, pull, commit, runs)
        results, _ = judge(services, config, pull, files, source, ledger)
        plan = decide(results, replace(situation, ledger=ledger, changed=changed_paths(files)))
        assignments, ledger = plan.assignments, plan.ledger
        for notice in plan.notices:
            pings = {where: d.ping for where, d in notice.decisions.items() if d.ping}
            for destination, ping in pings.items():
                ledger = ledger.with_ping(notice.owner, destination, ping)
            if pings:
                replay.pings[notice.owner].append(pull.number)
        spared.update((c.excuse, c.failure.test, c.failure.cause) for c in assignments if c.excuse)
        for failure in (
            assignment.failure for assignment in assignments if assignment.failure.uncovered
        ):
            unowned.setdefault((failure.test, failure.path, failure.jobs), failure)
    replay.ledgers[pull.number] = ledger
    replay.red_pulls += bool(pushes)
    replay.spared.update(reason for reason, _, _ in spared)
    replay.unowned += [(pull.number, failure) for failure in unowned.values()]


def _red_pushes(services: Services, pull: Pull) -> list[tuple[str, list[Run]]]:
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
    red = [push for push in pushes.items() if any(r.failed or r.run_attempt > 1 for r in push[1])]
    return red[-MAX_PUSHES:]
