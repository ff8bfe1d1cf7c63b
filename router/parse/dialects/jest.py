"""Jest."""

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults
from router.parse.traces import indent
from router.parse.traces.js import js_error, spec_place

# Lerna, Turborepo and pnpm start each line with the package's name.
_MARGIN = r"((?:\S{1,200}(?: \S{1,50})?: )?)"
# A project's name may stand before the file.
_FILE = (
    _MARGIN + r" ?FAIL ++(?:\S.{0,99}? )??(\S+\.(?:[cm]?[jt]sx?|coffee|vue))(?: \([^()]*+\))?\s*+$"
)
_TITLE = _MARGIN + r" {0,2}● (\S.*)"
_RETRIED = r"\s*+LOGGING RETRY ERRORS ++(.+)"
_NOTICES = r"Console$|(?:Validation|Deprecation) (?:Warning|Error)|Cannot log after|process\.exit "
_WHOLE_FILE = "Test suite failed to run"


class Jest(Dialect):
    triggers = ("FAIL ", "● ", "LOGGING RETRY ERRORS")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._file: str | None = None

    def read(self, line: str) -> None:
        if found := rx(_TITLE).match(line):
            title = found[2].strip()
            if not rx(_NOTICES).match(title) and self._is_jests(title):
                self._read_failure(title, self._body(found[1]))
        elif found := rx(_FILE).match(line):
            self._file = found[2]
        elif found := rx(_RETRIED).match(line):
            # Retries precede the file's result, which reports the test again if it never passed.
            self.log.take(lambda text: "RETRY" not in text, limit=1)
            error = js_error(self._body(""))
            self._report(found[1].strip(), error, spec_place(error), recovered=True)

    def _is_jests(self, title: str) -> bool:
        """Whether a "●" line is Jest's and not systemd's, even if no "FAIL file" came first."""
        if self._file or " › " in title:  # noqa: RUF001
            return True
        return spec_place(js_error(self.log.ahead(40))) is not None

    def _body(self, margin: str) -> list[str]:
        def ends(line: str) -> bool:
            text = line[len(margin) :]
            return bool(text.strip()) and indent(text) < 4

        return [line[len(margin) :] for line in self.log.take(ends)]

    def _read_failure(self, title: str, body: list[str]) -> None:
        error = js_error(body)
        place = spec_place(error)
        if file := self._file:
            lines = (frame.line for frame in error.frames if frame.path.endswith(file))
            place = Place(file, next(lines, None))
        if title == _WHOLE_FILE:
            self._report(self._file, error, place)
        elif any(map(str.strip, body)):
            self._report(title.replace(" › ", " "), error, place)  # noqa: RUF001

    def _report(
        self, test: str | None, error: Error, place: Place | None, *, recovered: bool = False
    ) -> None:
        # Titles repeat from file to file, so the file has to be part of a test's identity.
        module = place.path if place else None
        self.results.report(
            finding(
                Kind.TEST,
                error,
                test=test,
                runner="jest",
                place=place,
                module=module,
                recovered=recovered,
            )
        )
