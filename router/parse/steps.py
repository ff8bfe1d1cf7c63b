"""Follows the steps of an Actions job, and finds what stopped one that no dialect explains."""

from router.model.failure import Finding, Kind
from router.model.patterns import rx
from router.parse.cursor import ERROR_MARK, STEP_FAILED, STEP_STARTS, Cursor
from router.parse.dialect import Dialect
from router.parse.error_line import ErrorLine, Rank, find_error_line
from router.parse.faults import fault_kind
from router.parse.finding import Error, finding
from router.parse.results import LogResults, StepStatus, likeliest
from router.parse.wrappers import is_wrapper

TRIGGERS = (ERROR_MARK, *STEP_STARTS)

_LAST_LINES = 120
_CANCELLED = r"##\[error\](?:The operation|A task|The run|The job) was cancel|##\[error\]Canceling"
# How other CI systems, make and the shell end a failed run.
_GAVE_UP = (
    r"(?i)(?:exit(?:ed with)? (?:code|status):?|exited with) [1-9]|^g?make\S*+ \*\*\*|build stopped"
    r"|^finished: failure|^npm err|^(?:\*\* )?(?:build|test) failed|^failed \((?:failures|errors)="
    r"|^=++ [1-9]\d*+ failed"
)
# How tools end a run that passed.
_SUCCEEDED = (
    r"(?:\[INFO\] )?BUILD SUCCESS|\*\* [A-Z ]{1,20}SUCCEEDED|test result: ok\.|Finished: SUCCESS"
    r"|Done\. Your build exited with 0|Job succeeded"
    r"|Tests: ++(?:\d++ (?:skipped|todo), )*+\d++ passed"
    r"|\[  PASSED  \] |(?:=++ )?\d++ passed\b|  congratulations :\)"
)
_CLOSING_LINES = 12


class StepTracker:
    """Reads the lines that start and end steps, and tells the results how each step ended."""

    def __init__(self, log: Cursor, results: LogResults) -> None:
        self._log = log
        self._results = results
        # The dialects that have seen a line of this step, by their index in the registry.
        self.dialects: dict[int, Dialect] = {}
        self._title = ""
        self._header = b""
        # The runner's last error in this step, and where it ends.
        self._error: tuple[str, int] | None = None
        self._cancelled = False
        self._any_failed = self._any_cancelled = False
        self._action_faults: dict[str, Finding] = {}

    def read(self, line: str) -> None:
        if line.startswith(STEP_STARTS):
            header = self._log.skip_group() if line[0] == "#" else None
            if header != b"":
                if self.dialects or self._action_faults or self._error or self._cancelled:
                    self._end(self._status_before_next_step())
                self._log.step_start = self._log.next
                self._title, self._header = line, header or b""
        elif rx(_CANCELLED).match(line):
            self._cancelled = True
        elif line.startswith(ERROR_MARK):
            self._error = line, self._log.next
            if line.startswith(STEP_FAILED):
                self._end(StepStatus.FAILED)

    def close(self, *, failed: bool) -> None:
        """Ends the last step. `failed`: the caller knows that the job did."""
        if self._error or (failed and not self._any_failed and not self._cancelled):
            self._end(StepStatus.FAILED)
        elif self._cancelled or self._title == STEP_STARTS[1]:
            self._end(self._status_before_next_step())
        else:
            self._end(StepStatus.PASSED if self._ends_well() else StepStatus.UNKNOWN)
        if failed and all(found.recovered for found in self._results.findings()):
            # A job that a person cancels does not count as failed, so this one lost its runner.
            lost = finding(Kind.INFRA, Error("The operation was canceled."))
            unexplained = finding(Kind.ERROR, Error(None))
            self._results.end_step(guess=lost if self._any_cancelled else unexplained)

    @property
    def _is_script(self) -> bool:
        return b"shell: " in self._header

    def _ends_well(self) -> bool:
        """Whether a log with no verdict of the runner's closes with a tool's good one."""
        closing = self._log.before(_CLOSING_LINES)
        good = [index for index, line in enumerate(closing) if rx(_SUCCEEDED).match(line)]
        if not good or any(map(rx(_GAVE_UP).search, closing[good[-1] :])):
            return False
        later = find_error_line(closing[good[-1] + 1 :])
        return not later or later.rank is Rank.ORDINARY

    def _status_before_next_step(self) -> StepStatus:
        if not self._error:
            return StepStatus.CANCELLED if self._cancelled else StepStatus.PASSED
        # A script that fails ends in the runner's verdict. Other marks in it are annotations.
        line, end = self._error
        goes_on = self._is_script and end < self._log.position
        verdict = fault_kind(line) or is_wrapper(line.removeprefix(ERROR_MARK))
        return StepStatus.PASSED if goes_on and not verdict else StepStatus.FAILED

    def _end(self, status: StepStatus) -> None:
        results = self._results
        if self._cancelled and not (self._error and fault_kind(self._error[0])):
            status = StepStatus.CANCELLED
        results.status = status
        for _, dialect in sorted(self.dialects.items()):
            dialect.finish()
        self.dialects.clear()
        fault = guess = None
        if status in (StepStatus.FAILED, StepStatus.UNKNOWN):
            fault, guess = self._what_stopped_it(status)
        if fault and fault.kind is Kind.INFRA and not self._is_script and self._title:
            self._action_faults[self._title] = fault
        elif status is StepStatus.PASSED and self._title in self._action_faults:
            results.retried(self._action_faults.pop(self._title))
        results.end_step(fault, guess)
        self._any_cancelled |= status is StepStatus.CANCELLED
        self._any_failed |= status in (StepStatus.FAILED, StepStatus.CANCELLED)
        self._error, self._cancelled = None, False
        self._log.step_start = self._log.next

    def _what_stopped_it(self, status: StepStatus) -> tuple[Finding | None, Finding | None]:
        """Either an error that certainly stopped the step, or a guess at one."""
        if self._results.step_is_explained:
            # A timeout is reported beside other failures, since the tests after it never ran.
            text = self._error[0].removeprefix(ERROR_MARK) if self._error else ""
            timed_out = fault_kind(text) is Kind.TIMEOUT
            return finding(Kind.TIMEOUT, Error(text)) if timed_out else None, None
        end = self._error[1] if self._error else self._log.position
        candidate, since = likeliest(self._results.candidates) or (None, 0)
        if candidate and status is StepStatus.UNKNOWN:
            return candidate, None
        lines = self._log.marked_before(end, _LAST_LINES, since)
        line = find_error_line(lines or [self._error[0] if self._error else ""])
        if candidate and not (line and _outweighs(line, far=len(lines) == _LAST_LINES)):
            return candidate, None
        if not line or (status is StepStatus.UNKNOWN and not self._looks_failed(line, lines)):
            return None, None
        certain = line.finding.kind is not Kind.ERROR or line.rank is Rank.OPERATOR
        return (line.finding, None) if certain else (None, line.finding)

    def _looks_failed(self, line: ErrorLine, lines: list[str]) -> bool:
        """Whether a log with no verdict of the runner's shows by itself that it failed."""
        # Actions ends every log with its cleanup, so this one was cut, most likely near its error.
        cut = self._log.has_timestamps and not self._results.has_moved_on
        return (cut and line.rank >= Rank.SIGNAL) or _ends_badly(line, lines)


def _outweighs(line: ErrorLine, *, far: bool) -> bool:
    """Whether a later line says more about the failure than the last traceback."""
    if line.finding.kind is not Kind.ERROR or line.rank > Rank.ERROR:
        return not line.finding.generic or far
    if line.rank < Rank.COMPLAINT:
        return False
    # The lines right after a traceback are the rest of its message, or its caller giving up.
    return far or (line.index > 3 and (line.is_last or line.rank is Rank.ERROR))


def _ends_badly(line: ErrorLine, lines: list[str]) -> bool:
    if any(rx(_GAVE_UP).search(line) for line in lines[-3:] if not line.startswith("+")):
        return True
    if line.rank is Rank.OPERATOR:
        return line.index >= len(lines) - 10
    faulty = line.finding.kind is not Kind.ERROR and line.rank > Rank.ORDINARY
    return line.is_last and (line.rank >= Rank.SIGNAL or faulty)
