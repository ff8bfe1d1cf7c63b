"""What the `find` step hands to the `notify` steps, and the concurrency group that each runs in."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from router.model.errors import RouterError

TRUNK_GROUP = "trunk"
# The most jobs that a matrix may have.
MAX_JOBS = 256


class Work(Struct, frozen=True):
    """One job of the matrix. Workflows read its fields, so none may be renamed."""

    # None for trunk.
    pr: int | None = None
    # A stack shares its pings, so its pull requests share a group.
    group: str = ""
    after_green: bool = False
    # The runs that have news. A stale listing may lack them.
    run_ids: tuple[int, ...] = ()
    # More work of the same group, which is done after this.
    more: tuple["Work", ...] = ()


def decode_work(target: str) -> Work:
    try:
        return msgspec.json.decode(target, type=Work)
    except msgspec.DecodeError as error:
        raise RouterError(f"The input `target` is not one of find's targets: {error}.") from None


def as_matrix(work: Iterable[Work]) -> list[Work]:
    """One job for each group, since GitHub cancels all but one of a group's waiting jobs."""
    groups: dict[str, list[Work]] = {}
    for one in work:
        groups.setdefault(one.group, []).append(one)
    return [replace(first, more=tuple(more)) for first, *more in groups.values()][:MAX_JOBS]
