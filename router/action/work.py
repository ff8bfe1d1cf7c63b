"""What the `find` step hands to the `notify` steps, and the concurrency group that each runs in."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from router.model.errors import RouterError
from router.model.github import Pull
from router.model.targets import DEFAULT_BRANCH, BranchTarget, PullTarget, Target
from router.services.github.repository import Repository
from router.sources.stacks import Stack

# All branches keep their history in one issue, so they share a group.
BRANCH_GROUP = "trunk"
# The most jobs that a matrix may have.
MAX_JOBS = 256


class Work(Struct, frozen=True):
    """One job of the matrix. Workflows read its fields, so none may be renamed."""

    # None for a branch.
    pr: int | None = None
    group: str = ""
    branch: str = DEFAULT_BRANCH
    after_green: bool = False
    # The runs that have news. A stale listing may lack them.
    run_ids: tuple[int, ...] = ()
    # The commits on which an outside check has ended.
    checked: tuple[str, ...] = ()
    # Catch-ups look into its unfinished runs, so only those in `run_ids` need their jobs listed.
    is_screened: bool = False
    # No other job can have been waiting in its group with work for another target.
    is_alone: bool = False
    # More work of the same group, which is done after this.
    more: tuple["Work", ...] = ()

    def target(self, repo: str) -> Target:
        return PullTarget(repo, self.pr) if self.pr else BranchTarget(repo, self.branch)


def branch_work(name: str = DEFAULT_BRANCH, *run_ids: int) -> Work:
    return Work(group=BRANCH_GROUP, branch=name, run_ids=run_ids, is_screened=True)


def group_of(repository: Repository, pull: Pull) -> str:
    """The concurrency group: the stack's, which shares its pings, or once merged the branches'."""
    return BRANCH_GROUP if pull.merged_at else Stack(repository, pull).name


def decode_work(target: str) -> list[Work]:
    try:
        first = msgspec.json.decode(target, type=Work)
    except msgspec.DecodeError as error:
        raise RouterError(f"The input `target` is not one of find's targets: {error}.") from None
    return [replace(first, more=()), *first.more]


def combined(work: Iterable[Work]) -> list[Work]:
    """One piece of work for each target, in the order in which they first come."""
    found: dict[int | str, Work] = {}
    for one in work:
        earlier = found.get(key := one.pr or one.branch, one)
        found[key] = replace(
            one,
            after_green=earlier.after_green and one.after_green,
            run_ids=tuple(sorted({*earlier.run_ids, *one.run_ids})),
            checked=tuple(sorted({*earlier.checked, *one.checked})),
            is_screened=earlier.is_screened and one.is_screened,
        )
    return list(found.values())


def as_matrix(work: Iterable[Work]) -> list[Work]:
    """One job for each group, since GitHub cancels all but one of a group's waiting jobs."""
    groups: dict[str, list[Work]] = {}
    for one in work:
        groups.setdefault(one.group, []).append(one)
    jobs = [replace(first, more=tuple(more)) for first, *more in groups.values()]
    return jobs[:MAX_JOBS]
