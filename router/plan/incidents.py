"""The plan for one issue, and whose its failures are."""

from collections.abc import Sequence

from msgspec import Struct

from router.model.github import Issue
from router.model.incident import Incident
from router.model.ledger import Ledger
from router.plan.assignments import Assignment, owners
from router.rules import Rules
from router.triage.jobs import JobResult
from router.triage.standing import StandingProblem


class IssuePlan(Struct, frozen=True, kw_only=True):
    """What one issue should say now. `decide` works out who is pinged for it."""

    # None if it has yet to be opened.
    issue: Issue | None
    # With its incident and its failures brought up to date.
    ledger: Ledger
    problems: tuple[StandingProblem, ...] = ()
    # The failures that its owners are to have heard of.
    results: tuple[JobResult, ...] = ()
    # The issue is new or its break has returned, so its title and suspects are written again.
    is_renewed: bool = False
    # The issue is a list of flaky tests, and a test has been added to it.
    has_new_rows: bool = False
    # When the issue next changes without any event, in seconds since the epoch.
    wake_at: int | None = None

    @property
    def incident(self) -> Incident:
        assert self.ledger.incident
        return self.ledger.incident


def assign_to_issue(
    results: Sequence[JobResult], incident: Incident, rules: Rules
) -> list[Assignment]:
    """Shares an issue's failures out among its owners."""
    failures = [failure for result in results for failure in result.failures]
    names = incident.owners
    theirs = [[name for name in owners(f, rules) if name in names] for f in failures]
    # Whoever owns none of them, as the fallback team of a shared fault, gets them all.
    idle = set(names).difference(*theirs)
    assignments = []
    for failure, own in zip(failures, theirs, strict=True):
        told = [name for name in names if name in own or name in idle or not own]
        assignments += [Assignment(name, failure) for name in told] or [Assignment(None, failure)]
    return assignments
