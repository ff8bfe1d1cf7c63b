"""The command that failed in a parallel build, whose other commands go on printing."""

from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from router.model.failure import Finding, Kind
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.error_line import find_error_line
from router.parse.results import LogResults

_NINJA_FAILED = "FAILED: "
_NINJA_STOPPED = "ninja: build stopped"
_NEXT_COMMAND = r"\s*+(?:\[\d++/\d++\] |ninja: |FAILED: )"
_MAKE_WAITS = "*** Waiting for unfinished jobs"
_OUTPUT_LINES = 60


class BuildCommands(Dialect):
    """Finds a failed ninja or make command that no compiler error or traceback explains."""

    triggers = (_NINJA_FAILED, _NINJA_STOPPED, _MAKE_WAITS)

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        # The output of ninja's first failed command, and where it starts.
        self._failed: tuple[list[str], int] | None = None

    def read(self, line: str) -> None:
        if self.results.build_failed:
            return
        if line.lstrip().startswith(_NINJA_FAILED) and not self._failed:
            ahead = self.log.ahead(_OUTPUT_LINES)
            printed = list(takewhile(lambda text: not rx(_NEXT_COMMAND).match(text), ahead))
            # ninja repeats the command before its output.
            self._failed = printed[1:], self.log.position
        elif _NINJA_STOPPED in line and self._failed:
            (output, start), self._failed = self._failed, None
            self._add(output, start, Kind.BUILD)
        elif _MAKE_WAITS in line and not self.results.candidates:
            # make runs tests and scripts as often as builds.
            self._add(self.log.before(_OUTPUT_LINES), self.log.step_start, Kind.ERROR)

    def _add(self, output: list[str], start: int, kind: Kind) -> None:
        if all(earlier.position <= start for earlier in self.results.candidates):
            self.results.add_candidate(partial(_read, output, kind), self.log.next)


def _read(output: list[str], kind: Kind) -> Finding | None:
    if not (error := find_error_line(output)):
        return None
    found = error.finding
    return replace(found, kind=kind) if found.kind is Kind.ERROR else found
