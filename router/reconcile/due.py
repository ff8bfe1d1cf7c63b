"""Tells whether a pull request has shown something that is due for an issue."""

from router.model.identity import key_of
from router.model.ledger import Ledger
from router.plan.breaks import runs_needed
from router.plan.standing import standing_problems
from router.reconcile.judge import Judgement
from router.rules import Rules
from router.triage.incidents import OpenIssues
from router.triage.sightings import by_problem, with_pulls


def awaits_issue(ledger: Ledger, number: int, judged: Judgement, rules: Rules, now: int) -> bool:
    """Whether a failure here is due for an issue, which only trunk's reconcile opens."""
    if not (rules.incidents and ledger.pull and judged.history.sightings):
        return False
    history = with_pulls(judged.history, [(number, ledger.pull, ledger.sightings)], now)
    due, sightings = standing_problems(history, rules), by_problem(history.sightings)
    issues = OpenIssues(judged.issues.incidents)
    return any(
        key_of(failure) in due
        or runs_needed(failure, sightings.get(key_of(failure), ()), rules) == 1
        for result in judged.results
        for failure in (sighting.failure for sighting in result.sightings)
        if not issues.listing(failure)
    )
