"""Turns the outcome of a reconcile into the open failures that the page shows."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from router.attribute import failure_key
from router.deliver.order import Report
from router.model.causes import error_text
from router.model.failure import Failure, Kind, Verdict
from router.model.ledger import Delivered
from router.plan.notices import Decision, Notice, Reason, Subject
from router.reconcile.outcome import Outcome, Target
from router.server.status.records import (
    AUTHOR,
    MAX_NAME,
    UNOWNED,
    Delivery,
    Link,
    OpenFailure,
    OwnerStatus,
    State,
    clean,
    identity,
)


def open_failures(target: Target, outcome: Outcome) -> dict[str, OpenFailure]:
    """By an id that stays the same from one reconcile to the next."""
    reports = [report for report in outcome.reports if not report.subject.closed]
    found: dict[Hashable, tuple[Failure, Report | None]] = {}
    standings: dict[Hashable, dict[str, OwnerStatus]] = {}
    for report in reports:
        for failure in report.failures:
            found.setdefault(failure_key(failure), (failure, report))
        for failure, standing in _standings(report):
            standings.setdefault(failure_key(failure), {}).setdefault(standing.owner, standing)
    if target.pr is None:
        for failure in outcome.failures:
            found.setdefault(failure_key(failure), (failure, None))
    return {
        identity(target_key(target), *_parts(key)): _described(
            target, failure, source, standings.get(key, {})
        )
        for key, (failure, source) in found.items()
    }


def target_key(target: Target) -> str:
    return f"{target.repo.lower()}#{target.pr or 'trunk'}"


def _parts(key: Hashable) -> Iterable[object]:
    return key if isinstance(key, tuple) else (key,)


def _described(
    target: Target, failure: Failure, report: Report | None, known: Mapping[str, OwnerStatus]
) -> OpenFailure:
    backends = _names(
        failure.teams or failure.cc or [AUTHOR if failure.kind is Kind.LINT else UNOWNED]
    )
    unplanned = [
        OwnerStatus(owner=owner, spared=_why_unplanned(owner, failure, report))
        for owner in backends
        if owner not in known
    ]
    subject = report.subject if report else Subject(repo=target.repo, number=None)
    job_urls = report.job_urls if report else {}
    evidence = failure.evidence
    return OpenFailure(
        name=clean(failure.test or failure.path or next(iter(failure.jobs), failure.kind.value)),
        subject=_link(
            f"{target.repo}#{target.pr}" if target.pr else f"{target.repo} trunk", subject.url
        ),
        kind=failure.kind.value,
        title=clean(subject.title),
        commit=clean(subject.commit),
        place=clean(":".join(str(part) for part in (failure.path, failure.line) if part)),
        error=clean(error_text(failure)),
        cause=clean(failure.cause),
        operators=_names(failure.operators),
        target=clean(failure.target),
        backends=backends,
        jobs=tuple(_link(job, job_urls.get(job)) for job in failure.jobs),
        verdict=failure.verdict.value,
        evidence=_link(evidence.text, evidence.url) if evidence else None,
        rule=clean(failure.reason),
        rerun=clean(failure.rerun),
        standings=(*known.values(), *unplanned),
    )


def _why_unplanned(owner: str, failure: Failure, report: Report | None) -> str:
    """For an owner whom no notice connects with the failure."""
    if owner == AUTHOR:
        return "a lint failure is for the author to fix, and pings no team"
    if owner == UNOWNED:
        return "no rule names an owner"
    if report is not None:
        return "the plan holds no ping for them"
    if failure.verdict in (Verdict.FLAKY, Verdict.UNSTABLE, Verdict.INFRA):
        return Reason(failure.verdict.value).text
    return "it has no open incident, which takes two failing trunk runs in a row"


def _standings(report: Report) -> Iterator[tuple[Failure, OwnerStatus]]:
    for notice in report.notices:
        for failure in notice.owed:
            yield failure, _standing(report, notice, failure, None)
        for reason, failure in notice.spared:
            yield failure, _standing(report, notice, failure, reason)


def _standing(
    report: Report, notice: Notice, failure: Failure, spared: Reason | None
) -> OwnerStatus:
    account, subject = report.ledger.account(notice.owner), report.subject
    cause = report.ledger.topic(failure)
    deliveries = tuple(
        _delivery(destination.label, account.at(destination), decision, cause, spared)
        for destination, decision in notice.decisions.items()
    )
    told = any(delivery.told for delivery in deliveries)
    ack = notice.ack if told or not spared else None
    if ack:
        state = State.ACKNOWLEDGED
    elif spared:
        state = State.INFORMED if told else State.NOT_PINGED
    elif notice.muted:
        state = State.MUTED
    else:
        state = State.WAITING if told else State.NOT_PINGED
    has_issue = subject.is_incident and subject.number
    return OwnerStatus(
        owner=clean(notice.owner, MAX_NAME),
        state=state.value,
        spared=spared.text if spared else "",
        cc=_names(notice.cc),
        deliveries=deliveries,
        incident=_link(f"#{subject.number}", subject.url) if has_issue else None,
        ack_by=clean(ack.who) if ack else "",
        ack_at=ack.at if ack else 0,
        ack_note=clean(ack.note) if ack else "",
    )


def _delivery(
    destination: str, told: Delivered, decision: Decision, cause: str, spared: Reason | None
) -> Delivery:
    heard = cause in told.topics
    reason = (spared or decision.reason).text
    if heard and not spared and not decision.ping:
        reason = "" if decision.reason is Reason.ALREADY_TOLD else f"no more for now ({reason})"
    if decision.ping and not spared and not heard:
        if cause in decision.ping.topics:
            reason = "a ping is due, but has not been delivered"
        elif decision.reason is Reason.NEW_CAUSE:
            reason = "the latest ping was for other causes"
    return Delivery(
        destination=destination,
        told=heard,
        reason=reason,
        pings=told.pings,
        first_at=told.first_at,
        last_at=told.last_at,
    )


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (clean(name, MAX_NAME) for name in names))))


def _link(text: str, url: str | None) -> Link:
    return Link(text=clean(text), url=clean(url))
