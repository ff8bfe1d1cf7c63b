"""The "pinging once" rules: whether one owner hears something now, at each destination."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct, field

from router.attribute import merge
from router.model.failure import Failure
from router.model.ledger import MAX_CAUSES, MAX_PINGS, Ledger, Ping, Told
from router.plan.claims import Claim
from router.plan.conversation import Conversation, handles_of
from router.plan.notices import Decision, Notice, Reason, Subject
from router.rules import Rules

Destination = Literal["github", "slack"]

# All runner and network faults of a pull request count as this one cause.
INFRA_CAUSE = "infra"
# A mention of one of these is a command.
_BOTS = (
    "dependabot",
    "renovate",
    "renovate-bot",
    "github-actions",
    "pytorchbot",
    "pytorchmergebot",
)


class Situation(Struct, frozen=True, kw_only=True):
    subject: Subject
    rules: Rules
    # Seconds since the epoch.
    now: int
    ledger: Ledger = Ledger()
    said: Conversation = field(default_factory=Conversation)
    # The ledgers of the pull requests below this one in its stack.
    stack: Sequence[Ledger] = ()
    bots: Collection[str] = ()
    slack_on: bool = True
    # Teams with an open intent that the channel's history could not settle.
    unsettled: Collection[str] = ()
    # Infrastructure causes that the infra team has heard of in the last day.
    told_today: Collection[str] = ()


def plan_notices(claims: Sequence[Claim], situation: Situation) -> list[Notice]:
    """One notice for each owner that has a failure here, has heard before, or is asked for."""
    theirs: dict[str, list[Claim]] = defaultdict(list)
    for claim in claims:
        if claim.owner is not None:
            theirs[claim.owner].append(claim)
    names = {*theirs, *situation.ledger.accounts, *situation.said.requests}
    ordered = sorted(names, key=lambda name: (name.startswith("@"), name.lower()))
    return [_notice(owner, theirs[owner], situation) for owner in ordered]


def wake_at(notices: Sequence[Notice], situation: Situation) -> int | None:
    """The next moment at which time alone changes a decision."""
    moments = []
    for notice in notices:
        if not notice.owed or situation.subject.closed or situation.subject.draft:
            continue
        if notice.muted:
            moments.append(situation.said.mutes[notice.owner])
            continue
        account = situation.ledger.account(notice.owner)
        for told, decision in ((account.github, notice.github), (account.slack, notice.slack)):
            after = told.plus(decision.ping) if decision.ping else told
            moments.append(_reminder_at(notice.owner, after, situation))
    return min((moment for moment in moments if moment and moment > situation.now), default=None)


def mentionable(handles: Sequence[str], situation: Situation) -> tuple[str, ...]:
    barred = {name.lower() for name in (situation.subject.author, *situation.bots, *_BOTS)}
    barred |= {name.removesuffix("[bot]") for name in barred}
    return tuple(
        handle
        for handle in handles
        if handle.removeprefix("@").lower() not in barred and not handle.endswith("[bot]")
    )


def _notice(owner: str, claims: Sequence[Claim], situation: Situation) -> Notice:
    by_excuse: dict[Reason | None, list[Failure]] = defaultdict(list)
    for claim in claims:
        by_excuse[claim.excuse].append(claim.failure)
    owed = tuple(merge(by_excuse.pop(None, [])))
    spared = tuple((why, f) for why, found in by_excuse.items() if why for f in merge(found))
    incident = situation.ledger.incident
    causes = list(dict.fromkeys(failure.cause for failure in owed))
    if incident and causes:
        causes = [incident.cause]
    idle = spared[0][0] if spared else Reason.FIXED

    team = situation.rules.teams.get(owner)
    github = _decide(owner, "github", causes, idle, situation)
    cc = mentionable(handles_of(owner, situation.rules), situation)
    is_reminder = github.reason == Reason.ESCALATED
    escalate_to = (
        mentionable(team.escalate.cc, situation) if is_reminder and team and team.escalate else ()
    )
    if github.ping and not (cc or escalate_to):
        github = Decision(Reason.NOBODY)

    return Notice(
        owner=owner,
        owed=owed,
        spared=spared,
        cc=cc,
        escalate_to=escalate_to,
        github=github,
        slack=_decide_slack(owner, causes, by_excuse.get(Reason.INFRA, []), idle, situation),
        ack=situation.said.acks.get(owner),
        muted=situation.said.is_muted(owner, situation.now),
    )


def _decide_slack(
    owner: str, causes: list[str], faults: Sequence[Failure], idle: Reason, situation: Situation
) -> Decision:
    team = situation.rules.teams.get(owner)
    if team is None or team.slack is None:
        return Decision(Reason.NO_CHANNEL)
    if not situation.slack_on:
        return Decision(Reason.SLACK_OFF)
    if owner in situation.unsettled:
        return Decision(Reason.UNSETTLED)
    if faults and owner == situation.rules.infra:
        heard = INFRA_CAUSE in situation.ledger.account(owner).slack.causes
        if heard or any(fault.cause not in situation.told_today for fault in faults):
            causes = [*causes, INFRA_CAUSE]
        idle = Reason.TOLD_TODAY
    return _decide(owner, "slack", causes, idle, situation)


def _decide(
    owner: str, where: Destination, causes: Sequence[str], idle: Reason, situation: Situation
) -> Decision:
    told: Told = getattr(situation.ledger.account(owner), where)
    requests = [r for r in situation.said.requests.get(owner, ()) if r not in told.occasions]
    if not causes and not requests:
        return Decision(idle)
    if barred := _barred(owner, bool(requests), situation):
        return Decision(barred)

    below = {c for lower in situation.stack for c in getattr(lower.account(owner), where).causes}
    unheard = [cause for cause in causes if cause not in told.causes]
    fresh = tuple(cause for cause in unheard if cause not in below)
    # Each break of trunk is news, however often it has broken before.
    limit = None if situation.subject.is_incident else _limit(told)

    def ping(causes: Sequence[str], occasions: Sequence[str]) -> Ping:
        after = situation.said.last_comment
        kept = tuple(causes[:MAX_CAUSES])
        return Ping(causes=kept, occasions=tuple(occasions), at=situation.now, after=after)

    if fresh and not limit:
        return Decision(Reason.NEW_CAUSE, ping(fresh, requests))
    if requests:
        return Decision(Reason.REQUESTED, ping((), requests))
    due = _reminder_at(owner, told, situation)
    if due and due <= situation.now and list(causes) != [INFRA_CAUSE]:
        return Decision(Reason.ESCALATED, ping((), [_reminder(situation)]))
    if fresh and limit:
        return Decision(limit)
    return Decision(Reason.TOLD_IN_STACK if unheard else Reason.ALREADY_TOLD)


def _barred(owner: str, requested: bool, situation: Situation) -> Reason | None:
    if situation.subject.closed:
        return Reason.CLOSED
    if situation.subject.superseded:
        return Reason.SUPERSEDED
    if situation.said.is_muted(owner, situation.now):
        return Reason.MUTED
    return Reason.DRAFT if situation.subject.draft and not requested else None


def _limit(told: Told) -> Reason | None:
    if len(told.causes) >= MAX_CAUSES:
        return Reason.CAUSE_LIMIT
    return Reason.PING_LIMIT if told.pings >= MAX_PINGS else None


def _reminder(situation: Situation) -> str:
    incident = situation.ledger.incident
    return f"escalation-{incident.episode}" if incident else "escalation"


def _reminder_at(owner: str, told: Told, situation: Situation) -> int | None:
    team = situation.rules.teams.get(owner)
    if not (team and team.escalate and told.last_at):
        return None
    # An answer to an earlier ping says nothing about a later cause.
    answered_at = situation.said.answered_at.get(owner)
    is_answered = answered_at is not None and (told.pings <= 1 or answered_at >= told.last_at)
    if is_answered or _reminder(situation) in told.occasions:
        return None
    return told.last_at + int(team.escalate.after.total_seconds())
