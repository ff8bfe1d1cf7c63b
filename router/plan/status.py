"""Where each open failure stands with each of its owners, once a plan has been carried out."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from router.attribute import entry_key, merge
from router.model.accounts import CHATS, Delivered, Destination
from router.model.failure import Failure, Kind
from router.model.identity import ProblemKey, key_of, problem_key
from router.model.ledger import Ledger
from router.model.spans import causes_of
from router.plan.answers import Act, Answer, ack_of
from router.plan.assignments import Assignment, Party, handles_of, owners, parties
from router.plan.decide import Plan
from router.plan.notices import Decision, Notice
from router.plan.pings import limit_reached, told_in_stack, told_today, with_evidence
from router.plan.reasons import AUTHORS, Reason
from router.plan.timeline import SentPing, timeline
from router.rules import Rules


class State(StrEnum):
    """The values are stored by the server, and are part of the status page's addresses."""

    WAITING = "waiting"
    ACKNOWLEDGED = "acknowledged"
    # Someone has replied, without saying that they are on it.
    REPLIED = "replied"
    SNOOZED = "snoozed"
    HANDED_OVER = "handed_over"
    MUTED = "muted"
    # Pinged, but no answer is due: an infrastructure fault, or a failure that proved flaky.
    INFORMED = "informed"
    NOT_PINGED = "not_pinged"
    # It failed earlier, and its job has not got that far since.
    NOT_RUN_AGAIN = "not_run_again"


class DestinationState(Struct, frozen=True):
    """Whether one owner has heard of one failure at one destination."""

    destination: Destination
    # All their pings on this pull request or issue, for whatever failure.
    told: Delivered
    # Why they have not heard of this one. None where they have.
    silence: Decision | None


class OwnerState(Struct, frozen=True, kw_only=True):
    """Where one owner stands on one failure."""

    # None for the author's own (lint), and where no rule gives an owner.
    owner: str | None
    state: State = State.NOT_PINGED
    # Why the failure earns them no ping, or no further one.
    excuse: Decision | None = None
    cc: tuple[str, ...] = ()
    destinations: tuple[DestinationState, ...] = ()
    ack: Answer | None = None
    # Every ping, reminder, hand-over and answer that concerns this failure, oldest first.
    timeline: tuple[SentPing | Answer, ...] = ()
    # The number and address of the issue that speaks for the failure.
    issue: tuple[int, str] | None = None


class FailureState(Struct, frozen=True):
    """An open failure, with everyone whom it concerns."""

    failure: Failure
    # Whose code fails. A fallback team is among the `owners`, but never among these.
    parties: tuple[Party, ...]
    owners: tuple[OwnerState, ...]


def failure_states(plan: Plan, ledger: Ledger, *, dry_run: bool) -> tuple[FailureState, ...]:
    """Where each failure of a red job stands. `ledger` is as the delivery left it."""
    if plan.subject.closed:
        return ()
    red = {entry.job for entry in ledger.seen if entry.state == "failing"}
    groups: dict[Hashable, list[Assignment]] = defaultdict(list)
    for assignment in plan.assignments:
        if red.issuperset(assignment.failure.jobs):
            groups[entry_key(assignment.failure)].append(assignment)
    reader = _StateReader(plan, ledger, Reason.DRY_RUN if dry_run else Reason.UNDELIVERED)
    return tuple(map(reader.failure_state, groups.values()))


def trunk_states(
    failures: Sequence[Failure],
    filed: Sequence[FailureState],
    unfiled: Mapping[ProblemKey, Decision],
    ledgers: Mapping[str, Ledger],
    rules: Rules,
) -> tuple[FailureState, ...]:
    """Where each of a branch's failures stands: as in its issue, or as `unfiled` says.

    `ledgers` are those of the issues that `unfiled` links to, by their address.
    """
    known: dict[Hashable, list[OwnerState]] = defaultdict(list)
    for each in filed:
        for key in (entry_key(each.failure), *problem_keys(each.failure)):
            known[key] += each.owners

    def owner_states(failure: Failure) -> Iterator[OwnerState]:
        # The issue of a flaky test knows it from another run, and perhaps under another verdict.
        keys = (entry_key(failure), *problem_keys(failure))
        if found := next((known[key] for key in keys if key in known), None):
            # Where two issues list it, each owner stands as in the one that is theirs.
            theirs = {each.owner: each for each in found if not each.excuse}
            yield from {each.owner: theirs.get(each.owner, each) for each in found}.values()
            return
        excuse = unfiled.get(key_of(failure), Decision(Reason.HAS_ISSUE))
        ledger = ledgers.get(excuse.url or "", Ledger())
        names: list[str | None] = [*owners(failure, rules)]
        for name in names or [None]:
            told = ((where, ledger.account(name or "").at(where)) for where in Destination)
            heard = tuple(DestinationState(where, t, None) for where, t in told if t.first_at)
            yield OwnerState(
                owner=name,
                state=State.INFORMED if heard else State.NOT_PINGED,
                excuse=excuse,
                cc=handles_of(name or "", rules),
                destinations=heard,
            )

    return tuple(FailureState(f, _parties(f, rules), tuple(owner_states(f))) for f in failures)


def problem_keys(failure: Failure) -> list[ProblemKey]:
    """The failure's keys: one for a test, and otherwise one for each of its jobs."""
    return list(
        dict.fromkeys(
            problem_key(failure.test, failure.path, j, failure.cause) for j in failure.jobs
        )
    )


def _parties(failure: Failure, rules: Rules) -> tuple[Party, ...]:
    return () if failure.uncovered else tuple(parties(failure, rules))


def _state(notice: Notice, causes: set[str], excuse: Reason | None, *, has_heard: bool) -> State:
    if excuse in (Reason.HANDED_OVER, Reason.SNOOZED):
        return State(excuse.value)
    if notice.muted and (has_heard or excuse is None):
        return State.MUTED
    if ack_of(notice.answers, causes) and (has_heard or excuse in (None, *AUTHORS)):
        return State.ACKNOWLEDGED
    if not has_heard:
        return State.NOT_PINGED
    if any(each.act is Act.REPLY and each.causes & causes for each in notice.answers):
        return State.REPLIED
    return State.INFORMED if excuse else State.WAITING


@dataclass
class _StateReader:
    plan: Plan
    ledger: Ledger
    # Why a ping that was due has not arrived.
    unsent: Reason
    # Thousands of failures share their owner, cause and excuse, and with those their state.
    _states: dict[Hashable, OwnerState] = field(default_factory=dict)

    def __post_init__(self) -> None:
        subject = self.plan.subject
        self._notices = {notice.owner: notice for notice in self.plan.notices}
        number = subject.number if subject.is_incident else None
        self._issue = (number, subject.url) if number else None

    def failure_state(self, assignments: Sequence[Assignment]) -> FailureState:
        """The state of one failure, from its assignments in all of its jobs."""
        (failure,) = merge(dict.fromkeys(assignment.failure for assignment in assignments))
        by_owner: dict[str | None, Assignment] = {}
        for assignment in assignments:
            # What is an owner's to fix in one job is theirs, whatever excuses it in another.
            if assignment.owner not in by_owner or assignment.excuse is None:
                by_owner[assignment.owner] = assignment
        if names := owners(failure, self.plan.rules):
            by_owner.pop(None, None)
        if incident := self.ledger.incident:
            excuse = Reason.SHARED_FAULT if incident.affected else Reason.HAS_ISSUE
            by_owner |= {n: Assignment(n, failure, excuse) for n in names if n not in by_owner}
        states = tuple(map(self._remembered, by_owner.values()))
        return FailureState(failure, _parties(failure, self.plan.rules), states)

    def _remembered(self, assignment: Assignment) -> OwnerState:
        failure = assignment.failure
        key = (
            assignment.owner,
            assignment.excuse,
            assignment.url,
            failure.kind,
            *causes_of(failure),
        )
        topic = self.ledger.topic(failure)
        if (key, topic) not in self._states:
            self._states[key, topic] = self._owner_state(assignment, topic)
        return self._states[key, topic]

    def _owner_state(self, assignment: Assignment, topic: str) -> OwnerState:
        owner, reason = assignment.owner, assignment.excuse
        if owner is None and reason is None:
            reason = Reason.LINT if assignment.failure.kind is Kind.LINT else Reason.NO_OWNER
        url, ends_at = assignment.url, assignment.ends_at
        excuse = self._with_evidence(Decision(reason, url=url, ends_at=ends_at)) if reason else None
        if (notice := self._notices.get(owner or "")) is None:
            cc = handles_of(owner or "", self.plan.rules)
            return OwnerState(owner=owner, excuse=excuse, cc=cc, issue=self._issue)

        causes = causes_of(assignment.failure)
        snooze = None if reason else notice.snoozed.get(min(causes))
        destinations = []
        for where in notice.decisions:
            told = self.ledger.account(notice.owner).at(where)
            # The `infra` team does hear of runner and network faults, though only in chat.
            is_fault = reason is Reason.INFRA and notice.faults and where in CHATS
            if topic in told.topics:
                destinations.append(DestinationState(where, told, None))
            elif is_fault and (earlier := told_today(self.plan.situation, where, notice.faults)):
                destinations.append(DestinationState(where, told, earlier))
            elif reason is None or is_fault:
                silence = self._with_evidence(snooze or self._silence(notice, where, topic))
                destinations.append(DestinationState(where, told, silence))

        has_heard = any(each.silence is None for each in destinations)
        excuse = excuse or snooze
        state = _state(notice, causes, excuse.reason if excuse else None, has_heard=has_heard)
        return OwnerState(
            owner=owner,
            state=state,
            excuse=excuse,
            cc=notice.cc,
            destinations=tuple(destinations),
            ack=ack_of(notice.answers, causes) if state is State.ACKNOWLEDGED else None,
            timeline=timeline(notice, self.ledger, causes),
            issue=self._issue,
        )

    def _silence(self, notice: Notice, where: Destination, topic: str) -> Decision:
        """Why the owner has not heard of one topic, given the decision on all of theirs."""
        situation, decision = self.plan.situation, notice.decisions[where]
        if decision.ping and topic in decision.ping.topics:
            return Decision(self.unsent)
        if number := told_in_stack(situation, notice.owner, where).get(topic):
            return Decision(Reason.TOLD_IN_STACK, url=f"{situation.repository_url}/pull/{number}")
        if decision.ping is None:
            return decision
        told = situation.ledger.account(notice.owner).at(where)
        return limit_reached(told, situation) or Decision(Reason.CAUSE_LIMIT)

    def _with_evidence(self, decision: Decision) -> Decision:
        return with_evidence(decision, self.plan.subject, self.plan.situation.rules_url)
