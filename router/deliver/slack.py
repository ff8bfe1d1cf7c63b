"""Slack as a destination: record the intent, post with a key, record the result."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from router.model.accounts import MAX_CAUSES, Destination, Intent, Thread
from router.model.diagnostics import Diagnostics
from router.model.errors import GoneError, NotFoundError, ServiceError
from router.model.failure import Failure, Verdict
from router.model.ledger import Ledger
from router.plan.decide import Plan
from router.render.compose import slack_posts, slack_updates
from router.render.messages import Messages, SlackMessage
from router.rules import Rules
from router.services.cache import Cache
from router.services.retry import RetryPolicy
from router.services.slack import Posted, SlackClient

DAY_SECONDS = 24 * 3600
UNRECORDED_SECONDS = 30 * DAY_SECONDS
# Slack's clock is not ours.
SKEW_SECONDS = 600
# How long after it was sent a post may still be stored, and how often it is looked for until then.
LATE_POST_SECONDS = 35
LOOK_SECONDS = 10


@dataclass
class SlackSender:
    # None without a token. Messages are still rendered, for a dry run.
    client: SlackClient | None
    cache: Cache
    retries: RetryPolicy
    now: int
    diagnostics: Diagnostics

    def settle(self, ledger: Ledger, rules: Rules) -> tuple[Ledger, set[str]]:
        """Looks for the message of each open intent. Also returns the teams that stay in doubt.

        Where the token may not read the channel, the message is sent again.
        """
        unsettled = set()
        for team, account in ledger.accounts.items():
            if (intent := account.intent) is None or self.client is None:
                continue
            try:
                posted = self._look_for(self.client, intent, account.thread)
            except ServiceError as error:
                self.failed(team, intent.channel, error)
                self.diagnostics.retry = True
                unsettled.add(team)
                continue
            ledger = (
                _arrived(ledger, team, posted) if posted else ledger.with_account(team, intent=None)
            )
        return _without_moved(ledger, rules), unsettled

    def _look_for(
        self, client: SlackClient, intent: Intent, thread: Thread | None
    ) -> Posted | None:
        def look() -> Posted | None:
            # A reply that the thread refused went to the channel.
            places = [thread.ts, None] if thread else [None]
            since = intent.ping.at - SKEW_SECONDS
            found = (
                m for place in places for m in client.posted_since(intent.channel, since, place)
            )
            return next((m for m in found if m.payload.get("key") == intent.key), None)

        until = intent.at + LATE_POST_SECONDS
        while (
            not (posted := look())
            and not intent.answered
            and (left := until - self.retries.now()) > 0
        ):
            if not self.retries.wait(min(left, LOOK_SECONDS)):
                message = (
                    "An earlier post got no answer, and may still arrive. It is looked for shortly."
                )
                raise ServiceError(
                    message, retry_at=int(self.retries.now() + min(left, LOOK_SECONDS)) + 1
                )
        return posted

    def faults_told(
        self, repo: str, failures: Sequence[Failure], ledger: Ledger, rules: Rules
    ) -> dict[str, int]:
        """See `Situation.told_today`."""
        faults = [f for f in failures if f.verdict is Verdict.INFRA and rules.infra in f.teams]
        if not (
            faults and self.client and rules.infra and (slack := rules.teams[rules.infra].slack)
        ):
            return {}
        if ledger.topic(faults[0]) in ledger.account(rules.infra).slack.topics:
            return {}
        since, causes = self.now - DAY_SECONDS, {fault.cause for fault in faults}
        told = {
            cause: int(self.cache.get(f"{_fault_key(repo, cause)}/pull") or 0)
            for cause in causes
            if int(self.cache.get(_fault_key(repo, cause)) or 0) > since
        }
        # If the history cannot be read, the post will fail too, and say why.
        with suppress(ServiceError):
            for message in (
                self.client.posted_since(slack.channel, since) if causes - {*told} else ()
            ):
                if message.payload.get("repo") == repo:
                    about = re.search(r"#([0-9]{1,10}) ", str(message.payload.get("about")))
                    found = str(message.payload.get("faults", "")).split()
                    told.update(dict.fromkeys(found, int(about[1]) if about else 0))
        return told

    def announce(self, plan: Plan, ledger: Ledger) -> Ledger:
        for notice in plan.notices:
            if ping := notice.ping(Destination.SLACK):
                intent = Intent(
                    key=uuid4().hex[:16],
                    channel=plan.channel(notice.owner),
                    ping=ping,
                    at=int(self.retries.now()),
                )
                ledger = ledger.with_account(notice.owner, intent=intent)
        return ledger

    def render(self, plan: Plan, messages: Messages) -> Messages:
        return replace(messages, slack_posts=slack_posts(plan), slack_updates=slack_updates(plan))

    def send(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        if self.client:
            for message in messages.slack_posts:
                ledger = self._post(self.client, plan, message, ledger)
            for message in messages.slack_updates:
                ledger = self._update(self.client, message, ledger)
        return ledger

    def send_unrecorded(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        """The channel's history stands in for the ledger, where the token may read it."""
        announced = self.announce(plan, ledger)
        for message in messages.slack_posts:
            intent = announced.account(message.team).intent
            try:
                if not (intent and self.client and self.client.can_read(message.channel)):
                    continue
                found = self.client.posted_since(message.channel, self.now - UNRECORDED_SECONDS)
                ours = (
                    m.payload for m in found if m.payload.get("about") == _about(plan, message.team)
                )
                told = {topic for payload in ours for topic in str(payload.get("topics")).split()}
            except ServiceError as error:
                self.failed(message.team, message.channel, error)
                continue
            if not told.issuperset(intent.ping.topics + intent.ping.occasions):
                intended = ledger.with_account(message.team, intent=intent)
                ledger = self._post(self.client, plan, replace(message, thread_ts=None), intended)
        return ledger

    def failed(self, team: str, channel: str, error: ServiceError) -> None:
        self.diagnostics.refused(team, f"Slack channel {channel} of team {team}", error)

    def _post(
        self, client: SlackClient, plan: Plan, message: SlackMessage, ledger: Ledger
    ) -> Ledger:
        team, repo = message.team, plan.subject.repo
        intent = ledger.account(team).intent
        assert intent
        theirs = (f for notice in plan.notices if notice.owner == team for f in notice.faults)
        faults = sorted({f.cause for f in theirs if ledger.topic(f) in intent.ping.topics})[
            :MAX_CAUSES
        ]
        payload = {"key": intent.key, "repo": repo, "about": _about(plan, team)}
        payload |= {"topics": " ".join(intent.ping.topics + intent.ping.occasions)}
        payload |= {"faults": " ".join(faults)} if faults else {}
        post = partial(client.post, message.channel, message.text, message.blocks, payload)
        try:
            try:
                posted = post(message.thread_ts)
            except (GoneError, NotFoundError):
                if message.thread_ts is None:
                    raise
                posted = post(None)
        except ServiceError as error:
            self.failed(team, message.channel, error)
            # An error without a code is no answer at all.
            kept = replace(intent, answered=bool(error.code), at=int(self.retries.now()))
            return ledger.with_account(team, intent=kept if error.unsure else None)
        for cause in faults:
            self.cache.put(_fault_key(repo, cause), str(self.now).encode())
            self.cache.put(f"{_fault_key(repo, cause)}/pull", b"%d" % (plan.subject.number or 0))
        return _arrived(ledger, team, posted, _fingerprint(message))

    def _update(self, client: SlackClient, message: SlackMessage, ledger: Ledger) -> Ledger:
        thread, shown = ledger.account(message.team).thread, _fingerprint(message)
        if thread is None or thread.frozen or thread.shown == shown:
            return ledger
        try:
            client.update(thread.channel, thread.ts, message.text, message.blocks)
        except GoneError as error:
            # If someone deleted it, or the app has changed, the next ping starts a new one.
            is_lost = error.code in ("message_not_found", "cant_update_message")
            return ledger.with_account(
                message.team, thread=None if is_lost else replace(thread, frozen=True)
            )
        except ServiceError as error:
            self.failed(message.team, message.channel, error)
            if error.transient:
                return ledger
        # What was refused for good is not tried again until there is something else to show.
        return ledger.with_account(message.team, thread=replace(thread, shown=shown))


def _about(plan: Plan, team: str) -> str:
    return f"{plan.subject.repo}#{plan.subject.number} {team}"


def _fingerprint(message: SlackMessage) -> str:
    return hashlib.sha256(msgspec.json.encode([message.text, message.blocks])).hexdigest()[:12]


def _arrived(ledger: Ledger, team: str, posted: Posted, shown: str = "") -> Ledger:
    account = ledger.account(team)
    assert account.intent
    thread = account.thread or Thread(
        channel=posted.channel, ts=posted.ts, shown=shown, named=account.intent.channel
    )
    ledger = ledger.with_ping(team, Destination.SLACK, account.intent.ping)
    return ledger.with_account(team, thread=thread, intent=None)


def _without_moved(ledger: Ledger, rules: Rules) -> Ledger:
    """Forgets the threads in channels that owners.yaml no longer names."""
    for name, account in ledger.accounts.items():
        slack, thread = rules.teams[name].slack if name in rules.teams else None, account.thread
        if slack and thread and slack.channel not in (thread.named, thread.channel):
            ledger = ledger.with_account(name, thread=None)
    return ledger


def _fault_key(repo: str, cause: str) -> str:
    return f"fault/{repo}/{cause}"
