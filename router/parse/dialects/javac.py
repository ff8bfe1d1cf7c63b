"""Errors of the Java, Kotlin and Scala compilers, alone or under Maven and Gradle."""

from urllib.parse import unquote

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.dialects.compiler import source_lines
from router.parse.finding import Error, finding
from router.parse.results import LogResults

_FILE = r"(?:file://)?(/?(?:[A-Za-z]:)?[^:\s][^:]{0,500}+)"
_SOURCES = (".java", ".kt", ".kts", ".scala", ".groovy")
# Maven's "[5,16]", old Kotlin's " (5, 16)", or "5:16".
_POSITION = r"(?:\[| \()?(\d{1,9})(?:[,:] ?\d++)?[\])]?:?"
# A program's own log record has " - " after its position.
_MARKED = rf"(?:\[ERROR\]|e:) {_FILE}:{_POSITION} (?:error: )?(?!- )(.+)"
_PLAIN = rf"(?:\s*+\[javac\] )?{_FILE}:{_POSITION} error: (.+)"


class Javac(Dialect):
    triggers = ("[ERROR] ", ": error: ", ".kt:")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._files: set[str] = set()

    def read(self, line: str) -> None:
        found = rx(_MARKED).match(line) or rx(_PLAIN).match(line)
        if not found or not found[1].endswith(_SOURCES):
            return
        path = unquote(found[1]) if "file://" in line else found[1]
        # Only a file's first error is reported, since the rest mostly follow from it.
        if path in self._files and self.results.build_failed:
            return
        self._files.add(path)
        notes = (rx(r"(?:\[ERROR\])?\s*+(symbol ?: .*)").match(x) for x in self.log.ahead(3))
        symbol = next((" ".join(note[1].split()) for note in notes if note), "")
        error = Error(f"{found[3].rstrip()}\n{symbol}")
        place, excerpt = Place(path, int(found[2])), [line, *source_lines(self.log)]
        self.results.report(finding(Kind.BUILD, error, place=place, excerpt=excerpt))
