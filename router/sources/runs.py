"""What the rest of the program may know of GitHub's runs and checks, beside their results.

Events, sweeps and reports start from runs, so they cannot go through `ci.py` alone. An import
contract keeps them to the names here.
"""

from router.sources.actions.attempts import (
    OWN_WORKFLOW,
    Attempt,
    ListedRun,
    is_ci,
    last_attempts,
    may_hold_failures,
    queued_pull,
)
from router.sources.actions.branch import NEWEST
from router.sources.actions.listings import latest_states, run_or_none
from router.sources.actions.results import JobReader
from router.sources.actions.source import ActionsSource, own_runs
from router.sources.actions.trunk import TRUNK_EVENTS, is_branch_run
from router.sources.actions.unfinished import ALL_FRESH, Freshness
from router.sources.checks.reader import CheckReader, counts_as_job

__all__ = [
    "ALL_FRESH",
    "NEWEST",
    "OWN_WORKFLOW",
    "TRUNK_EVENTS",
    "ActionsSource",
    "Attempt",
    "CheckReader",
    "Freshness",
    "JobReader",
    "ListedRun",
    "counts_as_job",
    "is_branch_run",
    "is_ci",
    "last_attempts",
    "latest_states",
    "may_hold_failures",
    "own_runs",
    "queued_pull",
    "run_or_none",
]
