"""What people have said about their failures, and what follows from it for each owner."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from msgspec import Struct

from router.model.github import Comment
from router.model.snoozes import Snooze
from router.model.spans import Span
from router.plan.commands import Mistake


class Act(StrEnum):
    """What a comment or a click does."""

    ACK = "ack"
    REPLY = "reply"
    ASSIGN = "assign"
    SNOOZE = "snooze"
    MUTE = "mute"
    UNMUTE = "unmute"


class Answer(Struct, frozen=True, kw_only=True):
    """What one person has said for one owner."""

    act: Act
    # Empty where a failure that had no owner is handed over.
    owner: str
    # A GitHub login, or a Slack user's name.
    who: str
    # Seconds since the epoch.
    at: int
    # The owner's causes that were failing then. See `causes_of`.
    causes: frozenset[str] = frozenset()
    note: str = ""
    # These are empty for a click.
    url: str = ""
    comment: int = 0
    # The new owner, of a hand-over.
    to: str = ""
    # The end of a snooze, or of a mute that is not for good.
    until: int | None = None

    @property
    def is_about_causes(self) -> bool:
        """Whether it answers a ping, as all but a mute and an unmute do."""
        return self.act not in (Act.MUTE, Act.UNMUTE)


@dataclass
class Conversation:
    """What the comments and clicks so far amount to."""

    spans: Sequence[Span]
    # Those of every pull request and issue, by owner and cause.
    snoozes: dict[tuple[str, str], Snooze]
    # By owner, oldest first. A hand-over is listed for both of its owners.
    answers: dict[str, list[Answer]] = field(default_factory=lambda: defaultdict(list))
    # Each cause's hand-overs, oldest first, by the owner whom the rules name and the cause.
    handovers: dict[tuple[str, str], list[Answer]] = field(default_factory=dict)
    # For each team, one occasion per `/router ping`.
    requests: dict[str, list[str]] = field(default_factory=dict)
    # Each `/router retry` comment, with the job that it names, if any.
    retries: list[tuple[Comment, str]] = field(default_factory=list)
    obeyed: list[int] = field(default_factory=list)
    mistakes: dict[int, Mistake] = field(default_factory=dict)
    # The comments with a command that their author may not give.
    refused: list[int] = field(default_factory=list)
    last_comment: int = 0

    def holder(self, span: Span) -> str:
        """The cause's present owner, after the hand-overs so far."""
        handovers = self.handovers.get((span.owner, span.cause))
        return handovers[-1].to if handovers else span.owner

    def failing(self, owner: str, at: int) -> frozenset[str]:
        """The causes that were failing at that time, and that the owner holds."""
        return frozenset(s.cause for s in self.spans if s.covers(at) and self.holder(s) == owner)

    @cached_property
    def onsets(self) -> dict[str, int]:
        """When each cause that fails now began its present span."""
        latest_first = sorted(self.spans, key=lambda span: -span.since)
        return {span.cause: span.since for span in latest_first if not span.until}

    def snooze(self, owner: str, cause: str) -> Snooze | None:
        """The snooze, past or present, during which the cause has been failing here."""
        snooze = self.snoozes.get((owner, cause))
        return snooze if snooze and self.onsets.get(cause, 0) <= snooze.until else None

    def standing(self, owner: str, causes: Collection[str]) -> tuple[Answer, ...]:
        """The answers to show: hand-overs in force, then the last acknowledgement or reply."""
        answers = self.answers[owner]
        latest = {each[-1] for (_, cause), each in self.handovers.items() if cause in self.onsets}
        about = [each for each in answers if not each.causes.isdisjoint(causes)]
        shown = [a for act in (Act.REPLY, Act.ACK) for a in about if a.act is act]
        shown += filter(None, [ack_of(answers, causes)])
        # Beside a team's remaining failures, its hand-over of others would read as about them.
        handovers = (a for a in answers if a in latest and (a.to == owner or not causes))
        return (*handovers, *shown[-1:])

    def received(self, owner: str, causes: Collection[str]) -> list[Answer]:
        """The hand-overs through which the owner holds any of these causes."""
        latest = (each[-1] for (_, cause), each in self.handovers.items() if cause in causes)
        return list(dict.fromkeys(handover for handover in latest if handover.to == owner))

    def mute(self, owner: str, now: int) -> Answer | None:
        last = next((a for a in reversed(self.answers[owner]) if not a.is_about_causes), None)
        return last if last and last.act is Act.MUTE and now < (last.until or now + 1) else None

    def waiting_since(self, owner: str, cause: str) -> int | None:
        """When the wait for a reminder starts at the earliest. None once someone is on it."""
        answers = self.answers[owner]
        about = [each for each in answers if cause in each.causes and each.is_about_causes]
        if any(each.act is Act.ACK for each in about):
            return None
        snooze = self.snooze(owner, cause)
        # A cause may join an issue without a ping, long after its owners took the others.
        onset = self.onsets.get(cause, 0) if any(each.act is Act.ACK for each in answers) else 0
        return max(onset, snooze.until if snooze else 0, *(each.at for each in about))


def ack_of(answers: Sequence[Answer], causes: Collection[str]) -> Answer | None:
    """The latest acknowledgement, if someone is on each of the causes.

    `causes` is empty for a team that was asked to look, with nothing of its own failing.
    """
    acks = [each for each in answers if each.act is Act.ACK]
    acks = [
        each for each in acks if not each.causes.isdisjoint(causes) or not (causes or each.causes)
    ]
    covered = frozenset[str]().union(*(each.causes for each in acks))
    return acks[-1] if acks and covered.issuperset(causes) else None
