"""Open failures and standing problems as they are stored and shown.

The format is permanent: add fields with defaults, and rename none.
"""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256

import msgspec
from msgspec import Struct

from router.model.inert import plain, shorten
from router.plan.status import State

UNOWNED = "(unowned)"
AUTHOR = "(author)"
# What the page calls the default branch.
TRUNK = "trunk"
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
    # What ends that silence, as "until …".
    reason_until: str = ""
    # What the destination answered to a ping that did not arrive, and how to mend that.
    error: str = ""
    # The count and times of all the owner's pings on the pull request or issue.
    pings: int = 0
    first_at: int = 0
    last_at: int = 0


class Event(StoredRow, frozen=True):
    """A ping, or what a person has said."""

    # A `PingKind` or an `Act`.
    kind: str
    at: int
    # The destinations of a ping, or the new owner of a hand-over.
    to: tuple[str, ...] = ()
    # Who said it, or who answered the ping and after how many seconds.
    who: str = ""
    waited: int | None = None
    note: str = ""
    url: str = ""
    # The end of a snooze or a mute.
    until: int | None = None


class OwnerStatus(StoredRow, frozen=True):
    """Where one owner stands on one failure."""

    owner: str
    state: str = State.NOT_PINGED
    # Why this failure earns no ping; empty where it is theirs to fix.
    spared: str = ""
    spared_name: str = ""
    spared_url: str = ""
    spared_until: str = ""
    cc: tuple[str, ...] = ()
    deliveries: tuple[Delivery, ...] = ()
    incident: Link | None = None
    ack_by: str = ""
    # Oldest first.
    timeline: tuple[Event, ...] = ()
    # Only in the rows of earlier releases, which have no timeline.
    ack_at: int = 0
    ack_note: str = ""


class OpenFailure(StoredRow, frozen=True):
    """A failure on a pull request or a branch."""

    name: str
    subject: Link
    # Empty for a pull request and for trunk.
    branch: str = ""
    # The failure's `Kind` or, for a standing problem, its `IssueKind`.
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
    # Only for a standing problem: how often it has failed, first and last, and its open issue.
    times: int = 0
    since: int = 0
    last: int = 0
    issue: Link | None = None


def read_failure(detail: str) -> OpenFailure:
    """Decodes a stored failure or standing problem.

    Earlier releases stored a standing problem with a link to its newest run as its name.
    """
    fields = msgspec.json.decode(detail)
    if isinstance(run := fields["name"], dict):
        fields |= {"name": run["text"], "subject": run, "jobs": [run]}
    return msgspec.convert(fields, OpenFailure)


# Thousands of failures repeat the same message, rule and job names.
@lru_cache(maxsize=1024)
def clean(text: str | None, limit: int = MAX_TEXT) -> str:
    """Text that both databases can hold, with no credential in it."""
    return shorten(plain(text or ""), limit)


def clean_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (clean(name, MAX_NAME) for name in names))))


def clean_link(text: str, url: str | None) -> Link:
    return Link(text=clean(text), url=clean(url))


def issue_link(issue: tuple[int, str] | None) -> Link | None:
    return clean_link(f"#{issue[0]}", issue[1]) if issue else None


def exactly(name: str) -> str:
    """The name between line breaks, so that a search for it matches no part of a longer one.

    No cleaned text holds a line break.
    """
    return f"\n{name}\n"


def identity(*parts: object) -> str:
    return sha256("\n".join(map(str, parts)).encode(errors="backslashreplace")).hexdigest()[:20]
