"""A long-lived branch's commits, and the runs on them."""

from collections.abc import Sequence
from itertools import islice

from router.model.github import Commit, Run
from router.services.github.repository import Repository
from router.services.parallel import Once, pool
from router.sources.actions.attempts import is_ci

# Asked for one by one, since the bot's own runs would crowd them out of a joint listing.
TRUNK_EVENTS = ("push", "schedule")


def is_trunk_run(run: Run, repo: str, default_branch: str) -> bool:
    """A fork's branch may be called main too."""
    origin = run.head_repository.full_name if run.head_repository else ""
    is_ours = origin.lower() in ("", repo.lower())
    return (
        is_ours and run.head_branch == default_branch and run.event in TRUNK_EVENTS and is_ci(run)
    )


class Trunk:
    def __init__(self, repository: Repository, branch: str, most_runs: int = 100) -> None:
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
        # Newest commit first, whenever its run started or ended.
        self.runs: list[Run] = sorted(
            (run for run in self._ours([*pushes, *scheduled]) if run.head_sha in self.age),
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
        return self._older.get(sha, lambda: list(filter(is_ci, listed)))

    def _ours(self, runs: Sequence[Run]) -> list[Run]:
        ours = (run for run in runs if is_trunk_run(run, self._repository.name, self.branch))
        return list({run.id: run for run in ours}.values())
