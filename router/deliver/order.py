"""Carries out one plan, in an order that a crash at any point cannot turn into a second ping.

A GitHub ping and its record are one write. Any other ping is announced in the ledger first.
"""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from router.deliver.github import GitHubSender
from router.model.accounts import Destination
from router.model.diagnostics import Diagnostics
from router.model.failure import Failure, Problem
from router.model.ledger import Ledger
from router.plan.assignments import Assignment
from router.plan.decide import Plan
from router.plan.notices import Notice, Subject
from router.plan.reruns import RerunRequest
from router.plan.status import FailureState, failure_states
from router.render.messages import Messages

CATCH_UP_SECONDS = 600


class Sender(Protocol):
    """The code for one destination. Each step returns the ledger with what it has done."""

    def announce(self, plan: Plan, ledger: Ledger) -> Ledger:
        """Notes what is about to be sent."""

    def render(self, plan: Plan, messages: Messages) -> Messages:
        """Adds this destination's messages."""

    def send(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger: ...

    def send_unrecorded(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        """Where no ledger can be stored: sends only what it can itself remember having sent."""


class Report(Struct, frozen=True, kw_only=True):
    """What was decided and sent for one pull request or issue."""

    subject: Subject
    # All that fails now, owned or not.
    failures: tuple[Failure, ...] = ()
    assignments: tuple[Assignment, ...] = ()
    notices: tuple[Notice, ...] = ()
    reruns: tuple[RerunRequest, ...] = ()
    messages: Messages = Messages()
    # As stored after delivery, so it holds only the pings that arrived.
    ledger: Ledger = Ledger()
    # Those of this plan's pings that arrived, by their owner and destination.
    arrived: frozenset[tuple[str, Destination]] = frozenset()
    # Each job's page, by name.
    job_urls: dict[str, str] = field(default_factory=dict)
    # Where each open failure now stands with its owners.
    states: tuple[FailureState, ...] = ()
    # Why a ping did not arrive. See `Diagnostics.refusals`.
    refusals: dict[tuple[str, str] | None, Problem] = field(default_factory=dict)


def deliver(
    plan: Plan, github: GitHubSender, others: Sequence[Sender], trouble: Diagnostics, *, send: bool
) -> Report:
    """Sends a plan's messages, or only renders them without `send`.

    Raises ServiceError where GitHub refuses the first write for good.
    """

    def catching_up(ledger: Ledger) -> Ledger:
        """Asks for another reconcile soon, since no event marks the end of an outage."""
        soon = max(plan.situation.now + CATCH_UP_SECONDS, trouble.retry_at or 0)
        return replace(ledger, wake_at=min(ledger.wake_at or soon, soon))

    ledger = catching_up(plan.ledger) if trouble.retry else plan.ledger
    messages = github.render(plan)
    dry_run, send = not send, send and not github.saves_requests(plan)
    if send and messages.summary:
        announced = ledger
        for sender in others:
            announced = sender.announce(plan, announced)
        has_intents = announced != ledger
        announced = github.announce(plan, messages, announced)
        if has_intents or not github.is_open:
            # Should this process die before the last write, a catch-up finishes its work.
            first = catching_up(announced) if has_intents else announced
            send = github.store(plan, messages, first, is_first=True)
            # A new issue has only now got the address that the other messages link to.
            plan = replace(plan, subject=github.placed(plan.subject))
        ledger = announced if send else ledger
    for sender in others:
        messages = sender.render(plan, messages)
    if send:
        ledger = github.send(plan, messages, ledger)
        for sender in others:
            ledger = sender.send(plan, messages, ledger)
        ledger = catching_up(ledger) if trouble.retry else ledger
        github.store(plan, messages, ledger)
    elif github.has_no_place:
        for sender in others:
            ledger = sender.send_unrecorded(plan, messages, ledger)
    return replace(
        _report(plan, messages, ledger),
        states=failure_states(plan, ledger, dry_run=dry_run),
        refusals=dict(trouble.refusals),
    )


def _report(plan: Plan, messages: Messages, ledger: Ledger) -> Report:
    arrived = (
        (notice.owner, where)
        for notice, where in plan.pings
        if ledger.account(notice.owner).at(where) != plan.ledger.account(notice.owner).at(where)
    )
    return Report(
        subject=plan.subject,
        failures=plan.failures,
        assignments=tuple(plan.assignments),
        notices=tuple(plan.notices),
        reruns=tuple(plan.reruns),
        messages=messages,
        ledger=ledger,
        arrived=frozenset(arrived),
        job_urls=plan.job_urls,
    )
