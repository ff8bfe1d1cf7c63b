"""XCTest under xcodebuild or `swift test`, and errors of the Swift compiler."""

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults

# "-[Module.Class test]" on Apple's systems, "Class.test" on Linux and in parallel runs.
_NAME = r"(?:-\[(\S++) ([^\]]++)\]|(?:([\w./]+)[./])?(\w++)(?:\([\w:]*+\))?)"
_RESULT = rf"Test [Cc]ase '{_NAME}' (passed|failed|started)(?: on '(?:Clone \d++ of )?(.*?) - )?"
_AT = r"([^:]{1,1000}+):(\d{1,9})"
_ASSERTION = rf"{_AT}: error: {_NAME} : (.*)"
_COMPILER = rf"{_AT}:\d++: error: (.+)"
_FATAL = r"(?:\S+\.swift:\d++: )?(Fatal error: .+)"
_LISTED = rf"\s++{_NAME}$"


class XCTest(Dialect):
    triggers = ("' failed", "' passed", "error: ", "Failing tests:")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        # Each failed test's class, as first printed, and the device that it failed on.
        self._failed: dict[str, tuple[str, str | None]] = {}
        # The test whose running attempt has shown its first error.
        self._explained: str | None = None

    def read(self, line: str) -> None:
        text = line.strip()
        if found := rx(_RESULT).match(text):
            self._read_result(*_names(found.groups()), found[5], found[6])
        elif found := rx(_ASSERTION).match(text):
            place = None if found[1] == "<unknown>" else Place(found[1], int(found[2]))
            self._report(*_names(found.groups()[2:]), found[7], place)
        elif (found := rx(_COMPILER).match(text)) and found[1].endswith(".swift"):
            place = Place(found[1], int(found[2]))
            self.results.report(finding(Kind.BUILD, Error(found[3]), place=place))
        elif "Fatal error: " in text and (found := rx(_FATAL).match(text)):
            self._read_crash(found[1])
        elif text == "Failing tests:":
            for entry in self.log.take(lambda entry: not entry[:1].isspace()):
                if (found := rx(_LISTED).match(entry.rstrip())) and entry.rstrip()[-1] in ")]":
                    class_name, method = _names(found.groups())
                    if _test(class_name, method) not in self._failed:
                        self._report(class_name, method, None, None)

    def _read_result(self, class_name: str, method: str, status: str, device: str | None) -> None:
        test = _test(class_name, method)
        if status == "failed":
            self._report(class_name, method, None, None, device)
        elif status == "passed" and self._failed.get(test) == (class_name, device):
            self.results.passed("xctest", test, class_name or None)
        self._explained = None

    def _read_crash(self, message: str) -> None:
        results = filter(None, map(rx(_RESULT).match, reversed(self.log.before(50))))
        last = next(results, None)
        if last and last[5] == "started":
            self._report(*_names(last.groups()), message, None)

    def _report(
        self,
        class_name: str,
        method: str,
        message: str | None,
        place: Place | None,
        device: str | None = None,
    ) -> None:
        test = _test(class_name, method)
        if test == self._explained:
            return
        self._explained, self._failed[test] = test, (class_name, device)
        error = Error(message, frames=(place,) if place else ())
        self.results.report(
            finding(
                Kind.TEST, error, test=test, runner="xctest", place=place, module=class_name or None
            )
        )


def _names(groups: tuple[str, ...]) -> tuple[str, str]:
    return groups[0] or groups[2] or "", groups[1] or groups[3]


def _test(class_name: str, method: str) -> str:
    """The id "Class.method", without the module, which only some lines give."""
    return f"{class_name.rpartition('.')[2]}.{method}".removeprefix(".")
