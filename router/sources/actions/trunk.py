"""A long-lived branch's commits, and the runs on them."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from router.model.github import Commit, Run
from router.services.github.repository import Repository
from router.services.parallel import Once, each, pool
from router.sources.actions.attempts import is_ci
from router.sources.actions.listings import latest_states, run_or_none, unfiltered_runs

# Asked for one by one, since the bot's own runs would crowd them out of a joint listing.
TRUNK_EVENTS = ("push", "schedule")
# The most runs that are fetched by id because a listing lacks them.
MAX_MISSING = 10


def is_trunk_run(run: Run, repo: str, default_branch: str) -> bool:
    """A fork's branch may be called main too."""
    origin = run.head_repository.full_name if run.head_repository else ""
    is_ours = origin.lower() in ("", repo.lower())
    return (
        is_ours and run.head_branch == default_branch and run.event in TRUNK_EVENTS and is_ci(run)
    )


class Trunk:
    """The newest hundred commits of a branch, and their runs."""

    def __init__(
        self,
        repository: Repository,
        branch: str,
        most_runs: int = 100,
        *,
        given: Sequence[Run] = (),
        known: Collection[int] = (),
    ) -> None:
        """A listing can be days stale, so the `given` runs and the `known` ones are added."""
        self._repository = repository
        self.branch = branch
        self._older: Once[list[Run]] = Once()

        def listing(event: str) -> list[Run]:
            return list(islice(repository.runs(branch=branch, event=event), most_runs))

        with pool() as threads:
            listings = threads.map(listing, TRUNK_EVENTS)
            # Newest first.
            self.commits: list[Commit] = repository.history(branch)
            pushes, scheduled = listings
        self.age = {commit.sha: index for index, commit in enumerate(self.commits)}

        listed = {run.id: run for run in (*pushes, *scheduled)}
        oldest = min((run.id for run in pushes), default=0)
        missing = sorted(run for run in known if run not in listed and run > oldest)[-MAX_MISSING:]
        lags = self.commits and not any(run.head_sha == self.commits[0].sha for run in pushes)
        if missing or lags or any(run.id not in listed for run in given):
            listed |= {run.id: run for run in unfiltered_runs(repository)}
            fetched = each(lambda run: run_or_none(repository, run), set(missing) - listed.keys())
            listed |= {run.id: run for run in fetched if run}
        # Newest commit first, whenever its run started or ended.
        self.runs: list[Run] = sorted(
            (run for run in self._ours([*listed.values(), *given]) if run.head_sha in self.age),
            key=lambda run: (self.age[run.head_sha], -run.id),
        )
        # The listing holds all runs of the commits that are younger than this.
        self._covered = max(
            (self.age.get(run.head_sha, len(self.age)) for run in pushes), default=0
        )
        if 0 < len(pushes) < most_runs and branch == repository.default_branch:
            self._covered = len(self.age)

    def runs_on(self, sha: str) -> list[Run]:
        if self.age.get(sha, self._covered) < self._covered:
            return [run for run in self.runs if run.head_sha == sha]
        listed = self._repository.runs(head_sha=sha, event="push")
        known = [run for run in self.runs if run.head_sha == sha]
        return self._older.get(sha, lambda: list(filter(is_ci, listed))) or known

    def queue_runs_on(self, sha: str) -> list[Run]:
        """A merge queue tests the very commit that then lands."""
        listed = islice(self._repository.runs(event="merge_group"), 100)
        runs = self._older.get(None, lambda: list(filter(is_ci, listed)))
        return [run for run in runs if run.head_sha == sha]

    def _ours(self, runs: Iterable[Run]) -> list[Run]:
        ours = (run for run in runs if is_trunk_run(run, self._repository.name, self.branch))
        return latest_states(ours)
