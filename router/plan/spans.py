"""Keeps the ledger's record of when each cause was failing up to date."""

from collections.abc import Sequence

from msgspec.structs import replace

from router.model.failure import Kind
from router.model.spans import Span, causes_of, without_job
from router.plan.assignments import Assignment
from router.plan.situation import Situation
from router.triage.jobs import JobResult

# As many as a marker keeps. The others are read from their jobs' results again.
MAX_SPANS = 300


def track_spans(
    assignments: Sequence[Assignment], results: Sequence[JobResult], situation: Situation
) -> tuple[Span, ...]:
    """The open spans, then the closed ones. A cause stays open while its job runs again."""
    ledger, now = situation.ledger, situation.now
    # A comment of the very second in which a job ended cannot be about it.
    ended = {r.name: min(r.ended_at + 1, now) for r in results if r.ended_at}
    before = [replace(s, owner=ledger.renamed.get(s.owner, s.owner)) for s in ledger.spans]
    known = {(span.owner, span.cause) for span in before}
    failing: dict[tuple[str, str], int] = {}
    for each in assignments:
        if each.owner is None and each.failure.kind is Kind.LINT:
            continue
        for cause in causes_of(each.failure):
            key, since = (each.owner or "", cause), ended.get(each.failure.job, now)
            # Earlier releases stored no spans, but a cause was failing when its ping was sent.
            if key not in known and key not in failing and not (ledger.incident and before):
                told = ledger.account(key[0]).told.values()
                topic = ledger.topic(each.failure)
                since = min([since, *(t.last_at for t in told if topic in t.topics)])
            failing[key] = min(since, failing.get(key, since))

    waiting = {entry.cause for entry in ledger.seen if entry.state == "waiting"}
    spans = []
    for span in before:
        if (
            span.until
            or failing.pop((span.owner, span.cause), None) is not None
            or not waiting.isdisjoint(("", without_job(span.cause)))
        ):
            spans.append(span)
        else:
            spans.append(replace(span, until=max(span.since, max(ended.values(), default=now))))
    spans += [Span(owner, cause, since) for (owner, cause), since in sorted(failing.items())]
    return tuple(sorted(spans, key=lambda span: (bool(span.until), -span.until)))
