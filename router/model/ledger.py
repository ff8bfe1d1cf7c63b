"""Who was told what. It lives in a hidden marker on the first line of the bot's own posts.

The format is permanent, and `Failure` is part of it: add fields with defaults, and rename
or remove none.
"""

import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from router.model.credentials import redact
from router.model.errors import RouterError
from router.model.failure import Failure, Kind, Verdict
from router.model.github import Run

VERSION = 1
MAX_PINGS = 3
MAX_CAUSES = 50
MAX_CLICKS = 50
# Leaves 25,000 of GitHub's 65,536 characters for the text.
MAX_MARKER = 40_000
_MAX_UNPACKED = 8_000_000
_MARKER = re.compile(r"<!-- owner-router:v(\d{1,4}) (\S*) -->")


class Stored(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A part of a marker."""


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


class Thread(Stored, frozen=True):
    """A team's first Slack message, which is kept up to date and takes the replies."""

    channel: str
    ts: str
    # A hash of the message as it stands, which saves needless updates.
    shown: str = ""
    # The channel as owners.yaml named it then.
    named: str = ""


class Account(Stored, frozen=True):
    """All that the ledger holds on one owner."""

    github: Delivered = Delivered()
    slack: Delivered = Delivered()
    thread: Thread | None = None
    intent: Intent | None = None

    def at(self, destination: Destination) -> Delivered:
        return self.github if destination is Destination.GITHUB else self.slack


class TrackedFailure(Stored, frozen=True, kw_only=True):
    """A failure of an earlier reconcile, kept to tell later whether it was fixed."""

    job: str
    kind: Kind
    # Empty where this stands for the rest of a job's failures.
    cause: str = ""
    test: str | None = None
    label: str = ""
    owners: tuple[str, ...] = ()
    commit: str = ""
    state: Literal["failing", "waiting", "fixed", "flaky"] = "failing"

    @property
    def is_open(self) -> bool:
        return self.state in ("failing", "waiting")

    def ran_in(self, run: Run) -> bool:
        """Whether its job belongs to that run's workflow, whose name the stored one begins with."""
        return self.job.startswith(f"{run.name} / ")


class Click(Stored, frozen=True, kw_only=True):
    """A press of a Slack button."""

    action: Literal["ack", "mute"]
    # The pull request, or the incident's issue.
    number: int
    team: str
    user: str
    channel: str
    at: int


class Incident(Stored, frozen=True, kw_only=True):
    """A break of trunk, which has an issue."""

    # A team, the handles of one CODEOWNERS rule, or nobody.
    owners: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    first_red: str
    last_green: str | None = None
    # Each is a commit and its subject line.
    suspects: tuple[tuple[str, str], ...] = ()
    # The teams that a mass failure hits.
    affected: tuple[str, ...] = ()
    # Counts the times that it was opened.
    episode: int = 1
    # The newest comment when it was last reopened.
    after: int = 0
    resolved: bool = False


class Ledger(Stored, frozen=True):
    """The memory of one pull request or issue."""

    role: Literal["summary", "note"] = "summary"
    # By team name, or by "@handle" for an owner that only CODEOWNERS names.
    accounts: dict[str, Account] = field(default_factory=dict)
    # The handles that are live mentions in the text below the marker.
    live: tuple[str, ...] = ()
    seen: tuple[TrackedFailure, ...] = ()
    clicks: tuple[Click, ...] = ()
    # Command comments that got their reaction or their answer.
    answered: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    # When something falls due without any event: a reminder, a mute's end, an undelivered ping.
    wake_at: int | None = None
    # Causes once judged a shared fault. They stay one while jobs finish one by one.
    shared: tuple[str, ...] = ()
    # What local files showed at one commit, since the next call brings only its own job's.
    local_commit: str = ""
    local: tuple[Failure, ...] = ()
    incident: Incident | None = None

    @property
    def is_red(self) -> bool:
        return any(entry.is_open for entry in self.seen)

    def account(self, owner: str) -> Account:
        return self.accounts.get(owner, Account())

    def with_account(self, owner: str, **changes: object) -> "Ledger":
        changed = replace(self.account(owner), **changes)
        return replace(self, accounts={**self.accounts, owner: changed})

    def with_ping(self, owner: str, destination: Destination, ping: Ping) -> "Ledger":
        delivered = self.account(owner).at(destination).plus(ping)
        return self.with_account(owner, **{destination.value: delivered})

    def with_clicks(self, clicks: Iterable[Click]) -> "Ledger":
        """A click counts only from the channel that the team's message went to."""
        valid = (c for c in clicks if (t := self.account(c.team).thread) and t.channel == c.channel)
        return replace(self, clicks=tuple(dict.fromkeys([*self.clicks, *valid]))[-MAX_CLICKS:])

    def topic(self, failure: Failure) -> str:
        """What a ping for this failure is remembered under. An owner hears of a topic once.

        That is the failure's cause, with two exceptions: an issue pings once each time that it is
        opened, and all runner and network faults of a pull request count as one.
        """
        if self.incident:
            return f"episode-{self.incident.episode}"
        return "infra" if failure.verdict is Verdict.INFRA else failure.cause

    def with_answered(self, comment_ids: Iterable[int]) -> "Ledger":
        return replace(self, answered=tuple(sorted({*self.answered, *comment_ids})))

    def absorbing(self, note: "Ledger") -> "Ledger":
        """Take in what another of the bot's comments records."""
        accounts = dict(self.accounts)
        for owner, theirs in note.accounts.items():
            if theirs.github.size > (ours := self.account(owner)).github.size:
                accounts[owner] = replace(ours, github=theirs.github)
        return replace(self, accounts=accounts).with_answered(note.answered)


def _united(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*first, *second]))


def has_marker(body: str | None) -> bool:
    return _MARKER.match(body or "") is not None


def read_marker(body: str | None, source: str) -> Ledger | None:
    """The ledger on the first line. The caller checks that the bot wrote the body."""
    found = _MARKER.match(body or "")
    if found is None:
        return None
    if int(found[1]) > VERSION:
        raise RouterError(f"{source} was written by a newer owner-router. Upgrade this one.")
    try:
        packed = zlib.decompressobj().decompress(b64decode(found[2], validate=True), _MAX_UNPACKED)
        return msgspec.json.decode(packed, type=Ledger)
    except (ValueError, zlib.error, msgspec.DecodeError):
        raise RouterError(
            f"{source}: the hidden first line, which records who was pinged, is damaged. "
            "Restore it from the edit history, or delete the post (a ping may then repeat)."
        ) from None


def write_marker(ledger: Ledger) -> str:
    """Base64 keeps mentions and comment ends out of it. Too large a ledger forgets detail."""
    while len(marker := _packed(ledger)) > MAX_MARKER and (smaller := _shrunk(ledger)) != ledger:
        ledger = smaller
    return marker


def _packed(ledger: Ledger) -> str:
    text = redact(msgspec.json.encode(ledger).decode())
    packed = b64encode(zlib.compress(text.encode())).decode()
    return f"<!-- owner-router:v{VERSION} {packed} -->"


def _shrunk(ledger: Ledger) -> Ledger:
    if ledger.local:
        return replace(ledger, local=())
    if len(ledger.seen) > 1:
        return replace(ledger, seen=ledger.seen[: len(ledger.seen) // 2])
    # An owner whose causes are forgotten is never pinged again, so that nothing repeats.
    sizes = {name: len(a.github.topics + a.slack.topics) for name, a in ledger.accounts.items()}
    for owner in sorted(sizes, key=sizes.__getitem__, reverse=True)[: len(sizes) // 8 + 1]:
        account = ledger.account(owner)
        github, slack = (
            replace(told, topics=(), pings=MAX_PINGS) if told.topics else told
            for told in (account.github, account.slack)
        )
        ledger = ledger.with_account(owner, github=github, slack=slack)
    return ledger
