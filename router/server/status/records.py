"""An open failure as it is stored and shown.

The format is permanent: add fields with defaults, and rename or remove none.
"""

from enum import StrEnum
from functools import lru_cache
from hashlib import sha256

from msgspec import Struct

from router.model.inert import plain, shorten

UNOWNED = "(unowned)"
AUTHOR = "(author)"
# Names are part of primary keys, and PostgreSQL refuses an index entry of over 2,704 bytes.
MAX_NAME = 200
MAX_TEXT = 4000


class State(StrEnum):
    WAITING = "waiting"
    ACKNOWLEDGED = "acknowledged"
    MUTED = "muted"
    # Pinged, but no answer is due: an infrastructure fault, or a failure that proved flaky.
    INFORMED = "informed"
    NOT_PINGED = "not_pinged"


class StoredRow(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


class Link(StoredRow, frozen=True):
    text: str
    url: str = ""


class Delivery(StoredRow, frozen=True):
    """What one owner has heard of one failure at one destination."""

    destination: str
    told: bool = False
    # Why the latest reconcile sent a ping, or sent none. Empty where one ping was enough.
    reason: str = ""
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
    place: str = ""
    error: str = ""
    cause: str = ""
    operators: tuple[str, ...] = ()
    target: str = ""
    # Whose code fails. A shared fault's fallback team has a standing, but is not among these.
    backends: tuple[str, ...] = ()
    jobs: tuple[Link, ...] = ()
    verdict: str = ""
    evidence: Link | None = None
    rule: str = ""
    rerun: str = ""
    standings: tuple[OwnerStatus, ...] = ()


# Thousands of failures repeat the same message, rule and job names.
@lru_cache(maxsize=1024)
def clean(text: str | None, limit: int = MAX_TEXT) -> str:
    """Text that both databases can hold, with no credential in it."""
    return shorten(plain(text or ""), limit)


def identity(*parts: object) -> str:
    return sha256("\n".join(map(str, parts)).encode(errors="backslashreplace")).hexdigest()[:20]
