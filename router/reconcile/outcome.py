"""What is reconciled, and what came of it."""

from collections.abc import Sequence

from msgspec import Struct, field

from router.attribute import merge
from router.deliver.order import Report
from router.model.diagnostics import Diagnostics
from router.model.failure import Failure, Problem
from router.model.github import Run
from router.model.identity import ProblemKey
from router.model.incident import Incident
from router.model.ledger import Click, TrackedFailure
from router.model.targets import Target
from router.plan.notices import Decision
from router.plan.reasons import Reason
from router.plan.status import FailureState
from router.sources.local import LocalFiles
from router.sources.runs import ALL_FRESH, Freshness
from router.triage.standing import StandingProblem


class Prompt(Struct, frozen=True, kw_only=True):
    """What came with the call for a reconcile."""

    clicks: Sequence[Click] = ()
    local: LocalFiles | None = None
    # The commit that the local files are of. For a pull request, empty means its head.
    commit: str = ""
    # The runs whose events prompted it. A listing may not have them yet.
    runs: Sequence[Run] = ()
    # A green run prompted it, which saves looking into unfinished runs.
    after_green: bool = False
    # A person or a script has asked, so what no event would lead to is worth its requests too.
    in_full: bool = False
    freshness: Freshness = ALL_FRESH


class Outcome(Struct, frozen=True, kw_only=True):
    """All that came of one reconcile."""

    # One for a pull request; for a branch, one per issue that is open or has just been closed.
    reports: tuple[Report, ...] = ()
    # For a branch, this includes what fails on its newest runs without having an issue.
    failures: tuple[Failure, ...] = ()

    # Only for a branch: its name, or its newest tag.
    branch: str = ""
    # Its name in the history, which for a tag is the pattern. See `WatchedBranch.name`.
    watched_as: str = ""
    # Why it can get no issues, if it cannot.
    unwatched: Reason | None = None
    # The page and the commit of each failing job, by its name.
    jobs: dict[str, tuple[str | None, str]] = field(default_factory=dict)
    # Why each failure that has no issue of its own pings nobody.
    unfiled: dict[ProblemKey, Decision] = field(default_factory=dict)
    # Breaks with only a generic line, which need one more red run for their issue.
    forming: tuple[Incident, ...] = ()
    # What is red or flaky there, as the CI health issue lists it.
    health: tuple[StandingProblem, ...] = ()
    # When time alone next changes something there.
    wake_at: int | None = None

    # Where each open failure stands with its owners, and those that have yet to be run again.
    states: tuple[FailureState, ...] = ()
    not_run_again: tuple[TrackedFailure, ...] = ()
    # The names in owners.yaml and the repository's page. None and empty if the rules went unread.
    teams: tuple[str, ...] | None = None
    repository_url: str = ""
    # GitHub's id of the repository, which outlasts a new name.
    repository_id: int = 0
    # For a pull request: the logins whose reply answers a ping, or None if they are not known.
    repliers: frozenset[str] | None = None
    # The workflows whose green run could change something, or None if they are not known.
    awaited: frozenset[int] | None = None
    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    # A problem was of the passing kind, so reconciling again may get further, from `retry_at` on.
    retry: bool = False
    retry_at: int | None = None
    # The pull requests and branches that need a reconcile because of this one.
    follow_ups: tuple[Target, ...] = ()


def outcome_of(
    reports: Sequence[Report],
    failures: Sequence[Failure],
    diagnostics: Diagnostics,
    follow_ups: Sequence[Target] = (),
) -> Outcome:
    return Outcome(
        reports=tuple(reports),
        failures=tuple(failures),
        not_run_again=tuple(
            entry
            for report in reports
            for entry in report.ledger.seen
            if entry.state == "waiting" and not report.subject.closed
        ),
        problems=tuple(dict.fromkeys(diagnostics.problems)),
        warnings=tuple(dict.fromkeys(diagnostics.warnings)),
        retry=diagnostics.retry,
        retry_at=diagnostics.retry_at,
        follow_ups=tuple(follow_ups),
    )


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    """Adds up several outcomes, as for a run that belongs to several pull requests."""
    return Outcome(
        reports=tuple(report for outcome in outcomes for report in outcome.reports),
        failures=tuple(merge(failure for outcome in outcomes for failure in outcome.failures)),
        unfiled={key: why for outcome in outcomes for key, why in outcome.unfiled.items()},
        forming=tuple(incident for outcome in outcomes for incident in outcome.forming),
        problems=tuple(dict.fromkeys(p for outcome in outcomes for p in outcome.problems)),
        warnings=tuple(dict.fromkeys(w for outcome in outcomes for w in outcome.warnings)),
        retry=any(outcome.retry for outcome in outcomes),
        retry_at=max((outcome.retry_at or 0 for outcome in outcomes), default=0) or None,
    )
