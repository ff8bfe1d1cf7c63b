"""Causes that a team has put off with `/router snooze`, on every pull request and issue."""

from collections.abc import Iterable

from router.model.stored import Stored

# A snooze outlives its end, so that the places that it held back agree on a single ping.
KEPT_SECONDS = 7 * 24 * 3600
MAX_SNOOZES = 300


class Snooze(Stored, frozen=True, kw_only=True):
    """One cause, held back from one owner."""

    owner: str
    # A generic line is the same in every job, so its cause is followed by the job's key.
    cause: str
    # Seconds since the epoch.
    at: int
    until: int
    who: str = ""
    note: str = ""
    # The comment that asked for it.
    url: str = ""
    # The owner has had the ping at its end, on some pull request or issue.
    pinged: bool = False

    @property
    def occasion(self) -> str:
        """The name under which the ledger records the ping at the snooze's end."""
        return f"snooze-{self.until}-{self.cause}"


def newest(snoozes: Iterable[Snooze]) -> dict[tuple[str, str], Snooze]:
    """The snooze that counts for each owner and cause: a later one replaces an earlier one."""
    ordered = sorted(snoozes, key=lambda snooze: (snooze.at, -snooze.until, snooze.pinged))
    return {(snooze.owner, snooze.cause): snooze for snooze in ordered}


def merged(old: Iterable[Snooze], new: Iterable[Snooze], now: int) -> tuple[Snooze, ...]:
    """Joins two lists of snoozes, in either order, and keeps the recent ones, newest first."""
    kept = (s for s in newest([*old, *new]).values() if now < s.until + KEPT_SECONDS)
    return tuple(sorted(kept, key=lambda s: (-s.at, s.owner, s.cause))[:MAX_SNOOZES])
