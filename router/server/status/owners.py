"""Puts where an owner stands, with their pings and answers, into the page's records."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from router.deliver.order import Report
from router.model.spans import without_job
from router.plan.answers import Answer, ack_of
from router.plan.reasons import Reason
from router.plan.status import DestinationState, OwnerState, State
from router.plan.timeline import SentPing, timeline
from router.render.wording import ending
from router.server.status.records import (
    MAX_NAME,
    Delivery,
    Event,
    OwnerStatus,
    clean,
    clean_names,
    issue_link,
)

MAX_EVENTS = 100
MAX_NOTE = 500

# Why a ping did not arrive. See `Diagnostics.refusals`.
Refusals = Mapping[tuple[str, str] | None, str]


def owner_status(name: str, state: OwnerState, refusals: Refusals) -> OwnerStatus:
    excuse = state.excuse
    return OwnerStatus(
        owner=clean(name, MAX_NAME),
        state=state.state.value,
        spared=excuse.reason.text if excuse else "",
        spared_name=excuse.reason.value if excuse else "",
        spared_url=clean(excuse.url) if excuse else "",
        spared_until=ending(excuse) if excuse else "",
        cc=clean_names(state.cc),
        deliveries=tuple(_delivery(name, each, refusals) for each in state.destinations),
        incident=issue_link(state.issue),
        ack_by=clean(state.ack.who) if state.ack else "",
        timeline=_events(state.timeline),
    )


def not_run_again(before: OwnerStatus, cause: str, reports: Iterable[Report]) -> OwnerStatus:
    """An owner's earlier status, updated for a failure whose job has not run again.

    The pings that were sent stay, and new answers are added. The reasons for silence are dropped,
    since they may no longer hold.
    """
    told = tuple(delivery for delivery in before.deliveries if delivery.told)
    status = replace(before, state=State.NOT_RUN_AGAIN.value, deliveries=told)
    status = replace(status, spared="", spared_name="", spared_url="", spared_until="")
    for report in reports:
        ledger = report.ledger
        owner = ledger.renamed.get(before.owner, before.owner)
        causes = {span.cause for span in ledger.spans if without_job(span.cause) == cause}
        if notice := next((n for n in report.notices if causes and n.owner == owner), None):
            ack = ack_of(notice.answers, causes)
            events = _events(timeline(notice, ledger, causes))
            return replace(
                status, owner=owner, ack_by=clean(ack.who if ack else ""), timeline=events
            )
    return status


def _delivery(owner: str, state: DestinationState, refusals: Refusals) -> Delivery:
    told, silence = state.told, state.silence
    error = ""
    if silence and silence.reason is Reason.UNDELIVERED:
        # A chat gets nothing where GitHub has refused to store the ledger.
        error = refusals.get((owner, state.destination)) or refusals.get(None, "")
    return Delivery(
        destination=state.destination.label,
        told=silence is None,
        reason=silence.reason.text if silence else "",
        reason_name=silence.reason.value if silence else "",
        reason_url=clean(silence.url) if silence else "",
        reason_until=ending(silence) if silence else "",
        error=error,
        pings=told.pings,
        first_at=told.first_at,
        last_at=told.last_at,
    )


def _events(events: Sequence[SentPing | Answer]) -> tuple[Event, ...]:
    return tuple(map(_event, events[-MAX_EVENTS:]))


def _event(event: SentPing | Answer) -> Event:
    if isinstance(event, SentPing):
        return Event(
            kind=event.kind,
            at=event.at,
            to=tuple(where.label for where in event.destinations),
            who=clean(event.answer.who, MAX_NAME) if event.answer else "",
            waited=event.waited,
        )
    return Event(
        kind=event.act.value,
        at=event.at,
        to=clean_names([event.to]),
        who=clean(event.who, MAX_NAME),
        note=clean(event.note, MAX_NOTE),
        url=clean(event.url),
        until=event.until,
    )
