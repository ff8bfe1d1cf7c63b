"""PyTorch's run_test.py, which runs each test file in a process of its own and retries it."""

from functools import partial

from router.model.failure import Finding, Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults, likeliest

_LOG_FILE = r"PRINTING LOG FILE of (\S++)"
_FAILED = r"(\S++)(?: \d++/\d++)? failed!(?: (Received signal: \w++))?$"
_CONSISTENT = ("FAILED CONSISTENTLY: ", "The following tests failed consistently: ")


class RunTest(Dialect):
    triggers = ("PRINTING LOG FILE", " failed", "FAILED CONSISTENTLY", "Command took >")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._file: str | None = None
        self._printed: set[str] = set()
        self._start = log.step_start
        self._reported = results.reported

    def read(self, line: str) -> None:
        if found := rx(_LOG_FILE).match(line):
            self._file, self._start = found[1], self.log.position
            self._reported = self.results.reported
            self._printed.add(found[1])
        elif line.startswith("Command took >"):
            place = Place(f"{self._file}.py") if self._file else None
            read = partial(finding, Kind.TIMEOUT, Error(line), place=place)
            self.results.add_candidate(read, self.log.next)
        elif (found := rx(_FAILED).match(line)) and found[2] and found[1] not in self._printed:
            # Its log was never printed, so the closing list is all that tells of it.
            if not any(f"{found[1]}.py" in test for test in self.results.failing("pytest", 1000)):
                error = Error(f"{found[1]} died of {found[2].rpartition(' ')[2]}")
                self.results.report(finding(Kind.ERROR, error, place=Place(f"{found[1]}.py")))
        elif self.results.reported > self._reported:
            return
        elif line.startswith(_CONSISTENT):
            self._report_tests(line)
        elif (found := rx(_FAILED).match(line)) and found[1] == self._file:
            self._report_file(found[1], found[2])

    def _cause(self) -> Finding | None:
        suspect = likeliest(self.results.candidates, self._start)
        return suspect[0] if suspect else None

    def _report_tests(self, line: str) -> None:
        """Reports the tests that failed consistently, but hung or died before pytest said so."""
        listed = line.partition(": ")[2]
        cause = self._cause()
        error = Error(cause.message, cause.error_type, cause.frames) if cause else Error(None)
        for test in rx(r"'([^']++)'").findall(listed) if listed.startswith("[") else [listed]:
            place = Place(test.partition("::")[0])
            self.results.report(finding(Kind.TEST, error, test=test, runner="pytest", place=place))

    def _report_file(self, name: str, signal: str | None) -> None:
        """Reports what stopped a test file now, as with --keep-going later files would hide it."""
        cause = self._cause()
        if not cause:
            error = Error(f"{name} failed! {signal or ''}")
            cause = finding(Kind.ERROR, error, place=Place(f"{name}.py"))
        self.results.report(cause)
