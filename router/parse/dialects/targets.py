"""The test targets of Bazel and Buck, where no framework has named what failed in them."""

from router.model import Kind, Place
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.patterns import rx

_TARGET = r"([\w@]*+//([\w./+-]*+):\S++"
_BAZEL = rf"{_TARGET}) ++(?:\(cached\) )?(?:FAILED|TIMEOUT) in "
_BUCK = rf"\s++\u2717 {_TARGET}(?: - .+)?)"
_MOST_LISTED = 1000


class Targets(Dialect):
    triggers = (" FAILED",)

    def read(self, line: str) -> None:
        if self.outcome.tests_failed:
            return
        if rx(_BAZEL).match(line):
            self._report(_BAZEL, [line, *self.log.ahead(_MOST_LISTED)])
        elif rx(r"\d++ TESTS FAILED$").match(line):
            self._report(_BUCK, self.log.take(lambda text: not rx(_BUCK).match(text)))

    def _report(self, pattern: str, lines: list[str]) -> None:
        for found in filter(None, map(rx(pattern).match, lines)):
            error = Error("Timeout" if " TIMEOUT in " in found[0] else None)
            place = Place(found[2]) if found[2] else None
            self.outcome.report(finding(Kind.TEST, error, test=found[1], place=place))
