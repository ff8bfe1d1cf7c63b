"""Slack as a destination: record the intent, post with a key, record the result."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from router.model.diagnostics import Diagnostics
from router.model.errors import ServiceError
from router.model.failure import Failure, Verdict
from router.model.ledger import MAX_CAUSES, Destination, Intent, Ledger, Thread
from router.plan.decide import Plan
from router.plan.notices import Notice
from router.render.compose import slack_posts, slack_updates
from router.render.messages import Messages, SlackMessage
from router.rules import Rules
from router.services.cache import Cache
from router.services.slack import Posted, SlackClient

DAY_SECONDS = 24 * 3600
# Slack's clock is not ours.
SKEW_SECONDS = 600


@dataclass
class SlackSender:
    # None without a token. Messages are still rendered, for a dry run.
    client: SlackClient | None
    cache: Cache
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
            thread = account.thread.ts if account.thread else None
            try:
                found = self.client.posted_since(
                    intent.channel, intent.ping.at - SKEW_SECONDS, thread
                )
                posted = next((m for m in found if m.payload.get("key") == intent.key), None)
            except ServiceError as error:
                self.failed(team, intent.channel, error)
                self.diagnostics.retry = True
                unsettled.add(team)
                continue
            ledger = (
                _arrived(ledger, team, posted) if posted else ledger.with_account(team, intent=None)
            )
        return _without_moved(ledger, rules), unsettled

    def faults_told(
        self, repo: str, failures: Sequence[Failure], ledger: Ledger, rules: Rules
    ) -> set[str]:
        """The infrastructure causes that the infra team's channel has heard of within a day."""
        faults = [f for f in failures if f.verdict is Verdict.INFRA and rules.infra in f.teams]
        if not (
            faults and self.client and rules.infra and (slack := rules.teams[rules.infra].slack)
        ):
            return set()
        if ledger.topic(faults[0]) in ledger.account(rules.infra).slack.topics:
            return set()
        since, causes = self.now - DAY_SECONDS, {fault.cause for fault in faults}
        told = {c for c in causes if int(self.cache.get(_fault_key(repo, c)) or 0) > since}
        # If the history cannot be read, the post will fail too, and say why.
        with suppress(ServiceError):
            for message in self.client.posted_since(slack.channel, since) if told != causes else ():
                if message.payload.get("repo") == repo:
                    told.update(str(message.payload.get("faults", "")).split())
        return told

    def announce(self, plan: Plan, ledger: Ledger) -> Ledger:
        for notice in plan.notices:
            if ping := notice.ping(Destination.SLACK):
                intent = Intent(key=uuid4().hex[:16], channel=plan.channel(notice.owner), ping=ping)
                ledger = ledger.with_account(notice.owner, intent=intent)
        return ledger

    def render(self, plan: Plan, messages: Messages) -> Messages:
        return replace(messages, slack_posts=slack_posts(plan), slack_updates=slack_updates(plan))

    def send(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        if self.client:
            notices = {notice.owner: notice for notice in plan.notices}
            for message in messages.slack_posts:
                ledger = self._post(
                    self.client, plan.subject.repo, notices[message.team], message, ledger
                )
            for message in messages.slack_updates:
                ledger = self._update(self.client, message, ledger)
        return ledger

    def failed(self, team: str, channel: str, error: ServiceError) -> None:
        self.diagnostics.failed(f"Slack channel {channel} of team {team}", error)

    def _post(
        self, client: SlackClient, repo: str, notice: Notice, message: SlackMessage, ledger: Ledger
    ) -> Ledger:
        intent = ledger.account(message.team).intent
        assert intent
        named = {
            fault.cause for fault in notice.faults if ledger.topic(fault) in intent.ping.topics
        }
        faults = sorted(named)[:MAX_CAUSES]
        payload = {"key": intent.key, "repo": repo} | (
            {"faults": " ".join(faults)} if faults else {}
        )
        try:
            posted = client.post(
                message.channel, message.text, message.blocks, payload, message.thread_ts
            )
        except ServiceError as error:
            self.failed(message.team, message.channel, error)
            return ledger if error.unsure else ledger.with_account(message.team, intent=None)
        for cause in faults:
            self.cache.put(_fault_key(repo, cause), str(self.now).encode())
        return _arrived(ledger, message.team, posted, _fingerprint(message))

    def _update(self, client: SlackClient, message: SlackMessage, ledger: Ledger) -> Ledger:
        thread, shown = ledger.account(message.team).thread, _fingerprint(message)
        if thread is None or thread.shown == shown:
            return ledger
        try:
            client.update(thread.channel, thread.ts, message.text, message.blocks)
        except ServiceError as error:
            if error.code in ("message_not_found", "cant_update_message"):
                # Someone deleted it, or the app has changed. The next ping starts a new one.
                return ledger.with_account(message.team, thread=None)
            self.failed(message.team, message.channel, error)
            return ledger
        return ledger.with_account(message.team, thread=replace(thread, shown=shown))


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
