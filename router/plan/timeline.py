"""One owner's pings and answers on a pull request or issue, in order, for the status page."""

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from router.model.accounts import Destination, Ping
from router.model.ledger import Ledger
from router.model.spans import without_job
from router.plan.answers import Act, Answer
from router.plan.notices import Notice

PingKind = Literal["ping", "reminder", "handover", "snooze_end", "request"]
# By the first word of a ping's occasion. The first row that fits counts.
_KINDS: dict[str, PingKind] = {
    "assign": "handover",
    "snooze": "snooze_end",
    "escalation": "reminder",
    "ping": "request",
}


class SentPing(Struct, frozen=True, kw_only=True):
    """One ping, however many destinations it reached."""

    kind: PingKind
    # Seconds since the epoch, at its first arrival.
    at: int
    destinations: tuple[Destination, ...]
    # The first answer after it about any of its causes, or else an acknowledgement from before it.
    answer: Answer | None

    @property
    def waited(self) -> int | None:
        """The seconds until its answer. None without one, or where the answer came first."""
        return self.answer.at - self.at if self.answer and self.answer.at >= self.at else None


def timeline(
    notice: Notice, ledger: Ledger, causes: Collection[str] | None = None
) -> tuple[SentPing | Answer, ...]:
    """The owner's pings and answers, oldest first, or only those about `causes`.

    An issue lists only what has happened since it last pinged for a new break.
    """
    arrivals: dict[tuple[tuple[str, ...], ...], dict[Destination, Ping]] = {}
    for where, told in ledger.account(notice.owner).told.items():
        pings = told.pings_sent
        start = max((i for i, p in enumerate(pings) if p.topics and ledger.incident), default=0)
        for ping in pings[start:]:
            # Of a ledger without a log, the last ping is the one for an issue's present break.
            at = max(ping.at, told.last_at) if ledger.incident and ping.topics else ping.at
            arrivals.setdefault((ping.topics, ping.occasions), {})[where] = replace(ping, at=at)
    events: list[SentPing | Answer] = []
    for copies in arrivals.values():
        ping = min(copies.values(), key=lambda each: each.at)
        about = _about(ping, ledger)
        if causes is None or _meets(about, causes):
            answer = _answer_to(ping, about, notice)
            events.append(
                SentPing(kind=_kind(ping), at=ping.at, destinations=tuple(copies), answer=answer)
            )
    events += [
        answer
        for answer in notice.answers
        if causes is None or not answer.is_about_causes or not answer.causes.isdisjoint(causes)
    ]

    def order(event: SentPing | Answer) -> tuple[int, int]:
        # Within one second, a hand-over comes before the ping that it sends, and a reply after.
        if isinstance(event, SentPing):
            return event.at, 0
        return event.at, -1 if event.to == notice.owner else 1

    return tuple(sorted(events, key=order))


def _kind(ping: Ping) -> PingKind:
    words = {occasion.partition("-")[0] for occasion in ping.occasions}
    return next((kind for word, kind in _KINDS.items() if word in words), "ping")


def _about(ping: Ping, ledger: Ledger) -> set[str]:
    """The causes that a ping was about.

    A pull request's ping for new causes names them. Any other is about all that failed at its time.
    """
    failing = (without_job(span.cause) for span in ledger.spans if span.covers(ping.at))
    is_plain = ping.topics and not (ping.occasions or ledger.incident or "infra" in ping.topics)
    return {*ping.topics, *(() if is_plain else failing)}


def _meets(about: set[str], causes: Collection[str]) -> bool:
    return not about.isdisjoint(map(without_job, causes))


def _answer_to(ping: Ping, about: set[str], notice: Notice) -> Answer | None:
    answers: Sequence[Answer] = [
        answer
        for answer in notice.answers
        if answer.is_about_causes and answer.owner == notice.owner
        if _meets(about, answer.causes) or not (ping.topics or answer.causes)
    ]
    later = (answer for answer in answers if answer.at >= ping.at)
    return next(later, None) or next((a for a in answers if a.act is Act.ACK), None)
