"""What a job's result on one commit can prove."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Evidence, Failure, Kind, Result, Verdict
from router.model.github import JobStep, RunOrJob
from router.model.history import Sighting
from router.model.identity import ProblemKey

_COLLECTION = "collection"
# When a job that left no log is looked at again, in case its log was only late.
LATE_LOG_SECONDS = 600
# How long after a job's end its ping waits for a log that is out of reach.
LOG_WAIT_SECONDS = 3600
# The cause of the generic failure that then stands in for the log.
NO_LOG_CAUSE = "no-log"


class JobState(Enum):
    PASSED = auto()
    FAILED = auto()
    # Pending, skipped or cancelled, which proves nothing.
    OPEN = auto()

    @classmethod
    def of(cls, job: RunOrJob) -> "JobState":
        return cls.FAILED if job.failed else cls.PASSED if job.passed else cls.OPEN


class RunInfo(Struct, frozen=True, kw_only=True):
    """The Actions run that a job belongs to."""

    id: int
    workflow: int
    workflow_name: str
    # `run-name:` gives the run a name of its own, under which the first release stored its jobs.
    has_own_name: bool = False
    attempt: int = 1
    finished: bool = True
    # How many jobs GitHub would start if asked to run the failed ones again.
    unsuccessful: int = 0


class JobResult(Struct, frozen=True, kw_only=True):
    """The last attempt of one job that came to an end."""

    name: str
    commit: str
    state: JobState
    url: str | None = None
    # A passed job has some too: flakes, and tests that it does not fail for.
    failures: tuple[Failure, ...] = ()
    # The fingerprints of those that were too many to keep.
    omitted: frozenset[int] = frozenset()
    # False where the log went unread, so that a failure may be missing.
    complete: bool = True
    # Nothing of it could be read, so its one failure only says that.
    unread: bool = False
    # Its log was missing, empty or out of reach for an hour, and may yet turn up.
    no_log: bool = False
    # An outage kept its log on trunk from being read, so its verdicts may yet change.
    awaits_evidence: bool = False
    # What its failures add to the history, once they are judged.
    sightings: tuple[Sighting, ...] = ()
    # The commits that have fixed its failures on trunk.
    fixes: tuple[Evidence, ...] = ()

    # Local files have none of the rest.
    run: RunInfo | None = None
    job_id: int = 0
    # The step that failed.
    step: JobStep = JobStep()
    # The page of the attempt that failed, where a later one passed.
    failed_url: str | None = None
    # Seconds since the epoch.
    ended_at: int = 0
    # Its id in the run's newest attempt, which is the only one that GitHub runs again.
    newest_id: int = 0
    # It has had more than one attempt on this commit.
    reran: bool = False
    # When the attempt that is still running began.
    rerunning_since: int | None = None
    # The failures that the attempt before showed too, or, once judged, the push before.
    repeated: frozenset[ProblemKey] = frozenset()

    @property
    def failed(self) -> bool:
        return self.state is JobState.FAILED

    @property
    def wake_times(self) -> tuple[int, ...]:
        """When to try a missing log again, since no event tells that it has turned up."""
        is_waiting = self.no_log or self.unread or self.awaits_evidence
        waits = (LATE_LOG_SECONDS, LOG_WAIT_SECONDS) if is_waiting else ()
        return tuple(self.ended_at + wait for wait in waits)

    @property
    def step_url(self) -> str | None:
        """The job's page, opened at the step that failed. GitHub does not document the anchor."""
        page = self.failed_url or self.url
        return f"{page}#step:{self.step.number}:1" if page and self.step.number else page

    @property
    def is_unexplained(self) -> bool:
        """Whether the job failed with nothing but generic lines or runner faults."""
        return self.failed and self.complete and all(map(is_vague, self.failures))

    @property
    def lasting(self) -> list[Failure]:
        """The failures that are not flaky."""
        return [failure for failure in self.failures if failure.verdict != Verdict.FLAKY]


class JobProgress:
    """How far all shards of a job got."""

    def __init__(self, shards: Sequence[JobResult]) -> None:
        self.stages = set.intersection(*map(_stages, shards)) if shards else set()

    def would_show(self, kind: Kind, test: str | None = None) -> bool:
        """Whether this failure would have shown, had it been there."""
        return stage_of(kind, test) in self.stages


def stage_of(kind: Kind, test: str | None) -> str:
    """How far a job has to get to show such a failure."""
    # pytest runs no test at all once a file fails to import.
    is_whole_file = test and test.endswith(".py") and "::" not in test
    return _COLLECTION if kind == Kind.TEST and is_whole_file else kind


def _stages(result: JobResult) -> set[str]:
    if result.state == JobState.PASSED:
        return {*Kind, _COLLECTION}
    if result.state == JobState.OPEN or not result.complete or not result.failures:
        return set()
    failures = result.lasting or result.failures
    shown = {stage_of(f.kind, f.test) for f in failures if f.kind == Kind.TEST or not f.generic}
    if shown & {Kind.TEST, _COLLECTION}:
        shown |= {*Kind, _COLLECTION} - {Kind.TEST}
    return shown | {Kind.INFRA}


def is_specific(failure: Failure) -> bool:
    """Whether the failure can be recognised elsewhere, as even a test's bare `assert` can."""
    return not failure.generic or bool(failure.test and failure.error_type and not failure.message)


def is_vague(failure: Failure) -> bool:
    """Whether it is a runner fault or a generic line, which only its job tells from any other."""
    is_bare = failure.generic and not failure.test and failure.kind is not Kind.LINT
    return is_bare or failure.kind is Kind.INFRA


def results_of(result: Result, commit: str, job: str | None = None) -> list[JobResult]:
    """Turns the failures of local files into job results. An unnamed job is called ""."""
    found: dict[str, list[Failure]] = defaultdict(list)
    for failure in result.failures:
        for name in failure.jobs or ("",):
            found[name].append(replace(failure, jobs=(name,) if name else ()))
    results = []
    for name, failures in (found or {job or "": []}).items():
        state = JobState.OPEN if result.problems else JobState.PASSED
        if any(failure.verdict != Verdict.FLAKY for failure in failures):
            state = JobState.FAILED
        complete = not result.problems
        results.append(
            JobResult(
                name=name, commit=commit, state=state, failures=tuple(failures), complete=complete
            )
        )
    return results
