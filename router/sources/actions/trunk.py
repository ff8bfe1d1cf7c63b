"""Lists the runs of a long-lived branch."""

from collections.abc import Collection, Sequence
from itertools import islice

from router.model.github import Run
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository
from router.services.parallel import Once, each
from router.sources.actions.attempts import is_ci, may_hold_failures
from router.sources.actions.listings import latest_states, run_or_none, unfiltered_runs
from router.triage.branches import WatchedBranch

# On the default branch these are listed one by one, as the bot's own runs crowd a joint listing.
TRUNK_EVENTS = ("push", "schedule")
# The most runs that are fetched by id because a listing lacks them.
MAX_MISSING = 10


def is_branch_run(run: Run, repo: str) -> bool:
    """Whether it tests a branch or a tag of the repository, and no pull request."""
    # A fork's branch may be called main too.
    origin = run.head_repository.full_name if run.head_repository else ""
    is_pulls = run.event.startswith("pull_request") or run.event in ("merge_group", "issue_comment")
    return origin.lower() in ("", repo.lower()) and not is_pulls and is_ci(run)


class Trunk:
    """A branch's recent runs."""

    def __init__(
        self,
        repository: Repository,
        branch: WatchedBranch,
        most_runs: int = PAGE_SIZE,
        *,
        events: Collection[str] | None = None,
        given: Sequence[Run] = (),
        known: Collection[int] = (),
    ) -> None:
        """Lists the runs of pushes and schedules. With `events`, also those of other triggers.

        A listing can be days stale, so the `given` runs and the `known` ids are added.
        """
        self._repository, self._branch = repository, branch
        self._older: Once[list[Run]] = Once()
        listed = {run.id: run for run in self._listed(most_runs, events)}
        pushes = [r for r in listed.values() if r.event == "push" and r.head_branch == branch.ref]
        missing = sorted(run for run in known if run not in listed)[-MAX_MISSING:]
        lags = branch.commits and not any(r.head_sha == branch.commits[0].sha for r in pushes)
        if missing or lags or any(run.id not in listed for run in given):
            listed |= {run.id: run for run in unfiltered_runs(repository)}
            fetched = each(lambda run: run_or_none(repository, run), set(missing) - listed.keys())
            listed |= {run.id: run for run in fetched if run}
        refs, runs = branch.tags or [branch.ref], (*listed.values(), *given)
        ours = (r for r in runs if r.head_branch in refs and is_branch_run(r, repository.name))
        # Newest first. A re-run keeps its id, and so its place.
        self.runs: list[Run] = latest_states(ours)[::-1]
        # The listing holds all runs of the commits that are younger than this.
        age = branch.age
        self._covered = max((age.get(run.head_sha, len(age)) for run in pushes), default=0)
        if 0 < len(pushes) < most_runs and branch.ref == repository.default_branch:
            self._covered = len(age)

    def _listed(self, most: int, events: Collection[str] | None) -> list[Run]:
        repository, ref = self._repository, self._branch.ref
        if ref != repository.default_branch:
            runs = list(islice(repository.runs(branch=ref), most))
            # The earlier tags of a pattern can be listed only by workflow.
            red = {r.workflow_id for r in runs if self._branch.tags and may_hold_failures(r)}
            return [*runs, *(run for listed in each(repository.runs_of, red) for run in listed)]
        runs = [] if events is None else list(islice(repository.runs(branch=ref), PAGE_SIZE))
        if events is not None and len(runs) < PAGE_SIZE:
            return runs
        listings = each(
            lambda event: list(islice(repository.runs(branch=ref, event=event), most)),
            {*TRUNK_EVENTS, *(events or ())},
        )
        return [*runs, *(run for listed in listings for run in listed)]

    def runs_on(self, sha: str) -> list[Run]:
        known = [run for run in self.runs if run.head_sha == sha]
        if self._branch.age.get(sha, self._covered) < self._covered:
            return known
        listed = self._repository.runs(head_sha=sha, event="push")
        return self._older.get(sha, lambda: list(filter(is_ci, listed))) or known

    def queue_runs_on(self, sha: str) -> list[Run]:
        """The merge queue's runs of a commit. The queue tests the very commit that then lands."""
        listed = islice(self._repository.runs(event="merge_group"), PAGE_SIZE)
        runs = self._older.get(None, lambda: list(filter(is_ci, listed)))
        return [run for run in runs if run.head_sha == sha]
