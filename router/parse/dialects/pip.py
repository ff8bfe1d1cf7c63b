"""A package that pip could not build."""

from functools import partial

from msgspec.structs import replace

from router.model.failure import Finding, Kind
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.error_line import find_error_line
from router.parse.finding import Error, finding
from router.parse.ranks import Rank
from router.parse.results import Candidate, LogResults, likeliest

_OUTPUT_LINES = 60
# A traceback that ends within this many bytes is part of the build's output.
_NEAR = 3000


class Pip(Dialect):
    triggers = (
        "This error originates from a subprocess",
        "Failed building ",
        "ERROR Backend subprocess exited",
        "Successfully installed",
    )

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._last = -_NEAR

    def read(self, line: str) -> None:
        if "Successfully installed" in line:
            # pip has other ways to install a package that it could not build. An indented line
            # is about the tools that a build needs, and that build is still to come.
            if not line.startswith(" "):
                self.results.moved_on()
        # A compiler's or CMake's error in the output has been reported already.
        elif not self.results.build_failed and self.log.position > self._last + _NEAR:
            self._last = self.log.position
            inner = [one for one in self.results.candidates if one.position > self._last - _NEAR]
            read = partial(_read, line.strip(), self.log.before(_OUTPUT_LINES), inner)
            self.results.add_candidate(read, self.log.next)


def _read(line: str, output: list[str], inner: list[Candidate]) -> Finding:
    if raised := likeliest(inner):
        found = raised[0]
    elif (best := find_error_line(output)) and best.rank >= Rank.COMPLAINT:
        found = best.finding
    else:
        # pip's own line is a wrapper, but it names the package, which is better than nothing.
        found = replace(finding(Kind.BUILD, Error(line)), generic=False)
    return replace(found, kind=Kind.BUILD) if found.kind is Kind.ERROR else found
