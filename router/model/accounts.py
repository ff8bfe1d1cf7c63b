"""What each owner has heard, at each destination. It is stored in the ledger."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import field

from router.model.stored import Stored

MAX_PINGS = 3
MAX_CAUSES = 50


class Destination(StrEnum):
    GITHUB = "github"
    SLACK = "slack"

    @property
    def label(self) -> str:
        return "GitHub" if self is Destination.GITHUB else "Slack"


class Ping(Stored, frozen=True):
    """What one message tells one owner."""

    # See `Ledger.topic`.
    topics: tuple[str, ...] = field(default=(), name="causes")
    # Grounds other than a failure: a `/router ping` comment, an escalation.
    occasions: tuple[str, ...] = ()
    # Seconds since the epoch.
    at: int = 0
    # The newest comment at that time. Later ones are replies.
    after: int = 0


class Delivered(Stored, frozen=True):
    """All that one owner has heard at one destination."""

    topics: tuple[str, ...] = field(default=(), name="causes")
    occasions: tuple[str, ...] = ()
    pings: int = 0
    first_at: int = 0
    last_at: int = 0
    after: int = 0

    def plus(self, ping: Ping) -> "Delivered":
        return Delivered(
            topics=_united(self.topics, ping.topics)[-MAX_CAUSES:],
            occasions=_united(self.occasions, ping.occasions),
            pings=self.pings + bool(ping.topics),
            first_at=self.first_at or ping.at,
            last_at=ping.at if ping.topics or not self.last_at else self.last_at,
            after=self.after if self.first_at else ping.after,
        )

    @property
    def size(self) -> tuple[int, int]:
        """Grows with every ping, so of two copies the larger is the later."""
        return self.pings, len(self.occasions)


class Intent(Stored, frozen=True, kw_only=True):
    """A Slack message that was about to be posted, and may have been."""

    key: str
    channel: str
    ping: Ping
    # When it was last known to be on its way.
    at: int = 0
    # Slack answered, though with an error that leaves it open. So nothing is on its way any more.
    answered: bool = False


class Thread(Stored, frozen=True):
    """A team's first Slack message, which is kept up to date and takes the replies."""

    channel: str
    ts: str
    # A hash of the message as it stands, which saves needless updates.
    shown: str = ""
    # The channel as owners.yaml named it then.
    named: str = ""
    # Slack has refused for good to update it.
    frozen: bool = False


class Account(Stored, frozen=True):
    """All that the ledger holds on one owner."""

    github: Delivered = Delivered()
    slack: Delivered = Delivered()
    thread: Thread | None = None
    intent: Intent | None = None
    # The team's cc list when it was last seen, by which it is recognised under a new name.
    cc: tuple[str, ...] = ()

    def at(self, destination: Destination) -> Delivered:
        return self.github if destination is Destination.GITHUB else self.slack


def _united(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*first, *second]))
