"""The commits of the branch that a pull request goes into, as that pull request sees them."""

import re
from collections.abc import Sequence

from msgspec import Struct

from router.model.github import Commit, Pull
from router.services.github.repository import Repository
from router.services.parallel import pool
from router.triage.branches import WatchedBranch

# How many commits before the merge base can stand in for it.
STAND_INS = 15


class Ancestry(Struct, frozen=True):
    branch: WatchedBranch
    # The merge base, then its ancestors.
    earlier: Sequence[Commit]
    newer: Sequence[Commit]
    # The commits that hold the pull request's own change, and so prove nothing about it.
    own: frozenset[str]

    def where(self, commit: str) -> str:
        """The end of a sentence such as "the job passed …"."""
        if self.earlier and commit == self.earlier[0].sha:
            return "on the merge base"
        if any(commit == newer.sha for newer in self.newer):
            return f"on newer trunk ({commit[:7]})"
        return f"on trunk before the merge base ({commit[:7]})"


def ancestry_of(repository: Repository, pull: Pull, head: str, ref: str) -> Ancestry:
    """Reads the commits of `ref`, the branch that the pull request or its stack goes into."""
    is_stacked = ref != pull.base.ref
    # A merged head is on its branch, where it would be its own merge base.
    against = pull.base.sha if pull.state == "closed" and not is_stacked else ref
    with pool() as threads:
        asked = threads.submit(repository.merge_base, against or ref, head)
        branch = WatchedBranch(ref, ref, repository.history(ref))
    base, commits = asked.result(), branch.commits
    age = branch.age.get(base or "", len(commits))
    newer, earlier = commits[:age], commits[age:]
    if base and (not earlier or (len(earlier) <= STAND_INS and len(commits) >= 100)):
        earlier = repository.history(base) or [Commit(sha=base)]
    return Ancestry(branch, earlier, newer, own_commits([*newer, *earlier], pull.number) | {head})


def own_commits(newest_first: Sequence[Commit], number: int) -> frozenset[str]:
    """The commits that hold a pull request's change: from each merge of it up to its revert."""
    names_it = re.compile(
        rf"\A[^\n]*\(#{number}\)|\AMerge pull request #{number}\b"
        rf"|^(?:Pull Request resolved: \S*/pull/|Reverts \S*#){number}\b",
        re.MULTILINE,
    )
    own: set[str] = set()
    merged, seen_any = False, False
    for index, commit in reversed(list(enumerate(newest_first))):
        if names_it.search(commit.commit.message):
            merged = not commit.commit.message.startswith(("Revert", "Back out"))
            if not merged and not seen_any:
                # The merge is older than all of these.
                own.update(older.sha for older in newest_first[index + 1 :])
            seen_any = True
        if merged:
            own.add(commit.sha)
    return frozenset(own)
