"""What each owner has heard, at each destination. It is stored in the ledger."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import field
from msgspec.structs import replace

from router.model.stored import Stored

MAX_PINGS = 3
MAX_CAUSES = 50
MAX_LOGGED = 20


class Destination(StrEnum):
    """A service that takes pings.

    A chat's value is also its key in owners.yaml, and the name of its package in `deliver`.
    """

    GITHUB = "github"
    SLACK = "slack"
    DISCORD = "discord"

    @property
    def label(self) -> str:
        return "GitHub" if self is Destination.GITHUB else self.title()


# GitHub stands apart, since its post holds the ledger.
CHATS = tuple(where for where in Destination if where is not Destination.GITHUB)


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
    # The latest pings, oldest first.
    log: tuple[Ping, ...] = ()

    @property
    def pings_sent(self) -> tuple[Ping, ...]:
        """The logged pings. Totals without a log, from an earlier release, count as one ping."""
        if self.log or not self.first_at:
            return self.log
        return (Ping(topics=self.topics, at=self.first_at),)

    def plus(self, ping: Ping) -> "Delivered":
        return Delivered(
            topics=_united(self.topics, ping.topics)[-MAX_CAUSES:],
            occasions=_united(self.occasions, ping.occasions),
            pings=self.pings + bool(ping.topics),
            first_at=self.first_at or ping.at,
            last_at=ping.at if ping.topics or not self.last_at else self.last_at,
            after=self.after if self.first_at else ping.after,
            log=tuple(dict.fromkeys([*self.pings_sent, ping]))[-MAX_LOGGED:],
        )

    @property
    def size(self) -> tuple[int, int]:
        """A measure that grows with every ping, and so tells which of two copies is the later."""
        return self.pings, len(self.occasions)


class Intent(Stored, frozen=True, kw_only=True):
    """A chat message that was about to be posted, and may have been."""

    key: str
    channel: str
    ping: Ping
    # When it was last known to be on its way.
    at: int = 0
    # The service answered, with an error that does not say whether it stored the message.
    answered: bool = False


class Thread(Stored, frozen=True):
    """A team's first chat message, which is kept up to date and takes the replies."""

    channel: str
    id: str = field(name="ts")
    # A hash of the message as it stands, which saves needless updates.
    shown: str = ""
    # The channel as owners.yaml named it then.
    named: str = ""
    # The service has refused for good to update the message.
    frozen: bool = False


class ChatRecord(Stored, frozen=True):
    """All that the ledger holds on one team in one chat."""

    told: Delivered = Delivered()
    thread: Thread | None = None
    intent: Intent | None = None


class Account(Stored, frozen=True):
    """All that the ledger holds on one owner. Reach a chat's records through the methods."""

    github: Delivered = Delivered()
    # Slack's `ChatRecord`, under the names that released markers use.
    slack: Delivered = Delivered()
    thread: Thread | None = None
    intent: Intent | None = None
    # The records of the other chats.
    chats: dict[str, ChatRecord] = field(default_factory=dict)
    # The team's cc list when it was last seen, by which it is recognised under a new name.
    cc: tuple[str, ...] = ()

    @property
    def told(self) -> dict[Destination, Delivered]:
        return {where: self.at(where) for where in Destination}

    @property
    def topics(self) -> set[str]:
        """The topics that the owner has heard of, at any destination."""
        return {topic for told in self.told.values() for topic in told.topics}

    def at(self, where: Destination) -> Delivered:
        return self.github if where is Destination.GITHUB else self.chat(where).told

    def chat(self, where: Destination) -> ChatRecord:
        if where is Destination.SLACK:
            return ChatRecord(told=self.slack, thread=self.thread, intent=self.intent)
        return self.chats.get(where, ChatRecord())

    def with_told(self, where: Destination, told: Delivered) -> "Account":
        if where is Destination.GITHUB:
            return replace(self, github=told)
        return self.with_chat(where, told=told)

    def with_chat(self, where: Destination, **changes: object) -> "Account":
        new = replace(self.chat(where), **changes)
        if where is Destination.SLACK:
            return replace(self, slack=new.told, thread=new.thread, intent=new.intent)
        return replace(self, chats={**self.chats, where.value: new})


def _united(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*first, *second]))
