"""The test targets of Bazel and Buck, where no framework has named what failed in them."""

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults

_TARGET = r"[\w@]*+//([\w./+-]*+):\S++"
_BAZEL = rf"({_TARGET}) ++(?:\(cached\) )?(FAILED|TIMEOUT) in "
_BUCK = rf"\s++\u2717 ({_TARGET}(?: - .+)?)"


class Targets(Dialect):
    triggers = (" FAILED", " TIMEOUT in ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._has_reported = False

    def read(self, line: str) -> None:
        if self.results.tests_failed and not self._has_reported:
            return
        if found := rx(_BAZEL).match(line):
            self._report(found[1], found[2], "Timeout" if found[3] == "TIMEOUT" else None)
        elif rx(r"\d++ TESTS FAILED$").match(line):
            while found := rx(_BUCK).match(self.log.take_line() or ""):
                self._report(found[1], found[2], None)

    def _report(self, test: str, package: str, message: str | None) -> None:
        self._has_reported = True
        place = Place(package) if package else None
        self.results.report(finding(Kind.TEST, Error(message), test=test, place=place))
