"""Reads the commits between a break's last green run and its first red one."""

from collections.abc import Sequence

from msgspec import Struct

from router.model.github import ChangedFile, Commit
from router.model.incident import Incident
from router.services.github.repository import MAX_COMMIT_FILES, Repository
from router.services.parallel import Once, each
from router.triage.branches import WatchedBranch
from router.triage.suspects import RangeCommit

# Each costs a request. In a wider range the others are ranked by their titles, and none is accused.
MAX_READ = 30


class CommitRange(Struct, frozen=True):
    # Both newest first.
    commits: Sequence[Commit] = ()
    changes: Sequence[RangeCommit] = ()


class Ranges:
    """Reads ranges of commits, and fetches the files of each commit only once."""

    def __init__(self, repository: Repository, branch: WatchedBranch) -> None:
        self._repository, self._branch = repository, branch
        self._files: Once[tuple[ChangedFile, ...] | None] = Once()

    def of(self, incident: Incident, *, is_merge: bool) -> CommitRange:
        """The commits that may have begun the break: only the first red one with `is_merge`."""
        commits = self._commits(incident, is_merge=is_merge)
        shas = [commit.sha for commit in commits[:MAX_READ]] if len(commits) > 1 else []
        files = dict(zip(shas, each(self._files_of, shas), strict=True))

        def change(commit: Commit) -> RangeCommit:
            found = files.get(commit.sha)
            return RangeCommit(
                commit.sha, commit.title, found, len(found or ()) >= MAX_COMMIT_FILES
            )

        return CommitRange(commits, list(map(change, commits)))

    def _commits(self, incident: Incident, *, is_merge: bool) -> Sequence[Commit]:
        age, red, green = self._branch.age, incident.first_red, incident.last_green
        if is_merge:
            return [commit for commit in self._branch.commits if commit.sha == red]
        if green is None or green == red:
            return ()
        if red in age and green in age:
            return self._branch.commits[age[red] : age[green]]
        return self._repository.comparison(green, red).commits[::-1]

    def _files_of(self, sha: str) -> tuple[ChangedFile, ...] | None:
        return self._files.get(sha, lambda: self._repository.commit_files(sha))
