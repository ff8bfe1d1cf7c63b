"""Swift Testing."""

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults

# The symbol before it depends on the system and the terminal.
_TEST = r'\s*+(?:\S{1,3}\s++)?Test ("[^\n]{0,500}?"|[^\s(]++\([^()\s]*+\))(?: \(aka [^\s]++\))?'
_ISSUE = rf"{_TEST} recorded an issue(?:.{{0,1000}}? at ([^:]{{1,300}}+):(\d{{1,9}}):\d++)?: (.*)"
_FAILED = rf"{_TEST}(?: with \d++ test cases?)? failed after "


class SwiftTesting(Dialect):
    triggers = (" recorded an issue", " failed after ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        # The files in which each name has failed. No suite is printed, and names repeat.
        self._files: dict[str, set[str | None]] = {}

    def read(self, line: str) -> None:
        if found := rx(_ISSUE).match(line):
            self._report(found[1], found[4], Place(found[2], int(found[3])) if found[2] else None)
        elif (found := rx(_FAILED).match(line)) and found[1] not in self._files:
            self._report(found[1], None, None)

    def _report(self, name: str, message: str | None, place: Place | None) -> None:
        file = place.path if place else None
        files = self._files.setdefault(name, set())
        if file not in files:
            files.add(file)
            error = Error(message, frames=(place,) if place else ())
            test = name.strip('"')
            self.results.report(
                finding(
                    Kind.TEST, error, test=test, runner="swift-testing", place=place, module=file
                )
            )
