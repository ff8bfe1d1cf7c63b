"""A sanitizer's report that no test runner accounts for."""

from functools import partial

from router.model.failure import Finding, Kind
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import finding
from router.parse.results import LogResults
from router.parse.traces.sanitizers import (
    LINES_BEFORE_STACK,
    is_frame,
    sanitizer_error,
    starts_report,
)

_AFTER_REPORT = r"Sanitizer: |\[  |Test ++#"
_REPORT_LINES = 500


class Sanitizers(Dialect):
    triggers = ("Sanitizer: ", " runtime error: ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._last: list[str] = []

    def read(self, line: str) -> None:
        if self._last and "Sanitizer: reported " in line:
            # ThreadSanitizer lets the program run on, and fails it at its end.
            self.results.add_candidate(partial(_read, self._last), self.log.next)
        if not starts_report(line):
            return
        lines = [line]
        if "Sanitizer: " in line:
            lines += self.log.take(_ends_heading, LINES_BEFORE_STACK)
        elif self.results.in_test:
            # Undefined behaviour is mostly survived. If it is not, the test's crash reports it.
            return
        lines += self.log.take(lambda text: not is_frame(text))
        if "Sanitizer: " in line:
            # The other stacks and the summary would pass for later errors.
            self.log.take(rx(_AFTER_REPORT).search, _REPORT_LINES)
            self.log.take(lambda text: "SUMMARY: " not in text, limit=1)
        self.results.add_candidate(partial(_read, lines), self.log.next)
        self._last = lines


def _ends_heading(line: str) -> bool:
    return is_frame(line) or "[  " in line


def _read(lines: list[str]) -> Finding | None:
    error = sanitizer_error(lines)
    return finding(Kind.ERROR, error) if error else None
