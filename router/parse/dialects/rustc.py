"""Errors of rustc and Clippy."""

from itertools import takewhile

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding

_POSITION = r"(\S+\.rs):(\d{1,9}):\d++"
_ERROR = r"error(?:\[E\d++\])?: (.+)"


class Rustc(Dialect):
    triggers = ("error[E", "error: ")

    def read(self, line: str) -> None:
        if found := rx(_ERROR).match(line):
            if position := rx(rf"\s*+--> {_POSITION}").match("".join(self.log.ahead(1))):
                self._report(found[1], Place(position[1], int(position[2])))
        # --message-format short
        elif ".rs:" in line and (found := rx(f"{_POSITION}: {_ERROR}").match(line)):
            self._report(found[3], Place(found[1], int(found[2])))

    def _report(self, message: str, place: Place) -> None:
        notes = list(takewhile(str.strip, self.log.ahead(20)))
        kind = Kind.LINT if any("clippy" in note for note in notes) else Kind.BUILD
        excerpt = notes if "--> " in "".join(notes[:1]) else []
        self.results.report(finding(kind, Error(message), place=place, excerpt=excerpt))
