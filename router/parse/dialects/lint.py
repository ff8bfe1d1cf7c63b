"""lintrunner, its annotations for Actions, and mypy."""

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults

_FILE = r"\s*+>>> (?:Lint for (.+):|General linter failure:)$"
_PROBLEM = r"  (Error|Warning|Advice|Disabled) \(([\w-]++)\) (.+)"
_MARKED_LINE = r"\s++>>> ++(\d{1,9}) ++\|"
_ANNOTATION = r"::(?:error|warning) ((?:[^:]|:(?!:))*+)::(.*)"
_MYPY = r"([^\s:]+\.pyi?):(\d{1,9})(?::\d++)?: error: (.+  \[[\w-]++\])$"


class Lint(Dialect):
    triggers = (">>> Lint for ", ">>> General linter", "::error ", "::warning ", "error: ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._files: set[str | None] = set()

    def read(self, line: str) -> None:
        if found := rx(_FILE).match(line):
            self._files.add(found[1])
            self._read_file(found[1])
        elif found := rx(_ANNOTATION).match(line):
            self._read_annotation(found[1], found[2])
        elif found := rx(_MYPY).match(line):
            self._report(found[3], Place(found[1], int(found[2])))

    def _read_file(self, path: str | None) -> None:
        self.log.take(str.strip)
        while headers := self.log.take(lambda line: not rx(_PROBLEM).match(line), limit=1):
            body = self.log.take(lambda line: line.strip() and not line.startswith(("   ", "---")))
            header = rx(_PROBLEM).match(headers[0])
            if not header or header[1] == "Disabled":
                continue
            marked = next(filter(None, map(rx(_MARKED_LINE).match, body)), None)
            text = " ".join("\n".join(line.strip() for line in body).partition("\n\n")[0].split())
            place = Place(path, int(marked[1]) if marked else None) if path else None
            self._report(f"{header[2]} {header[3]}: {text}", place)

    def _read_annotation(self, properties: str, message: str) -> None:
        fields = dict(field.strip().partition("=")[::2] for field in properties.split(","))
        # lintrunner's annotations repeat its text. Other tools annotate failed tests.
        if "file" not in fields or fields["file"] in self._files or self._tests_failed():
            return
        number = rx(r"\d{1,9}$").match(fields.get("line", ""))
        text = message.replace("%0A", "\n").replace("%25", "%")
        place = Place(fields["file"], int(number[0]) if number else None)
        self._report(f"{fields['title']}: {text}" if "title" in fields else text, place)

    def _tests_failed(self) -> bool:
        return self.results.tests_failed or self.results.build_failed

    def _report(self, message: str, place: Place | None) -> None:
        self.results.report(finding(Kind.LINT, Error(message), place=place))
