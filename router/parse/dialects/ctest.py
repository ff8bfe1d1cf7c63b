"""CTest. A test whose own framework names what failed is reported by that framework's dialect."""

from itertools import takewhile

from msgspec import Struct

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.error_line import Rank, find_error_line
from router.parse.finding import Error, finding
from router.parse.results import LogResults

_RESULT = (
    r"\s*+(?:\d++/\d++ )?Test ++#(\d++): (.{1,1000}?) \.*+ *+(?:\*\*\*|(?=Passed|Sub|Child))(.*)"
)
_LISTED = r"\s++(\d++) - (.{1,1000}) \(([^()]{1,40}+)\)(?:\s[^()]*+)?$"
_NOT_FAILURES = ("Skipped", "Disabled", "Not Run (Disabled)")
_SOURCE = r"(\S{1,500}?\.(?:c|cc|cpp|cxx|cu|h|hpp|mm))[:(](\d{1,9})"


class _Failed(Struct):
    name: str
    status: str
    # Where its output starts, and how many failures had been reported before it.
    start: int
    reported: int


class CTest(Dialect):
    triggers = (" Test ", "% tests ", "The following tests FAILED")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._failed: _Failed | None = None
        self._seen: set[str] = set()
        self._reported = results.reported
        # With -V, where the output of the running test starts.
        self._verbose = 0

    def read(self, line: str) -> None:
        if found := rx(_RESULT).match(line):
            self.finish()
            self._read_result(found[2], found[3])
        elif rx(r"\d++% tests passed").match(line):
            self.finish()
            self.results.moved_on()
        elif line.startswith("The following tests FAILED"):
            self.finish()
            self._read_list()
        elif rx(r"\d++: Test command: ").match(line):
            self.finish()
            self._verbose, self._reported = self.log.next, self.results.reported

    def finish(self) -> None:
        failed, self._failed = self._failed, None
        if not failed or self.results.reported > failed.reported:
            return
        lines = self.log.before(100, failed.start)
        own = takewhile(lambda line: not rx(r"\s++Start ++\d++: ").match(line), lines)
        self._report(failed.name, failed.status, list(own))

    def _read_result(self, name: str, rest: str) -> None:
        status = " ".join(rx(r"\s[\d.]++ sec$").sub("", rest).replace("***", " ").split())
        status = status.removesuffix(" Exception:")
        if status == "Passed":
            self.results.passed("ctest", name)
        elif not status.startswith(_NOT_FAILURES):
            self._seen.add(name)
            if not self._verbose:
                self._failed = _Failed(name, status, self.log.next, self.results.reported)
            elif self.results.reported == self._reported:
                # With -V the output comes before the result, numbered.
                numbered = (
                    rx(r"\d++: (?!Test |Working Dir)(.*)").match(x)
                    for x in self.log.before(100, self._verbose)
                )
                self._report(name, status, [found[1] for found in numbered if found])

    def _read_list(self) -> None:
        while lines := self.log.take(lambda line: not rx(_LISTED).match(line), limit=1):
            found = rx(_LISTED).match(lines[0])
            if found and found[2] not in self._seen and not found[3].startswith(_NOT_FAILURES):
                self._report(found[2], found[3], [])

    def _report(self, name: str, status: str, output: list[str]) -> None:
        telling = find_error_line(output)
        error, place = Error(status), None
        if telling and telling.rank >= Rank.COMPLAINT and status != "Timeout":
            error = Error(telling.finding.message, telling.finding.error_type)
            if found := rx(_SOURCE).match(output[telling.index].strip()):
                place = Place(found[1], int(found[2]))
        self.results.report(finding(Kind.TEST, error, test=name, runner="ctest", place=place))
