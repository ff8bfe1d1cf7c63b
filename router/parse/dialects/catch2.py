"""Catch2's console reporter, alone or under ctest."""

from collections import deque
from re import Match

from router.model.failure import Finding, Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import finding
from router.parse.results import LogResults
from router.parse.traces.catch2 import FAILED, catch2_error

# `ctest -V` numbers each line.
_PLACE = r"((?:\d++: )?)(\S.{0,500}?)[:(](\d{1,9})\)?"
_END = r"^(?:\d++: )?test cases: | Test ++#\d++: "
_RULE, _DOTS = "-" * 79, "." * 79
# With -s, a test's passing checks come between its heading and its failure.
_HEADING_DISTANCE = 1000


class Catch2(Dialect):
    triggers = (f": {FAILED}", " failed", " Test ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._last_end = 0
        # A test that may fail is printed like any other, so these wait for the closing counts.
        self._failed: deque[Finding] = deque()

    def read(self, line: str) -> None:
        if line.endswith(FAILED) and (found := rx(rf"{_PLACE}: {FAILED}").fullmatch(line)):
            self._read_failure(found)
        elif self._failed and rx(_END).search(line):
            if " as expected" in line and not rx(r" failed(?! as)").search(line):
                self._failed.clear()
            self.finish()

    def _read_failure(self, found: Match[str]) -> None:
        margin = found[1]
        before = self.log.before(_HEADING_DISTANCE, self._last_end)
        self._last_end = self.log.next
        # A section's later failures have no heading, and mostly follow from its first.
        if heading := _heading([text.removeprefix(margin) for text in before]):
            body = self.log.take(lambda text: text == margin.strip(), limit=50)
            frames = (Place(found[2], int(found[3])),)
            error = catch2_error([text.removeprefix(margin) for text in body], frames)
            test, place = heading
            self._failed.append(
                finding(
                    Kind.TEST, error, test=test, runner="catch2", place=place, module=place.path
                )
            )

    def finish(self) -> None:
        while self._failed:
            self.results.report(self._failed.popleft())


def _heading(lines: list[str]) -> tuple[str, Place] | None:
    """The name and place in the last heading. The name is "test/section", as in a report."""
    text = "\n".join(["", *lines]).rpartition(f"\n{_DOTS}")[0]
    text, _, position = text.rpartition(f"\n{_RULE}\n")
    _, rule, title = text.rpartition(f"\n{_RULE}\n")
    found = rx(_PLACE).fullmatch(position.replace("\n", ""))
    if not found or not rule:
        return None
    # A long name is wrapped. A section is indented, and a scenario's steps are aligned.
    name = rx(r"\n  (?! )|\n ++(?=(?:And )?\w++: )").sub("/", title)
    return " ".join(name.split()), Place(found[2], int(found[3]))
