"""Vitest: failed tests and suites, and errors that no test caught."""

from itertools import dropwhile, takewhile

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.dialect import Dialect
from router.parse.finding import finding
from router.parse.traces.js import js_error

# A project's name stands between bars or, once its colour is gone, between spaces.
_FAILED = (
    r"(.{0,200}?) FAIL  (?:\|[^|]++\| ++| \S.{0,99}?  )?"
    r"(\S+?(?:[jt]sx?|vue|svelte))(?::\d++(?::\d++)?)? (?:> (.+)|\[ \S++ \])$"
)
_RULE = "\u23af"
_UNHANDLED = rf"{_RULE}++ (?:Uncaught Exception|Unhandled (?:Rejection|Error)) {_RULE}"
_ORIGIN = r'This error originated in "([^"]++)"'
_LINES = 80


class Vitest(Dialect):
    triggers = ("FAIL ", f"{_RULE} Un")

    def read(self, line: str) -> None:
        if " FAIL  " in line and (found := rx(_FAILED).match(line)):
            margin, file, title = found.groups()
            # Tests that share an error are listed together above it.
            ahead = dropwhile(rx(_FAILED).match, self.log.ahead(_LINES))
            lines = (text.removeprefix(margin.rstrip()) for text in ahead)
            error = js_error(list(takewhile(_continues, lines)))
            numbers = (frame.line for frame in error.frames if frame.path == file)
            place = Place(file, next(numbers, None))
            self.results.report(
                finding(
                    Kind.TEST, error, test=title or file, runner="vitest", place=place, module=file
                )
            )
        elif rx(_UNHANDLED).match(line):
            body = self.log.take(lambda text: not _continues(text), _LINES)
            origin = next(filter(None, map(rx(_ORIGIN).match, body)), None)
            error = js_error(list(takewhile(lambda text: not rx(_ORIGIN).match(text), body)))
            self.results.report(finding(Kind.ERROR, error, place=origin and Place(origin[1])))


def _continues(line: str) -> bool:
    return not line.lstrip().startswith(_RULE)
