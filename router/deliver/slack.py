"""Slack's side: record the intent, post with a key, record the result."""

import hashlib
from collections.abc import Collection, Sequence
from uuid import uuid4

import msgspec

from router.model.errors import ServiceError
from router.model.failure import Problem
from router.model.ledger import Intent, Ledger, Ping, Thread
from router.render.messages import SlackMessage
from router.rules import Rules
from router.services.cache import Cache
from router.services.slack import Posted, SlackClient

DAY_SECONDS = 24 * 3600
# Slack's clock is not ours.
SKEW_SECONDS = 600


def problem(team: str, channel: str, error: ServiceError) -> Problem:
    return Problem(f"Slack channel {channel} of team {team}", str(error))


def fingerprint(message: SlackMessage) -> str:
    return hashlib.sha256(msgspec.json.encode([message.text, message.blocks])).hexdigest()[:12]


def intend(ledger: Ledger, message: SlackMessage, ping: Ping) -> Ledger:
    intent = Intent(key=uuid4().hex[:16], channel=message.channel, ping=ping)
    return ledger.with_account(message.team, intent=intent)


def arrived(ledger: Ledger, team: str, posted: Posted, shown: str = "") -> Ledger:
    account = ledger.account(team)
    assert account.intent
    thread = account.thread or Thread(
        channel=posted.channel, ts=posted.ts, shown=shown, named=account.intent.channel
    )
    told = account.slack.plus(account.intent.ping)
    return ledger.with_account(team, slack=told, thread=thread, intent=None)


def settle(ledger: Ledger, slack: SlackClient) -> tuple[Ledger, dict[str, Problem]]:
    """Looks for the message of each open intent. Where there is no telling, it is sent again."""
    unsettled = {}
    for team, account in ledger.accounts.items():
        if (intent := account.intent) is None:
            continue
        thread = account.thread.ts if account.thread else None
        try:
            messages = slack.posted_since(intent.channel, intent.ping.at - SKEW_SECONDS, thread)
            posted = next((m for m in messages if m.payload.get("key") == intent.key), None)
        except ServiceError as error:
            unsettled[team] = problem(team, intent.channel, error)
            continue
        ledger = arrived(ledger, team, posted) if posted else ledger.with_account(team, intent=None)
    return ledger, unsettled


def without_moved(ledger: Ledger, rules: Rules) -> Ledger:
    """Forgets the threads in channels that owners.yaml no longer names."""
    for name, account in ledger.accounts.items():
        slack = rules.teams[name].slack if name in rules.teams else None
        if (
            slack
            and (thread := account.thread)
            and slack.channel not in (thread.named, thread.channel)
        ):
            ledger = ledger.with_account(name, thread=None)
    return ledger


def faults_told(
    causes: Collection[str], repo: str, channel: str, slack: SlackClient, cache: Cache, now: int
) -> set[str]:
    """Those of the infrastructure causes that the channel has heard of within a day."""
    since = now - DAY_SECONDS
    told = {cause for cause in causes if int(cache.get(_fault_key(repo, cause)) or 0) > since}
    if told != set(causes):
        try:
            for message in slack.posted_since(channel, since):
                if message.payload.get("repo") == repo:
                    told.update(str(message.payload.get("faults", "")).split())
        except ServiceError:
            pass  # Then the post will fail too, and say why.
    return told


def remember_faults(causes: Sequence[str], repo: str, cache: Cache, now: int) -> None:
    for cause in causes:
        cache.put(_fault_key(repo, cause), str(now).encode())


def _fault_key(repo: str, cause: str) -> str:
    return f"fault/{repo}/{cause}"
