"""What all chats share: record the intent, post with a key, record the result, keep it current."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar, NamedTuple
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from router.model.accounts import CHATS, MAX_CAUSES, Destination, Intent, Thread
from router.model.diagnostics import Diagnostics
from router.model.errors import GoneError, NotFoundError, ServiceError
from router.model.failure import Problem
from router.model.history import DAY
from router.model.ledger import Ledger
from router.plan.decide import Plan
from router.plan.digest import Digest
from router.plan.notices import Notice
from router.render.chat import ChatText, first_text, reply_text
from router.render.digest import digest_drafts, digest_title
from router.render.markup import Markup
from router.render.messages import ChatMessage, Messages
from router.rules import Rules
from router.services.cache import Cache
from router.services.retry import RetryPolicy

UNRECORDED_SECONDS = 30 * DAY
# The service's clock is not ours.
SKEW_SECONDS = 600
# How long after it was sent a post may still be stored, and how often it is looked for until then.
LATE_POST_SECONDS = 35
LOOK_SECONDS = 10


class Posted(NamedTuple):
    """A message that this product has posted."""

    channel: str
    id: str
    # What was stored with it, out of sight, where the service can do that.
    payload: Mapping[str, object] = {}
    # Seconds since the epoch, for a message from the channel's history.
    at: int = 0


@dataclass
class Chat(ABC):
    """One chat service, for one piece of work. A subclass adds its layout and its requests."""

    where: ClassVar[Destination]
    markup: ClassVar[Markup]
    # The environment variable that holds its credentials.
    variable: ClassVar[str]
    # Its word for what a team's `channel` names.
    noun: ClassVar[str] = "channel"
    # How to make `history` work, where the service has one.
    history_advice: ClassVar[str] = ""

    # Empty for a repository that may not use the chats.
    environment: Mapping[str, str]
    cache: Cache
    retries: RetryPolicy
    diagnostics: Diagnostics

    @abstractmethod
    def ping_message(self, text: ChatText, channel: str) -> ChatMessage: ...

    @abstractmethod
    def plain_message(
        self, team: str, channel: str, title: str, drafts: Iterable[list[list[str]]]
    ) -> ChatMessage:
        """The first of the drafts that fits, with no mention. A draft is a list of paragraphs."""

    @abstractmethod
    def post(self, message: ChatMessage, payload: Mapping[str, str]) -> Posted: ...

    @abstractmethod
    def update(self, channel: str, message_id: str, message: ChatMessage) -> None:
        """Edits a message. Raises NotFoundError if it is lost, and GoneError if it is frozen."""

    @abstractmethod
    def read(self, channel: str, message_id: str) -> str:
        """The text that a posted message has now."""

    @abstractmethod
    def check(self, rules: Rules, warn: Callable[[str], None]) -> Iterator[Problem]:
        """What would keep a ping from the teams' channels. It writes nothing."""

    def history(
        self, channel: str, since: int, thread: str | None = None
    ) -> Iterable[Posted] | None:
        """This product's messages in a channel or thread, or None where they can't be listed."""
        return None

    @property
    def is_on(self) -> bool:
        """Whether there are credentials. Without them, messages are still rendered."""
        return bool(self.environment.get(self.variable, "").strip())

    def channels(self, rules: Rules) -> dict[str, str]:
        """Each team's channel in this chat, by the team's name."""
        return {t: found.channel for t in rules.teams if (found := rules.chat(t, self.where))}

    def label(self, channel: str) -> str:
        return f"{self.where.label} {self.noun} {channel}"

    def trial(self, channel: str, first: str, edited: str) -> Iterator[str]:
        """Posts, edits and reads back a message. Yields each step, or raises ServiceError at it."""
        before, after = (self.plain_message("", channel, t, [[[t]]]) for t in (first, edited))
        posted = self.post(before, {})
        yield "posted"
        self.update(posted.channel, posted.id, after)
        yield "edited"
        if self.read(posted.channel, posted.id) != edited:
            raise ServiceError("The message does not show the edit. Look at it in the channel.")
        yield "read back"

    def settle(self, ledger: Ledger, rules: Rules) -> tuple[Ledger, set[str]]:
        """Looks for the message of each open intent. Also returns the teams that stay in doubt.

        Where the channel's history cannot be listed, the message is sent again.
        """
        unsettled = set()
        for team, account in ledger.accounts.items():
            record = account.chat(self.where)
            if record.intent is None or not self.is_on:
                continue
            try:
                posted = self._look_for(record.intent, record.thread)
            except ServiceError as error:
                self._failed(team, record.intent.channel, error)
                self.diagnostics.retry = True
                unsettled.add(team)
                continue
            ledger = self._arrived(ledger, team, posted) if posted else ledger
            ledger = ledger.with_chat(team, self.where, intent=None)
        for team, channel in self.channels(rules).items():
            thread = ledger.account(team).chat(self.where).thread
            # The team has moved to another channel, where its next ping starts a new message.
            if thread and channel not in (thread.named, thread.channel):
                ledger = ledger.with_chat(team, self.where, thread=None)
        return ledger, unsettled

    def faults_told(self, plan: Plan) -> dict[str, tuple[int, int]]:
        """The plan's faults that the infra team has heard of. See `Situation.told_today`."""
        notice = next((n for n in plan.notices if n.faults and n.ping(self.where)), None)
        if notice is None or not self.is_on:
            return {}
        repo, since = plan.subject.repo, plan.situation.now - DAY
        causes = {fault.cause for fault in notice.faults}
        told = {
            cause: (int(self.cache.get(f"{self._fault_key(repo, cause)}/pull") or 0), at)
            for cause in causes
            if (at := int(self.cache.get(self._fault_key(repo, cause)) or 0)) > since
        }
        if told.keys() >= causes:
            return told
        # If the history cannot be read, the post will fail too, and say why.
        with suppress(ServiceError):
            for message in self.history(self._channel(plan, notice.owner), since) or ():
                if message.payload.get("repo") == repo:
                    about = re.search(r"#([0-9]{1,10}) ", str(message.payload.get("about")))
                    found = str(message.payload.get("faults", "")).split()
                    told.update(dict.fromkeys(found, (int(about[1]) if about else 0, message.at)))
        return told

    def announce(self, plan: Plan, ledger: Ledger) -> Ledger:
        for notice in plan.notices:
            if ping := notice.ping(self.where):
                channel, now = self._channel(plan, notice.owner), int(self.retries.now())
                intent = Intent(key=uuid4().hex[:16], channel=channel, ping=ping, at=now)
                ledger = ledger.with_chat(notice.owner, self.where, intent=intent)
        return ledger

    def render(self, plan: Plan, messages: Messages) -> Messages:
        posts = tuple(
            self._message(notice, plan, is_reply=bool(self._thread(plan.ledger, notice.owner)))
            for notice in plan.notices
            if notice.ping(self.where)
        )
        return replace(messages, chats={**messages.chats, self.where: posts})

    def send(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        if not self.is_on:
            return ledger
        for message in messages.chats[self.where]:
            ledger = self._post(plan, message, ledger)
        for notice in plan.notices:
            if self._thread(plan.ledger, notice.owner):
                ledger = self._update(self._message(notice, plan, is_reply=False), ledger)
        return ledger

    def send_unrecorded(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        """Sends the pings that the channel's history lacks, where that can be listed."""
        announced = self.announce(plan, ledger)
        for notice in (notice for notice in plan.notices if notice.ping(self.where)):
            team, message = notice.owner, self._message(notice, plan, is_reply=False)
            intent = announced.account(team).chat(self.where).intent
            try:
                found = self.history(message.channel, plan.situation.now - UNRECORDED_SECONDS)
                if found is None or intent is None:
                    continue
                ours = (m.payload for m in found if m.payload.get("about") == _about(plan, team))
                told = {topic for payload in ours for topic in str(payload.get("topics")).split()}
            except ServiceError as error:
                self._failed(team, message.channel, error)
                continue
            if not told.issuperset(intent.ping.topics + intent.ping.occasions):
                intended = ledger.with_chat(team, self.where, intent=intent)
                ledger = self._post(plan, message, intended)
        return ledger

    def digest_messages(
        self, digests: Sequence[Digest], rules: Rules, repo: str, days: int
    ) -> list[ChatMessage]:
        channels, messages = self.channels(rules), []
        for digest in (each for each in digests if each.owner in channels):
            title = digest_title(digest, repo, days, self.markup)
            drafts = digest_drafts(digest, title, self.markup)
            messages.append(self.plain_message(digest.owner, channels[digest.owner], title, drafts))
        return messages

    def post_once(self, message: ChatMessage, key: str) -> None:
        """Posts unless the channel's history shows this key within the last day."""
        try:
            earlier = self.history(message.channel, int(self.retries.now()) - DAY)
            if earlier is None and self.history_advice:
                self.diagnostics.warnings.append(
                    f"The history of {self.label(message.channel)} cannot be read, "
                    f"so every run posts a digest. {self.history_advice}"
                )
            if not any(posted.payload.get("key") == key for posted in earlier or ()):
                self.post(message, {"key": key})
        except ServiceError as error:
            self._failed(message.team, message.channel, error)

    def _thread(self, ledger: Ledger, team: str) -> Thread | None:
        return ledger.account(team).chat(self.where).thread

    def _channel(self, plan: Plan, team: str) -> str:
        """Where the team's next message goes."""
        place = self._thread(plan.ledger, team) or plan.rules.chat(team, self.where)
        return place.channel if place else ""

    def _message(self, notice: Notice, plan: Plan, *, is_reply: bool) -> ChatMessage:
        text = (
            reply_text(notice, plan, self.markup, self.where)
            if is_reply
            else first_text(notice, plan, self.markup)
        )
        return self.ping_message(text, self._channel(plan, notice.owner))

    def _look_for(self, intent: Intent, thread: Thread | None) -> Posted | None:
        until, since = intent.at + LATE_POST_SECONDS, intent.ping.at - SKEW_SECONDS
        while True:
            # A reply that the thread refused went to the channel.
            for place in [thread.id, None] if thread else [None]:
                if (found := self.history(intent.channel, since, place)) is None:
                    return None
                if posted := next((m for m in found if m.payload.get("key") == intent.key), None):
                    return posted
            pause = min(until - self.retries.now(), LOOK_SECONDS)
            if intent.answered or pause <= 0:
                return None
            if not self.retries.wait(pause):
                raise ServiceError(
                    "An earlier post got no answer, and may still arrive. "
                    "It is looked for shortly.",
                    retry_at=int(self.retries.now() + pause) + 1,
                )

    def _post(self, plan: Plan, message: ChatMessage, ledger: Ledger) -> Ledger:
        team, repo = message.team, plan.subject.repo
        intent = ledger.account(team).chat(self.where).intent
        assert intent
        theirs = (f for notice in plan.notices if notice.owner == team for f in notice.faults)
        faults = sorted({f.cause for f in theirs if ledger.topic(f) in intent.ping.topics})
        payload = {"key": intent.key, "repo": repo, "about": _about(plan, team)}
        payload |= {"topics": " ".join(intent.ping.topics + intent.ping.occasions)}
        payload |= {"faults": " ".join(faults[:MAX_CAUSES])} if faults else {}
        try:
            posted = self.post(message, payload)
        except ServiceError as error:
            self._failed(team, message.channel, error)
            # An error without a code is no answer at all.
            kept = replace(intent, answered=bool(error.code), at=int(self.retries.now()))
            return ledger.with_chat(team, self.where, intent=kept if error.unsure else None)
        for key in (self._fault_key(repo, cause) for cause in faults[:MAX_CAUSES]):
            self.cache.put(key, b"%d" % plan.situation.now)
            self.cache.put(f"{key}/pull", b"%d" % (plan.subject.number or 0))
        return self._arrived(ledger, team, posted, _fingerprint(message))

    def _update(self, message: ChatMessage, ledger: Ledger) -> Ledger:
        team, shown = message.team, _fingerprint(message)
        thread = self._thread(ledger, team)
        if thread is None or thread.frozen or thread.shown == shown:
            return ledger
        try:
            self.update(thread.channel, thread.id, message)
        except NotFoundError:
            # Someone deleted the message, or its sender has changed. The next ping starts anew.
            return ledger.with_chat(team, self.where, thread=None)
        except GoneError:
            return ledger.with_chat(team, self.where, thread=replace(thread, frozen=True))
        except ServiceError as error:
            self._failed(team, message.channel, error)
            if error.transient:
                return ledger
        # What was refused for good is not tried again until there is something else to show.
        return ledger.with_chat(team, self.where, thread=replace(thread, shown=shown))

    def _arrived(self, ledger: Ledger, team: str, posted: Posted, shown: str = "") -> Ledger:
        record = ledger.account(team).chat(self.where)
        assert record.intent
        thread = record.thread or Thread(
            channel=posted.channel, id=posted.id, shown=shown, named=record.intent.channel
        )
        ledger = ledger.with_ping(team, self.where, record.intent.ping)
        return ledger.with_chat(team, self.where, thread=thread, intent=None)

    def _failed(self, team: str, channel: str, error: ServiceError) -> None:
        self.diagnostics.refused((team, self.where), f"{self.label(channel)} of team {team}", error)

    def _fault_key(self, repo: str, cause: str) -> str:
        # The first chat's keys name no chat, as in the databases of earlier releases.
        key = f"fault/{repo}/{cause}"
        return key if self.where is CHATS[0] else f"{key}/{self.where}"


def chat_types() -> list[type[Chat]]:
    """The `CHAT` of each registered chat's `sender` module."""
    return [import_module(f"router.deliver.{where}.sender").CHAT for where in CHATS]


def _about(plan: Plan, team: str) -> str:
    return f"{plan.subject.repo}#{plan.subject.number} {team}"


def _fingerprint(message: ChatMessage) -> str:
    return hashlib.sha256(msgspec.json.encode(message.body)).hexdigest()[:12]
