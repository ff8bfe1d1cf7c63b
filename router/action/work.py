"""What the `find` step hands to the `notify` steps, and the concurrency group that each runs in."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from router.model.errors import RouterError
from router.model.github import Pull
from router.services.github.repository import Repository
from router.sources.stacks import GHSTACK_BRANCH

TRUNK_GROUP = "trunk"
# The most jobs that a matrix may have.
MAX_JOBS = 256


class Work(Struct, frozen=True):
    """One job of the matrix. Workflows read its fields, so none may be renamed."""

    # None for trunk.
    pr: int | None = None
    group: str = ""
    after_green: bool = False
    # Runs that are known to exist, which a stale listing may lack.
    run_ids: tuple[int, ...] = ()
    # More work of the same group, which is done after this.
    more: tuple["Work", ...] = ()


def decode_work(target: str) -> Work:
    try:
        return msgspec.json.decode(target, type=Work)
    except msgspec.DecodeError as error:
        raise RouterError(f"The input `target` is not one of find's targets: {error}.") from None


def group_of(repository: Repository, pull: Pull) -> str:
    """The head repository and branch. A stack shares its pings, so it has its lowest one's."""
    origin = pull.head.repo.full_name if pull.head.repo else ""
    if GHSTACK_BRANCH.fullmatch(pull.head.ref):
        # ghstack reorders its stacks at will, so all of one author's go together.
        return f"{origin}:{pull.head.ref.rsplit('/', 2)[0]}"
    return f"{origin}:{pull.head.ref}"


def as_matrix(work: Iterable[Work]) -> list[Work]:
    """One job for each group, since GitHub cancels all but one of a group's waiting jobs."""
    groups: dict[str, list[Work]] = {}
    for one in work:
        groups.setdefault(one.group, []).append(one)
    return [replace(first, more=tuple(more)) for first, *more in groups.values()][:MAX_JOBS]
