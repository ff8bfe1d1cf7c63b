"""RSpec: failed examples, and errors outside any example."""

from itertools import dropwhile, takewhile

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.traces import gist, indent

_TITLE = r"  \d++\) (.+)"
_OUTSIDE = r"An error occurred (?:while loading (\S+?)\.(?: |$)|in an? `\w++\(:\w++\)` hook)"
_LISTED = r"rspec '?(\S+?\.rb)(?::(\d{1,9})|\[[\d:]++\]'?) # (.+)"
_FRAME = r"\s*+# ((?:[A-Za-z]:)?[^:]++):(\d{1,9})(?::in [`'](.*)')?"
_RAISED = r"([A-Z]\w*+(?:::\w++)*+):$"
_SOURCE = "Failure/Error:"


class RSpec(Dialect):
    triggers = ("Failures:", "Failed examples:", "An error occurred ")

    def read(self, line: str) -> None:
        # Pending examples are listed in the same form, under another heading.
        if line == "Failures:" and any(map(rx(_TITLE).match, self.log.ahead(2))):
            self.log.take(rx(_TITLE).match, limit=1)
            while title := self.log.take(lambda text: not rx(_TITLE).match(text), limit=1):
                error = _error(self.log.take(_ends_failure))
                specs = (frame for frame in error.frames if frame.path.endswith("_spec.rb"))
                self._report(title[0].partition(") ")[2], error, next(specs, None))
        elif line == "Failed examples:":
            listed = self.log.take(lambda text: text and not text.startswith("rspec "))
            for found in filter(None, map(rx(_LISTED).match, listed)):
                if not self.results.has_failed("rspec", found[3]):
                    place = Place(found[1], int(found[2]) if found[2] else None)
                    self._report(found[3], Error(None), place)
        elif outside := rx(_OUTSIDE).match(line):
            lines = self.log.take(rx(rf"Finished in |No examples|{_OUTSIDE}").match, limit=200)
            if file := outside[1]:
                self._report(file.removeprefix("./"), _error(lines), Place(file))
            else:
                self.results.report(finding(Kind.ERROR, _error(lines)))

    def _report(self, test: str, error: Error, place: Place | None) -> None:
        self.results.report(finding(Kind.TEST, error, test=test, runner="rspec", place=place))


def _ends_failure(line: str) -> object:
    return line and (indent(line) < 2 or rx(_TITLE).match(line))


def _error(lines: list[str]) -> Error:
    """The first error, of the several that an example may collect."""
    quoted = list(dropwhile(lambda line: _SOURCE not in line, lines))
    said = list(takewhile(lambda line: not rx(_FRAME).match(line), quoted or lines))
    stack = takewhile(bool, map(rx(_FRAME).match, (quoted or lines)[len(said) :]))
    frames = (Place(f[1], int(f[2]), f[3]) for f in stack if f and "/gems/" not in f[1])
    # The failing line of source comes first. Where it spans lines, an empty one ends it.
    if quoted and said:
        said = list(dropwhile(bool, said)) if said[0].endswith(_SOURCE) else said[1:]
    said = [line.strip() for line in said if line.strip()]
    raised = rx(_RAISED).match(said[0]) if said else None
    message = gist(said[1:] if raised else said)
    return Error(message, raised[1] if raised else None, tuple(frames)[::-1])
