"""The one function behind the command line, the Action and the server."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from msgspec.structs import replace

from router.model.errors import ForbiddenError, NotFoundError, RouterError
from router.model.failure import Problem
from router.model.github import Run
from router.model.ledger import Click
from router.model.targets import BranchTarget, PullTarget, Target
from router.reconcile.branch import reconcile_branch
from router.reconcile.handover import hand_over
from router.reconcile.outcome import Outcome, Prompt, joined
from router.reconcile.pull import reconcile_pull
from router.reconcile.runtime import Runtime
from router.reconcile.services import Services
from router.sources.local import LocalFiles
from router.sources.runs import ALL_FRESH, Freshness

__all__ = [
    "BranchTarget",
    "Freshness",
    "LocalFiles",
    "Outcome",
    "PullTarget",
    "Runtime",
    "Target",
    "reconcile",
    "reconcile_and_follow_up",
]


def reconcile(
    runtime: Runtime,
    target: Target,
    *,
    clicks: Sequence[Click] = (),
    local: LocalFiles | None = None,
    commit: str = "",
    after_green: bool = False,
    runs: Sequence[Run] = (),
    in_full: bool = False,
    freshness: Freshness = ALL_FRESH,
) -> Outcome:
    """Read the present state, work out what should have been said, and say what is missing.

    Calling it again does no harm, but two calls for one pull request must not overlap.
    `Prompt` explains the other arguments.
    """
    services = Services(runtime, target.repo)
    prompt = Prompt(
        clicks=clicks,
        local=local,
        commit=commit,
        runs=runs,
        after_green=after_green,
        in_full=in_full,
        freshness=freshness,
    )
    if isinstance(target, BranchTarget):
        config = services.load_config()
        handed = hand_over(services, config, target.name, commit, local) if local else ()
        # All branches keep their history in one issue.
        with runtime.lock(f"{target.repo.lower()} branches"):
            return reconcile_branch(services, config, target.name, prompt, handed)
    outcome = reconcile_pull(services, target.number, prompt)
    reruns = (rerun for each in outcome.reports if each.reruns for rerun in each.ledger.reruns)
    if any(rerun.state == "refused" and rerun.asked_at == services.now for rerun in reruns):
        # The pings that waited for a re-run are due now that GitHub has refused it.
        again = reconcile_pull(
            Services(runtime, target.repo), target.number, replace(prompt, local=None)
        )
        return replace(again, problems=joined([outcome, again]).problems)
    return outcome


def reconcile_and_follow_up(
    runtime: Runtime,
    target: Target,
    *,
    local: LocalFiles | None = None,
    commit: str = "",
    run: Run | None = None,
) -> Outcome:
    """Reconciles the target, and then the targets that this calls for.

    It serves the command line, which has no queue or schedule to take those on.
    """

    def lock(target: Target) -> AbstractContextManager[None]:
        is_pull = isinstance(target, PullTarget)
        return runtime.lock(f"{target.repo.lower()} {target}") if is_pull else nullcontext()

    outcomes = []
    if isinstance(target, BranchTarget) and commit and runtime.send:
        # The pull request may have been merged red before anything looked at it.
        outcomes = _merged_pulls(runtime, target.repo, commit, lock)
    with lock(target):
        runs, after_green = [run] if run else [], bool(run and run.passed)
        first = reconcile(
            runtime,
            target,
            local=local,
            commit=commit,
            runs=runs,
            after_green=after_green,
            in_full=True,
            freshness=replace(ALL_FRESH, checked=[commit.lower()] if commit else ()),
        )
    outcomes, times = [first, *outcomes], Counter([target])
    waiting = deque(first.follow_ups if runtime.send else ())
    while waiting:
        times[following := waiting.popleft()] += 1
        try:
            if times[following] <= 2:
                with lock(following):
                    outcomes.append(reconcile(runtime, following))
                waiting += outcomes[-1].follow_ups
        except RouterError as error:
            outcomes.append(Outcome(problems=(Problem(str(following), str(error)),)))
    everything = joined(outcomes)
    return replace(first, problems=everything.problems, warnings=everything.warnings)


def _merged_pulls(
    runtime: Runtime, repo: str, commit: str, lock: Callable[[Target], AbstractContextManager[None]]
) -> list[Outcome]:
    """Reconciles the pull requests that were merged as this commit."""
    outcomes = []
    # A token for another CI system's files may not read Actions, or pull requests.
    with suppress(ForbiddenError, NotFoundError):
        for pull in runtime.repository(repo).pulls_of_commit(commit):
            if pull.merged_at and (pull.merge_commit_sha or "").startswith(commit):
                with lock(target := PullTarget(repo, pull.number)):
                    outcomes.append(reconcile(runtime, target))
    return outcomes
