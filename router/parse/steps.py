"""Follows the steps of a job, and finds what stopped one that no dialect explains."""

from collections import deque
from itertools import takewhile

from router.model.failure import Finding, Kind
from router.model.patterns import rx
from router.parse import limits, verdict_lines
from router.parse.cursor import ERROR_MARK, STEP_FAILED, STEP_STARTS, Cursor
from router.parse.dialect import Dialect
from router.parse.error_line import ErrorLine, find_error_line
from router.parse.faults import fault_kind
from router.parse.finding import Error, finding
from router.parse.ranks import Rank
from router.parse.results import LogResults, StepStatus, likeliest
from router.parse.wrappers import is_wrapper

_FULL_DISK = "No space left on device"
# Maven, Gradle and Ant
_BUILT = "BUILD SUCCESS"
TRIGGERS = (ERROR_MARK, *STEP_STARTS, *verdict_lines.TRIGGERS, _FULL_DISK, _BUILT)

_LAST_WORDS = "Cleaning up orphan processes"
# A program that printed this many lines after an error probably survived it.
_FAR = 120
_CANCELLED = r"##\[error\](?:The operation|A task|The run|The job) was cancel|##\[error\]Canceling"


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
        # An action's error may have more lines, which carry no mark.
        self._after_error: list[str] = []
        # The step's first line about a full disk, after which any command may fail in any way.
        self._full_disk: str | None = None
        self._cancelled = False
        self._any_failed = self._any_cancelled = False
        # A CI system other than Actions has said that a step failed.
        self._has_other_verdict = False
        self._steps_searched = 0
        self._action_faults: dict[str, Finding] = {}

    def start_steps(self, hits: list[int]) -> None:
        """Reads hits of `STEP_STARTS` that have no other hit between them."""
        later = deque(hits)
        while later and self._has_something_to_finish:
            self._start_step_at(later.popleft())
        # Most steps print nothing of interest, and then only the last of them has to be read.
        for hit in reversed(later):
            if self._start_step_at(hit):
                break

    def _start_step_at(self, hit: int) -> bool:
        unread = self._log.next
        if hit >= unread and self.start_step(self._log.move_to(hit)):
            return True
        self._log.next = unread
        return False

    def start_step(self, line: str) -> bool:
        """Ends the current step and starts the next. False if the line only looks like a start."""
        header = self._log.skip_group() if line.startswith(STEP_STARTS[0]) else b""
        if not (header or line.startswith(STEP_STARTS[1])):
            return False
        if self._has_something_to_finish:
            self._end(self._status_before_next_step())
        self._log.step_start = self._log.next
        self._title, self._header = line.rstrip(), header
        self._results.scopes.step_header = header
        self._results.scopes.step_command = self._title.removeprefix(STEP_STARTS[0])
        return True

    @property
    def _has_something_to_finish(self) -> bool:
        noted = self._error or self._cancelled or self._full_disk
        return bool(noted or self.dialects or self._action_faults)

    def read(self, line: str) -> None:
        """Reads a line that holds one of `TRIGGERS` and does not start a step."""
        if rx(_CANCELLED).match(line):
            self._cancelled = True
        elif line.startswith(ERROR_MARK):
            self._error = line, self._log.next
            if line.startswith(STEP_FAILED):
                self._after_error = []
                self._end(StepStatus.FAILED)
            elif not self._is_script:
                self._after_error = list(takewhile(str.strip, self._log.ahead(5)))
        elif line.startswith((_BUILT, f"[INFO] {_BUILT}")):
            self._results.moved_on()
        elif not self._title:
            # Within a step of Actions, another system's verdict is only some program's output.
            self._read_other_verdict(line)
        if _FULL_DISK in line and not self._full_disk and fault_kind(line):
            self._full_disk = line.removeprefix(ERROR_MARK).strip()

    def _read_other_verdict(self, line: str) -> None:
        if line.startswith(verdict_lines.STEP_START) or rx(verdict_lines.STEP_PASSED).match(line):
            self._end(StepStatus.PASSED)
        elif rx(verdict_lines.STEP_FAILED).match(line):
            self._error, self._has_other_verdict = (line, self._log.next), True
            self._end(StepStatus.FAILED)

    def close(self, *, failed: bool) -> None:
        """Ends the last step. `failed`: the caller knows that the job failed."""
        if self._error or (failed and not self._any_failed and not self._cancelled):
            self._end(StepStatus.FAILED)
        elif self._cancelled or self._title == STEP_STARTS[1] or self._results.tests_only:
            self._end(self._status_before_next_step())
        else:
            self._end_by_closing_lines()
        if failed and all(found.recovered for found in self._results.findings()):
            # A job that a person cancels does not count as failed, so this one lost its runner.
            lost = finding(Kind.INFRA, Error("The operation was canceled."))
            unexplained = finding(Kind.ERROR, Error(None))
            self._results.end_step(guess=lost if self._any_cancelled else unexplained)

    def _end_by_closing_lines(self) -> None:
        closing = self._log.before(verdict_lines.CLOSING_LINES)
        if any(map(rx(verdict_lines.JOB_PASSED).match, closing)):
            self._end(StepStatus.PASSED)
            self._results.job_passed()
        elif self._has_other_verdict or _LAST_WORDS in closing:
            # A failed step would have had its verdict by now.
            self._end(StepStatus.PASSED)
        elif any(map(rx(verdict_lines.JOB_FAILED).match, closing)):
            self._end(StepStatus.FAILED)
        else:
            self._end(StepStatus.PASSED if verdict_lines.ends_well(closing) else StepStatus.UNKNOWN)

    @property
    def _is_script(self) -> bool:
        return b"shell: " in self._header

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
        if status in (StepStatus.FAILED, StepStatus.UNKNOWN) and not results.tests_only:
            fault, guess = self._what_stopped_it(status)
        if fault and fault.kind is Kind.INFRA and not self._is_script and self._title:
            self._action_faults[self._title] = fault
        elif status is StepStatus.PASSED and self._title in self._action_faults:
            results.retried(self._action_faults.pop(self._title))
        results.end_step(fault, guess)
        self._any_cancelled |= status is StepStatus.CANCELLED
        self._any_failed |= status in (StepStatus.FAILED, StepStatus.CANCELLED)
        self._error, self._after_error, self._full_disk, self._cancelled = None, [], None, False
        self._log.step_start = self._log.next

    def _what_stopped_it(self, status: StepStatus) -> tuple[Finding | None, Finding | None]:
        """Either an error that certainly stopped the step, or a guess at one."""
        if self._results.step_is_explained:
            self._explain_vague_report()
            # A timeout is reported beside other failures, since the tests after it never ran.
            text = self._error[0].removeprefix(ERROR_MARK) if self._error else ""
            timed_out = fault_kind(text) is Kind.TIMEOUT
            return finding(Kind.TIMEOUT, Error(text)) if timed_out else None, None
        candidate, since = likeliest(self._results.candidates) or (None, 0)
        if candidate and status is StepStatus.UNKNOWN:
            return candidate, None
        if status is StepStatus.FAILED:
            # Failures before a retry are reported as tests, so only later lines can add an error.
            since = max(since, self._results.retry_end)
        lines = self._last_lines(since)
        line = find_error_line(lines or [self._error[0] if self._error else ""])
        said = lines[line.index].strip() if lines and line and line.kind is Kind.ERROR else None
        if candidate and said and said in (candidate.message or ""):
            # The line is a later one of the candidate's own message.
            return candidate, None
        if candidate and not (line and _outweighs(line, far=len(lines) >= _FAR)):
            return candidate, None
        if not line or (status is StepStatus.UNKNOWN and not self._looks_failed(line, lines)):
            return None, None
        if line.kind is not Kind.ERROR or line.rank is Rank.OPERATOR:
            for found in line.other_files():
                self._results.report(found)
            return line.finding, None
        if self._full_disk:
            return finding(Kind.INFRA, Error(self._full_disk)), None
        return None, line.finding

    def _last_lines(self, since: int = 0) -> list[str]:
        end = self._error[1] if self._error else self._log.position
        self._steps_searched += 1
        in_full = self._steps_searched <= limits.STEPS_SEARCHED_IN_FULL
        count = limits.STEP_LINES if in_full else limits.LATER_STEP_LINES
        lines = self._log.marked_before(end, count, since)
        return verdict_lines.before_cleanup(lines) + self._after_error

    def _explain_vague_report(self) -> None:
        """Replaces a report that only says that a task failed with the error printed above it."""
        vague = self._results.vague_report()
        if not vague or not vague.message:
            return
        lines, headline = self._last_lines(), vague.message.partition("\n")[0]
        echoes = [index for index, line in enumerate(lines) if headline in line]
        line = find_error_line(lines[: echoes[-1]]) if echoes else None
        if line and line.rank >= Rank.COMPLAINT:
            found = line.finding
            message = found.message if vague.generic else f"{found.message}\n{vague.message}"
            kind = vague.kind if found.kind is Kind.ERROR else found.kind
            error = Error(message, found.error_type, found.frames)
            place = found.place or vague.place
            self._results.replace_report(finding(kind, error, place=place, excerpt=found.excerpt))

    def _looks_failed(self, line: ErrorLine, lines: list[str]) -> bool:
        """Whether a log with no verdict of the runner's shows by itself that it failed."""
        # Actions ends every log with its cleanup, so this one was cut, most likely near its error.
        cut = self._log.has_timestamps and not self._results.has_moved_on
        near = line.index >= len(lines) - _FAR
        return (cut and near and line.rank >= Rank.SIGNAL) or verdict_lines.ends_badly(line, lines)


def _outweighs(line: ErrorLine, *, far: bool) -> bool:
    """Whether a later line says more about the failure than the last traceback or build command."""
    if line.kind is not Kind.ERROR or line.rank > Rank.ERROR:
        return not line.finding.generic or far
    if line.rank < Rank.COMPLAINT:
        return False
    # The lines right after a traceback are the rest of its message, or its caller giving up.
    return far or (line.index > 3 and (not line.lines_after or line.rank is Rank.ERROR))
