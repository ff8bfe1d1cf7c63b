"""A package that pip, uv or build could not build."""

from msgspec.structs import replace

from router.model import Kind
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.telling import Rank, most_telling

_OUTPUT_LINES = 60


class Pip(Dialect):
    triggers = (
        "This error originates from a subprocess",
        "Failed building ",
        "ERROR Backend subprocess exited",
        "Successfully installed",
    )

    def read(self, line: str) -> None:
        if line.startswith("Successfully installed"):
            self.outcome.moved_on()
        # A compiler's or CMake's error in the output has been reported already.
        elif not self.outcome.build_failed and not line.startswith("+"):
            self._report(line.strip())

    def _report(self, line: str) -> None:
        found = self.outcome.confirm(self.log.position - 2000)
        if not found:
            telling = most_telling(self.log.before(_OUTPUT_LINES))
            if telling and telling.rank >= Rank.COMPLAINT:
                found = telling.finding
        if not found:
            self.outcome.report(finding(Kind.BUILD, Error(line)))
        elif found.kind is Kind.ERROR:
            self.outcome.report(replace(found, kind=Kind.BUILD))
        else:
            self.outcome.suspect(found, self.log.next)
