"""Open failures and standing problems as they are stored and shown.

The format is permanent: add fields with defaults, and rename or remove none.
"""

from functools import lru_cache
from hashlib import sha256

from msgspec import Struct

from router.model.inert import plain, shorten
from router.plan.status import State

UNOWNED = "(unowned)"
AUTHOR = "(author)"
# Names are part of primary keys, and PostgreSQL refuses an index entry of over 2,704 bytes.
MAX_NAME = 200
MAX_TEXT = 4000


class StoredRow(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


class Link(StoredRow, frozen=True):
    text: str
    url: str = ""


class Delivery(StoredRow, frozen=True):
    """What one owner has heard of one failure at one destination."""

    destination: str
    told: bool = False
    # Why they have not heard: in words, by its name in the manual, and where that shows.
    reason: str = ""
    reason_name: str = ""
    reason_url: str = ""
    # What the destination answered to a ping that did not arrive, and how to mend that.
    error: str = ""
    # These three cover all of the owner's pings on the pull request or incident.
    pings: int = 0
    first_at: int = 0
    last_at: int = 0


class OwnerStatus(StoredRow, frozen=True):
    """Where one owner stands on one failure."""

    owner: str
    state: str = State.NOT_PINGED
    # Why this failure earns no ping; empty where it is theirs to fix.
    spared: str = ""
    spared_name: str = ""
    spared_url: str = ""
    cc: tuple[str, ...] = ()
    deliveries: tuple[Delivery, ...] = ()
    incident: Link | None = None
    ack_by: str = ""
    ack_at: int = 0
    ack_note: str = ""


class OpenFailure(StoredRow, frozen=True):
    name: str
    subject: Link
    kind: str = ""
    title: str = ""
    commit: str = ""
    commit_url: str = ""
    place: str = ""
    raised_at: Link | None = None
    error: str = ""
    cause: str = ""
    operators: tuple[str, ...] = ()
    target: str = ""
    # Whose code fails: teams, or all the handles of a CODEOWNERS line as one. A fallback team has
    # a standing, but is not among these.
    backends: tuple[str, ...] = ()
    jobs: tuple[Link, ...] = ()
    more_jobs: int = 0
    verdict: str = ""
    evidence: Link | None = None
    rule: str = ""
    # No rule covers it, so it is the fallback team's or nobody's.
    uncovered: bool = False
    rerun: str = ""
    standings: tuple[OwnerStatus, ...] = ()
    # How many more failures it stands for, where there are too many to keep.
    omitted: int = 0


class RecurringFailure(StoredRow, frozen=True):
    """A standing problem: a test or job that is flaky, or fails whatever a pull request changes."""

    kind: str
    # It links to the newest run that showed it.
    name: Link
    error: str = ""
    times: int = 0
    since: int = 0
    last: int = 0
    issue: Link | None = None
    # An owner has no state until the problem has an issue or is red on trunk.
    standings: tuple[OwnerStatus, ...] = ()


# Thousands of failures repeat the same message, rule and job names.
@lru_cache(maxsize=1024)
def clean(text: str | None, limit: int = MAX_TEXT) -> str:
    """Text that both databases can hold, with no credential in it."""
    return shorten(plain(text or ""), limit)


def exactly(name: str) -> str:
    """Sets a name apart in a column that is searched. No cleaned text holds a line break."""
    return f"\n{name}\n"


def identity(*parts: object) -> str:
    return sha256("\n".join(map(str, parts)).encode(errors="backslashreplace")).hexdigest()[:20]
