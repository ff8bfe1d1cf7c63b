"""Collects what the dialects find in one job's log, and decides what failed the job."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum, auto
from itertools import islice, takewhile

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Finding, Kind
from router.parse import limits
from router.parse.scopes import Scopes
from router.parse.wrappers import points_elsewhere

# Each script that calls another may add a traceback of its own after the real one.
_CANDIDATES_KEPT = 8


class StepStatus(Enum):
    PASSED = auto()
    FAILED = auto()
    CANCELLED = auto()
    # The log stops, or is not from Actions.
    UNKNOWN = auto()


class Candidate(Struct, frozen=True):
    """An error that the program may have survived. It is only parsed if its step fails."""

    read: Callable[[], Finding | None]
    # Where its text ends.
    position: int


class LogResults:
    """The failures that the dialects have reported so far, and the state of the current step."""

    def __init__(self, *, tests_only: bool = False) -> None:
        # The caller wants no other failure, so a step's last lines are not searched for one.
        self.tests_only = tests_only
        # How the step ended, for `Dialect.finish`.
        self.status = StepStatus.UNKNOWN
        # Grows with each failure reported, so a runner can tell whether its child explained itself.
        self.reported = 0
        # More failures came than are kept.
        self.overflowed = False
        self.has_moved_on = False
        # A test has started and not ended.
        self.in_test = False
        self.scopes = Scopes()
        self.candidates: deque[Candidate] = deque(maxlen=_CANDIDATES_KEPT)
        # Failures of this step that a later run undid, though the log does not show its command.
        self.assumed_retries: list[Finding] = []
        # Where the last run that undid a failure ended.
        self.retry_end = 0
        self._tests: dict[Hashable, Finding] = {}
        self._failing: dict[str | None, dict[str, None]] = defaultdict(dict)
        # The tests that failed in this step, each with the value that `reported` had then.
        self._failing_in_step: dict[Hashable, int] = {}
        self._builds: dict[Hashable, Finding] = {}
        self._in_step: dict[Hashable, Finding] = {}
        self._outlived: list[Finding] = []
        self._faults: dict[Hashable, Finding] = {}
        self._guesses: dict[Hashable, Finding] = {}

    def report(self, found: Finding) -> None:
        """Records a failure. A test's later attempt replaces its earlier one.

        A test counts even if its step passes. Anything else counts only if the step does not.
        """
        self.reported += not found.recovered
        self.has_moved_on |= found.recovered
        if found.kind is not Kind.TEST:
            self._keep(self._builds if found.kind is Kind.BUILD else self._in_step, [found])
            return
        key = (found.runner, found.module, found.test) if found.test else _key(found)
        earlier = self._tests.get(key)
        if earlier and found.generic and not earlier.generic:
            found = replace(earlier, recovered=found.recovered)
        if earlier or self._has_room(self._tests):
            self._tests[key] = found
            self._failing_in_step.pop(key, None)
            if found.recovered:
                self._failing[found.runner].pop(found.test or "", None)
            else:
                self.scopes.add_failure(key)
                self._failing_in_step[key] = self.reported
                self._failing[found.runner][found.test or ""] = None

    def passed(self, runner: str, test: str, module: str | None = None) -> None:
        """Records a pass, which makes an earlier failure of that test in this scope a flake."""
        self._passed((runner, module, test))

    def program_passed(self) -> None:
        """Records that every test of the current scope passed, though none was named."""
        self.scopes.settings = ()
        for key in list(self.scopes.failing_here()):
            self._passed(key)

    def _passed(self, key: Hashable) -> None:
        if (earlier := self._tests.get(key)) and self.scopes.add_pass(key):
            self.report(replace(earlier, recovered=True))

    def has_failed(self, runner: str, test: str, module: str | None = None) -> bool:
        found = self._tests.get((runner, module, test))
        return bool(found and not found.recovered)

    def failing(self, runner: str, most: int) -> list[str]:
        """The ids of the runner's tests that have failed so far, and not passed since."""
        return list(islice(self._failing[runner], most))

    def failed_tests(self, since: int = 0) -> list[Finding]:
        """The tests that failed in this step after `reported` was `since`, newest first."""
        newer = takewhile(lambda item: item[1] > since, reversed(self._failing_in_step.items()))
        return [self._tests[key] for key, _ in newer]

    def add_candidate(self, read: Callable[[], Finding | None], position: int) -> None:
        """Records an error that counts only if nothing better explains a failed step."""
        self.candidates.append(Candidate(read, position))

    def moved_on(self) -> None:
        """Notes that a test run or an install ended, so the step survived its earlier errors."""
        self.candidates.clear()
        self.has_moved_on = True
        if self._builds:
            self._outlived, self._builds = list(self._builds.values()), {}

    @property
    def build_failed(self) -> bool:
        return bool(self._builds)

    @property
    def tests_failed(self) -> bool:
        return bool(self._failing_in_step)

    @property
    def step_is_explained(self) -> bool:
        return bool(self._failing_in_step or self._builds or self._in_step)

    def vague_report(self) -> Finding | None:
        """The step's only failure, if that is not a test and leaves its reason to other lines."""
        if self._failing_in_step or len(self._builds) + len(self._in_step) != 1:
            return None
        (found,) = (*self._builds.values(), *self._in_step.values())
        return found if found.generic or points_elsewhere(found.message or "") else None

    def replace_report(self, found: Finding) -> None:
        """Puts a better reading in the place of the vague report."""
        self._builds, self._in_step = {}, {_key(found): found}

    def end_step(self, fault: Finding | None = None, guess: Finding | None = None) -> None:
        """Files a step's failures, with the `fault` that stopped it or a `guess` at its error."""
        if self.status is StepStatus.FAILED and self.assumed_retries:
            # The later run may have tested something else, so the first may have failed the step.
            for test in self.assumed_retries:
                self.report(test)
            fault = fault or (guess if guess and not guess.generic else None)
        self.assumed_retries = []
        found = [*self._builds.values(), *self._in_step.values()]
        if self.status is StepStatus.PASSED:
            self._outlived = found or self._outlived
        else:
            self._keep(self._faults, [*found, fault])
            # After a step has failed for certain, a later one probably only misses its results.
            self._keep(self._guesses, [] if self._faults else [guess])
        self._builds, self._in_step, self._failing_in_step = {}, {}, {}
        self.candidates.clear()
        self.scopes.end_step()
        self.status, self.has_moved_on, self.in_test = StepStatus.UNKNOWN, False, False

    def retried(self, fault: Finding) -> None:
        """Forgets a fault, because its step ran again and passed."""
        self._faults.pop(_key(fault), None)

    def job_passed(self) -> None:
        """Forgets all faults and guesses, because the CI system says that the job passed."""
        self._faults, self._guesses = {}, {}

    def findings(self) -> list[Finding]:
        tests, faults = list(self._tests.values()), list(self._faults.values())
        if any(not test.recovered for test in tests):
            # A test's own trouble can look like the machine's (pytorch/test-infra#3934).
            return tests + [fault for fault in faults if fault.kind is not Kind.INFRA]
        guesses = list(self._guesses.values())
        specific = [guess for guess in guesses if not guess.generic] + faults
        if specific or not guesses:
            return tests + specific
        # A script may carry on after an error, and fail at its end with no word of it.
        return tests + (self._outlived or guesses[:1])

    def _keep(self, store: dict[Hashable, Finding], findings: Iterable[Finding | None]) -> None:
        for found in findings:
            if found and self._has_room(store):
                store.setdefault(_key(found), found)

    def _has_room(self, store: dict[Hashable, Finding]) -> bool:
        self.overflowed |= len(store) >= limits.FAILURES
        return len(store) < limits.FAILURES


def likeliest(candidates: Sequence[Candidate], since: int = 0) -> tuple[Finding, int] | None:
    """The last candidate that is more than a wrapper, with its position."""
    vague = None
    for candidate in reversed(candidates):
        found = candidate.read() if candidate.position >= since else None
        # A bare `assert` has no message, but its frames say where it is.
        if found and (not found.generic or (found.frames and not found.message)):
            if not points_elsewhere(found.message or ""):
                return found, vague[1] if vague else candidate.position
            vague = vague or (found, candidate.position)
    return vague


def _key(found: Finding) -> Hashable:
    return found.kind, found.test, found.place and found.place.path, found.module, found.cause
