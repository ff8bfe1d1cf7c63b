"""What is reconciled, and what came of it."""

from collections.abc import Sequence

from msgspec import Struct

from router.attribute import merge
from router.deliver.order import Report
from router.model.diagnostics import Diagnostics
from router.model.failure import Failure, Problem


class Target(Struct, frozen=True):
    """What one reconcile is about."""

    repo: str
    # A pull request, or None for trunk and all of its incidents.
    pr: int | None = None


class Outcome(Struct, frozen=True, kw_only=True):
    """All that came of one reconcile."""

    # One for a pull request; for trunk, one per incident that is open or has just been closed.
    reports: tuple[Report, ...] = ()
    # For trunk, this includes what fails on its newest runs without being an incident.
    failures: tuple[Failure, ...] = ()
    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    # A problem was of the passing kind, so reconciling again soon may get further.
    retry: bool = False


def outcome_of(
    reports: Sequence[Report], failures: Sequence[Failure], diagnostics: Diagnostics
) -> Outcome:
    return Outcome(
        reports=tuple(reports),
        failures=tuple(failures),
        problems=tuple(dict.fromkeys(diagnostics.problems)),
        warnings=tuple(dict.fromkeys(diagnostics.warnings)),
        retry=diagnostics.retry,
    )


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    """One run can belong to several pull requests."""
    return Outcome(
        reports=tuple(report for outcome in outcomes for report in outcome.reports),
        failures=tuple(merge(failure for outcome in outcomes for failure in outcome.failures)),
        problems=tuple(dict.fromkeys(p for outcome in outcomes for p in outcome.problems)),
        warnings=tuple(dict.fromkeys(w for outcome in outcomes for w in outcome.warnings)),
        retry=any(outcome.retry for outcome in outcomes),
    )
