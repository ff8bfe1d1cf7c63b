"""Who was told what. It lives in a hidden marker on the first line of the bot's own posts.

The format is permanent, and `Failure` is part of it: add fields with defaults, and rename
or remove none.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Raw, field
from msgspec.structs import replace

from router.model.accounts import CHATS, Account, Delivered, Destination, Ping
from router.model.failure import Failure, Kind, Verdict
from router.model.history import Handover, History, PullFacts, Sighting
from router.model.identity import ProblemKey, problem_key
from router.model.incident import Incident
from router.model.snoozes import Snooze
from router.model.spans import Span
from router.model.stored import Stored

MAX_CLICKS = 50
# Raised by a release that reads logs differently, so that its reading is not taken for news.
READING = 2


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
    # These are 0 for local files, and in the markers of the first release.
    workflow: int = 0
    run: int = 0
    # Also 0 where the job could be read only in part.
    job_id: int = 0
    # The name of the step that failed.
    step: str = ""
    path: str | None = None

    @property
    def key(self) -> ProblemKey:
        return problem_key(self.test, self.path, self.job, self.cause)

    @property
    def is_open(self) -> bool:
        return self.state in ("failing", "waiting")


class Click(Stored, frozen=True, kw_only=True):
    """A press of a Slack button."""

    action: Literal["ack", "mute"]
    # The pull request, or the incident's issue.
    number: int
    team: str
    user: str
    channel: str
    at: int


RerunState = Literal["wanted", "asked", "started", "refused"]


class Rerun(Stored, frozen=True, kw_only=True):
    """A failed job that is to be run again."""

    job: str
    commit: str
    run: int
    # The attempt of the run that showed the failure.
    attempt: int
    job_id: int
    at: int
    # An "asked" one may have started: the request was about to be sent, or got no answer.
    state: RerunState = "wanted"
    asked_at: int = 0
    # The comment that asked for it, unless `retry: true` did.
    comment: int = 0


class Ledger(Stored, frozen=True):
    """The memory of one pull request or issue."""

    role: Literal["summary", "note"] = "summary"
    # By team name, or by "@handle" for an owner that only CODEOWNERS names.
    accounts: dict[str, Account] = field(default_factory=dict)
    # The handles that are live mentions in the text below the marker.
    live: tuple[str, ...] = ()
    seen: tuple[TrackedFailure, ...] = ()
    spans: tuple[Span, ...] = ()
    clicks: tuple[Click, ...] = ()
    # Command comments that got their reaction or their answer.
    answered: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    # When something falls due without any event: a reminder, a mute's end, an undelivered ping.
    wake_at: int | None = None
    # A ping waits for the draft to become ready.
    held_for_draft: bool = False
    # Causes once judged a shared fault. They stay one while jobs finish one by one.
    shared: tuple[str, ...] = ()
    # What local files showed at one commit, since the next call brings only its own job's.
    local_commit: str = ""
    local: tuple[Failure, ...] = ()
    incident: Incident | None = None
    # In an issue that takes the posts of a locked conversation: that conversation's number.
    stands_in_for: int = 0
    # The value of READING in the release that last read the logs.
    reading: int = 0
    # Each is a commit, an owner and a cause that only a second reading of a job brought up.
    reread: tuple[tuple[str, str, str], ...] = ()
    # Each is an owner, a destination, a topic and the pull request of the stack that told it. That
    # one leaves the stack when it is merged.
    heard_in_stack: tuple[tuple[str, str, str, int], ...] = ()
    # Teams' present names, by their former ones.
    renamed: dict[str, str] = field(default_factory=dict)
    # A wrong command has had its answer, of which a pull request gets only one.
    usage_given: bool = False
    reruns: tuple[Rerun, ...] = ()
    # What this pull request adds to the history, newest first.
    sightings: tuple[Sighting, ...] = ()
    pull: PullFacts | None = None
    # The snoozes that were given in this thread, or that have held one of its pings back.
    snoozes: tuple[Snooze, ...] = ()
    # Only in a note: the commit whose author it tells of a break, or another CI system's result.
    blamed: str = ""
    handover: Handover | None = None
    # Only in the CI health issue.
    history: History | None = None
    # Job lists and parsed logs, which save reading them again. Any entry may be left out.
    cache: dict[str, Raw] = field(default_factory=dict)

    @property
    def is_red(self) -> bool:
        return any(entry.is_open for entry in self.seen)

    def account(self, owner: str) -> Account:
        return self.accounts.get(owner, Account())

    def with_account(self, owner: str, **changes: object) -> "Ledger":
        return self._with(owner, replace(self.account(owner), **changes))

    def with_chat(self, owner: str, where: Destination, **changes: object) -> "Ledger":
        return self._with(owner, self.account(owner).with_chat(where, **changes))

    def with_told(self, owner: str, where: Destination, told: Delivered) -> "Ledger":
        return self._with(owner, self.account(owner).with_told(where, told))

    def with_ping(self, owner: str, where: Destination, ping: Ping) -> "Ledger":
        snoozes = tuple(
            replace(s, pinged=True) if s.owner == owner and s.occasion in ping.occasions else s
            for s in self.snoozes
        )
        told = self.account(owner).at(where).plus(ping)
        return replace(self.with_told(owner, where, told), snoozes=snoozes)

    def _with(self, owner: str, account: Account) -> "Ledger":
        return replace(self, accounts={**self.accounts, owner: account})

    def with_cache(self, entries: dict[str, Raw]) -> "Ledger":
        """Replaces the cache, unless that would only remove entries and so cost an edit."""
        return self if entries.keys() <= self.cache.keys() else replace(self, cache=entries)

    def with_clicks(self, clicks: Iterable[Click]) -> "Ledger":
        """Adds the clicks that came from the channel to which the team's message went."""
        valid = (
            click
            for click in clicks
            for where in CHATS
            if (thread := self.account(click.team).chat(where).thread)
            and thread.channel == click.channel
        )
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
        """The ledger with the pings and answers that another of the bot's comments records."""
        accounts = dict(self.accounts)
        for name, theirs in note.accounts.items():
            owner = self.renamed.get(name, name)
            if theirs.github.size > (ours := self.account(owner)).github.size:
                accounts[owner] = replace(ours, github=theirs.github)
        usage_given = self.usage_given or (note.role == "note" and bool(note.answered))
        return replace(self, accounts=accounts, usage_given=usage_given).with_answered(
            note.answered
        )
