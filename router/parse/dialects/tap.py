"""The Test Anything Protocol, as Node.js, tape, Bats, Perl's Test::More and `prove` print it."""

from itertools import takewhile

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults
from router.parse.traces import gist, indent
from router.parse.traces.js import NODE_CANCELLED

_NOT_OK = r" *+not ok (?:(\d++)(?: -)?(?: |$)|- )(.*)"
_EXCUSED = r"(?i)(?<!\\)# *+(?:todo|skip)"
# `prove` hides the results, and passes on Test::More's notes.
_PERL_FAILED = r"(?:\S++ \.\.++ (?:\d++/\S++ )?)? *+# ++Failed test(?: '(.*)'$| at |$)"
_PERL_DIED = r"(\S++) ++\(Wstat: (\d++) .*Failed: 0\)$"
# The file in Test::More's and Bats's notes.
_IN_NOTE = r"(?:^|Failed test )at (\S+) line (\d{1,9})\.$|in test file (\S+), line (\d{1,9})\)$"
_OUTPUT_LINES = 40


class NamesInFiles:
    """Tells apart tests that share a name and a file, as those of two suites may."""

    def __init__(self) -> None:
        self._lines: dict[tuple[str, str], int | None] = {}

    def distinct(self, name: str, place: Place | None) -> str:
        """The name, with its line if a test on another line had the name first."""
        if place and self._lines.setdefault((place.path, name), place.line) != place.line:
            return f"{name} (line {place.line})"
        return name


class Tap(Dialect):
    # The search stops wherever a trigger's first four bytes match, and "not " is everywhere.
    triggers = ("t ok ", "Failed test", "(Wstat: ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        # The indentation of the last failed result, and of Test::More's last note of one.
        self._depths = {"result": 0, "note": 0}
        self._last_end = 0
        # Failures with no notes. Under Test::More its separate notes are reported instead.
        self._bare: dict[str, None] = {}
        self._is_perl = False
        self._names = NamesInFiles()
        # Node.js cancelled a subtest, and gives the reason with the test around it.
        self._has_cancelled = False

    def read(self, line: str) -> None:
        if found := rx(_NOT_OK).match(line):
            if not rx(_EXCUSED).search(line):
                name = rx(r" # (?:time=|in \d).*").sub("", found[2]).replace("\\#", "#")
                self._read_failure(line, name or f"test {found[1]}", [])
        elif found := rx(_PERL_FAILED).match(line):
            self._is_perl = True
            self._read_failure(line, found[1], [line.partition("#")[2].strip()])
        elif found := rx(_PERL_DIED).match(line):
            details = takewhile(lambda text: text.startswith(" "), self.log.ahead(4))
            broken = next((text.strip() for text in details if "Parse errors" in text), None)
            if broken or found[2] != "0":
                self._report_death(found[1], broken)

    def finish(self) -> None:
        for name in () if self._is_perl else self._bare:
            self._report(name, Error(None), None)

    def _read_failure(self, line: str, name: str | None, notes: list[str]) -> None:
        # A test with subtests follows them, indented less, and fails because they did.
        stream = "note" if notes else "result"
        is_parent, self._depths[stream] = indent(line) < self._depths[stream], indent(line)
        if "".join(self.log.ahead(1)).strip() == "---":
            error, place = self._read_yaml()
        else:
            taken = self.log.take(_ends_notes, limit=200)
            error, place = _from_notes([*notes, *(text.strip("# ") for text in taken)])
        self._last_end = self.log.next
        explains, self._has_cancelled = self._has_cancelled, error.message == NODE_CANCELLED
        if self._has_cancelled and indent(line):
            return
        if is_parent and self.results.tests_failed and not explains:
            return
        if error.message or place:
            self._report(name or f"line {place.line if place else '?'}", error, place)
        elif name and not indent(line):
            self._bare[name] = None

    def _read_yaml(self) -> tuple[Error, Place | None]:
        # Node.js prints the output of a file that died as notes above its result.
        printed = self.log.before(_OUTPUT_LINES, self._last_end)
        margin = indent(self.log.take_line() or "")
        block = self.log.take(lambda text: text[margin:] == "..." or text[:margin].strip())
        fields = _fields([text[margin:] for text in block])
        frames = _places([*fields.get("at", ()), *fields.get("stack", ())])
        said = (
            fields.get("error")
            or fields.get("message")
            or [
                f"{key}: {' '.join(fields[key])}" for key in ("expected", "actual") if key in fields
            ]
        )
        kind = "".join(fields.get("name", ()))
        context = "\n".join(text[2:] for text in printed if text.startswith("# "))
        error = Error(gist(said), kind if kind != "Error" and kind else None, frames[::-1], context)
        return error, next(iter(_places(fields.get("location", [])) or frames), None)

    def _report_death(self, path: str, broken_plan: str | None) -> None:
        """Reports a file that `prove` says died or broke its plan with no failed test."""
        said = self.log.containing([f" at {path} line "], self.log.step_start)
        first = next((text for text in said if not text.lstrip().startswith("#")), None)
        message = rx(r"^\S++ \.\.++ ").sub("", first) if first else broken_plan
        self._report(path, Error(message), Place(path))

    def _report(self, name: str, error: Error, place: Place | None) -> None:
        test, module = self._names.distinct(name, place), place.path if place else None
        self.results.report(
            finding(Kind.TEST, error, test=test, runner="tap", place=place, module=module)
        )


def _ends_notes(line: str) -> bool:
    return not rx(r"\s*+#(?! Subtest| Looks like| ++Failed test)").match(line)


def _from_notes(notes: list[str]) -> tuple[Error, Place | None]:
    found = next(filter(None, map(rx(_IN_NOTE).search, notes)), None)
    place = Place(found[1] or found[3], int(found[2] or found[4])) if found else None
    said = [note for note in notes if not rx(rf"{_IN_NOTE}|^Failed test|^\(from ").search(note)]
    return Error(gist(said) or "".join(notes[:1]) or None, frames=(place,) if place else ()), place


def _fields(block: list[str]) -> dict[str, list[str]]:
    """The lines under each top-level key of a YAML block, which is often not valid YAML."""
    fields: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in block:
        if found := rx(r"(\w++):(?: ++[|>][-+]?$| ++(['\"`]?)(.*)\2$|$)").match(line):
            lines = fields[found[1]] = [found[3]] if found[3] else []
        else:
            lines.append(line.strip())
    return fields


def _places(lines: list[str]) -> tuple[Place, ...]:
    found = (rx(r"(?:^|[ (])(?:file://)?([^\s(]+?):(\d{1,9}):\d++\)?$").search(x) for x in lines)
    places = (Place(each[1], int(each[2])) for each in found if each)
    return tuple(at for at in places if not rx(r"node:|.*node_modules/").match(at.path))
