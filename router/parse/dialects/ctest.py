"""CTest. A test whose own framework names what failed is reported by that framework's dialect."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Finding, Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.error_line import find_error_line
from router.parse.finding import Error, finding
from router.parse.ranks import Rank
from router.parse.results import LogResults
from router.parse.traces.sanitizers import sanitizer_error

_RESULT = (
    r"\s*+(?:\d++/\d++ )?Test ++#(\d++): (.{1,1000}?) \.*+ *+(?:\*\*\*|(?=Passed|Sub|Child))(.*)"
)
_LISTED = r"\s++(\d++) - (.{1,1000}) \(([^()]{1,40}+)\)(?:\s[^()]*+)?$"
_STARTED = r"\s++Start ++\d++: (.+)"
_LAST_LINES = 100
_NOT_FAILURES = ("Skipped", "Disabled", "Not Run (Disabled)")
_SOURCE = r"(\S{1,500}?\.(?:c|cc|cpp|cxx|cu|h|hpp|mm))[:(](\d{1,9})"


class _Failed(Struct):
    name: str
    status: str
    # Where its output starts, and how many failures had been reported before it.
    start: int
    reported: int


class CTest(Dialect):
    triggers = (" Test ", "% tests ", "The following tests FAILED", "Test project ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._failed: _Failed | None = None
        self._seen: set[str] = set()
        self._reported = results.reported
        # With -V, where the output of the running test starts.
        self._verbose = 0
        self._project = ""

    def read(self, line: str) -> None:
        if found := rx(_RESULT).match(line):
            self.finish()
            self._read_result(found[2], found[3])
        elif rx(r"\d++% tests passed").match(line):
            self.finish()
            self.results.moved_on()
            self.results.scopes.program = ""
        elif line.startswith("Test project "):
            self.finish()
            self._project, self._verbose = line, 0
        elif line.startswith("The following tests FAILED"):
            self.finish()
            self._read_list()
        elif rx(r"\d++: Test command: ").match(line):
            self.finish()
            self._verbose, self._reported = self.log.next, self.results.reported
            for started in filter(None, map(rx(_STARTED).match, self.log.before(3))):
                self._enter(started[1])

    def finish(self) -> None:
        failed, self._failed = self._failed, None
        if not failed or self.results.reported > failed.reported:
            return
        own = takewhile(lambda line: not rx(_STARTED).match(line), self.log.since(failed.start))
        self._report(failed.name, failed.status, list(own))

    def _enter(self, name: str) -> None:
        """Makes a CTest test the current scope, since two programs may share test names."""
        self.results.scopes.program = f"{self._project} {name}"

    def _read_result(self, name: str, rest: str) -> None:
        status = " ".join(rx(r"\s[\d.]++ sec$").sub("", rest).replace("***", " ").split())
        status = status.removesuffix(" Exception:")
        self._enter(name)
        if status == "Passed":
            self.results.program_passed()
        elif not status.startswith(_NOT_FAILURES):
            self._seen.add(name)
            if not self._verbose:
                self._failed = _Failed(name, status, self.log.next, self.results.reported)
            elif self.results.reported == self._reported:
                # With -V the output comes before the result, numbered.
                numbered = (
                    rx(r"\d++: (?!Test |Working Dir)(.*)").match(x)
                    for x in self.log.since(self._verbose)
                )
                self._report(name, status, [found[1] for found in numbered if found])

    def _read_list(self) -> None:
        while lines := self.log.take(lambda line: not rx(_LISTED).match(line), limit=1):
            found = rx(_LISTED).match(lines[0])
            if found and found[2] not in self._seen and not found[3].startswith(_NOT_FAILURES):
                self._enter(found[2])
                self._report(found[2], found[3], [])
        self.results.scopes.program = ""

    def _report(self, name: str, status: str, output: list[str]) -> None:
        self.results.report(ctest_finding(name, status, output))


def ctest_finding(name: str, status: str, output: Sequence[str]) -> Finding:
    """The finding for a CTest test whose output no framework's dialect has read."""
    last = output[-_LAST_LINES:]
    best = find_error_line(last)
    error, place = Error(status), None
    if sanitized := sanitizer_error(output):
        error = sanitized
    elif best and best.rank >= Rank.COMPLAINT and status != "Timeout":
        error = best.error
        if found := rx(_SOURCE).match(last[best.index].strip()):
            place = Place(found[1], int(found[2]))
            error = replace(error, frames=(place,))
    return finding(Kind.TEST, error, test=name, runner="ctest", place=place)
