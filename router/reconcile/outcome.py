"""What is reconciled, and what came of it."""

from collections.abc import Sequence

from msgspec import Struct, field

from router.attribute import merge
from router.model.failure import Failure, Problem
from router.model.ledger import Ledger
from router.plan.notices import Notice, Subject
from router.render.messages import Messages


class Target(Struct, frozen=True):
    repo: str
    # A pull request, or None for trunk and all of its incidents.
    pr: int | None = None


class Report(Struct, frozen=True, kw_only=True):
    """The present state of one pull request or incident."""

    subject: Subject
    # All that fails now, owned or not.
    failures: tuple[Failure, ...] = ()
    notices: tuple[Notice, ...] = ()
    messages: Messages = Messages()
    # As stored after delivery, so it holds only the pings that arrived.
    ledger: Ledger = Ledger()
    # Each job's page, by name.
    job_urls: dict[str, str] = field(default_factory=dict)


class Outcome(Struct, frozen=True, kw_only=True):
    # One for a pull request; for trunk, one per incident that is open or has just been closed.
    reports: tuple[Report, ...] = ()
    # For trunk, this includes what fails on its newest runs without being an incident.
    failures: tuple[Failure, ...] = ()
    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    # A problem was of the passing kind, so reconciling again soon may get further.
    retry: bool = False


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    """One run can belong to several pull requests."""
    return Outcome(
        reports=tuple(report for outcome in outcomes for report in outcome.reports),
        failures=tuple(merge(failure for outcome in outcomes for failure in outcome.failures)),
        problems=tuple(dict.fromkeys(p for outcome in outcomes for p in outcome.problems)),
        warnings=tuple(dict.fromkeys(w for outcome in outcomes for w in outcome.warnings)),
        retry=any(outcome.retry for outcome in outcomes),
    )
