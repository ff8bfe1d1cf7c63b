"""A repository as it was at an earlier moment, had the bot been switched on."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO, TypeVar

from msgspec.structs import replace

from router.model.errors import GoneError, NotFoundError, UnprocessableError
from router.model.github import ChangedFile, CheckRun, Comment, Commit, Issue, Job, Run, seconds
from router.model.ledger import Ledger
from router.model.marker import write_marker
from router.reconcile.runtime import Runtime
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import RECENT_RUNS, Repository
from router.services.parallel import Once

T = TypeVar("T")


class ExpiredLogError(Exception):
    """A log that could be read at the time is gone, so what was decided then is unknown."""


class PastRepository(Repository):
    """Hides what happened after `now`, and asks GitHub for each listing only once."""

    def __init__(self, present: Repository, since: int) -> None:
        super().__init__(present.name, present.client)
        self.learn(present.about)
        self._present = present
        self._since = since
        self.now = since
        self._answers: Once[Any] = Once()
        # For each run, the time from which `jobs` shows its jobs.
        self._ends: dict[int, int] = {}
        # What the bot would have written, by the number of the issue or the pull request.
        self.own_issues: dict[int, tuple[Issue, Ledger]] = {}
        self.summaries: dict[int, Comment] = {}

    def _once(self, read: Callable[..., T], *arguments: Hashable) -> T:
        answer: T = self._answers.get((read, arguments), lambda: read(*arguments))
        return answer

    def _recent(self, newest_first: Iterable[T], time_of: Callable[[T], int]) -> list[T]:
        """The items since the replay's start, and one page of those before it."""
        found = []
        rest = iter(newest_first)
        for item in rest:
            found.append(item)
            if time_of(item) < self._since:
                break
        return [*found, *islice(rest, PAGE_SIZE - 1)]

    def _listed_runs(self, workflow: str, *filters: tuple[str, str]) -> list[Run]:
        listed = self._present.runs(workflow, **dict(filters))
        runs = self._recent(listed, lambda run: seconds(run.created_at))
        self._ends.update((run.id, seconds(run.updated_at)) for run in runs)
        return runs

    def all_runs(self, workflow: str = "", **filters: str) -> list[Run]:
        """The runs as they are today, including those that begin after `now`."""
        return self._once(self._listed_runs, workflow, *sorted(filters.items()))

    def runs(self, workflow_file: str = "", **filters: str) -> Iterator[Run]:
        # A listing without a filter only makes up for stale ones, and the past is not stale.
        for run in self.all_runs(workflow_file, **filters) if workflow_file or filters else ():
            if seconds(run.created_at) <= self.now:
                yield run if seconds(run.updated_at) <= self.now else replace(run, conclusion=None)

    def runs_of(self, workflow: int) -> list[Run]:
        return list(islice(self.runs(str(workflow)), RECENT_RUNS))

    def all_jobs(self, run_id: int) -> list[Job]:
        """The jobs of all a run's attempts. After this call, `jobs` no longer hides them."""
        self._ends[run_id] = 0
        return self._once(self._present.jobs, run_id)

    def jobs(self, run_id: int) -> list[Job]:
        return self.all_jobs(run_id) if self._ends.get(run_id, 0) <= self.now else []

    def read_log(self, job_id: int, read: Callable[[BinaryIO], T]) -> T:
        try:
            return self._present.read_log(job_id, read)
        except GoneError:
            raise ExpiredLogError from None

    def _listed_commits(self, ref: str) -> list[Commit]:
        try:
            listed = self.client.pages(Commit, f"{self._root}/commits", sha=ref)
            return self._recent(listed, lambda commit: commit.at)
        except (NotFoundError, UnprocessableError):
            return []

    def history(self, ref: str) -> list[Commit]:
        return [c for c in self._once(self._listed_commits, ref) if c.at <= self.now][:PAGE_SIZE]

    def merge_base(self, base: str, head: str) -> str | None:
        # By now the branch may hold `head`, which would be its own merge base.
        tip = next((commit.sha for commit in self.history(base)), base)
        return self._once(self._present.merge_base, tip, head)

    def check_runs(self, sha: str, **filters: str) -> list[CheckRun]:
        """Always empty: the outside checks of each commit would cost requests of their own."""
        return []

    def statuses(self, sha: str) -> list[CheckRun]:
        return []

    def tags(self, prefix: str) -> list[str]:
        return self._once(self._present.tags, prefix)

    def changed_files(self, number: int) -> list[ChangedFile]:
        return self._once(self._present.changed_files, number)

    def team_members(self, handle: str) -> list[str]:
        return self._once(self._present.team_members, handle)

    def issues(self, **filters: str) -> Iterator[Issue]:
        if "creator" in filters:
            own = (pair for pair in self.own_issues.values() if pair[0].state == filters["state"])
            return (replace(issue, body=write_marker(ledger)) for issue, ledger in own)
        listed = self._answers.get(str(filters), lambda: list(self._present.issues(**filters)))
        return (issue for issue in listed if seconds(issue.created_at) <= self.now)

    def comments_since(self, moment: datetime) -> Iterator[Comment]:
        changed = (c for c in self.summaries.values() if seconds(c.updated_at) >= seconds(moment))
        return iter(sorted(changed, key=lambda comment: -seconds(comment.updated_at)))


@dataclass(kw_only=True)
class PastRuntime(Runtime):
    """A runtime whose repository is always the `PastRepository`."""

    past: PastRepository

    def repository(self, name: str) -> Repository:
        return self.past
