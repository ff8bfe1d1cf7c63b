"""Mocha, whose reporters all end with the same list of failures. Cypress prints it too."""

from router.model.failure import Kind
from router.model.patterns import rx
from router.parse import limits
from router.parse.dialect import Dialect
from router.parse.finding import finding
from router.parse.traces.js import js_error, spec_place

_COUNT = r"(.{0,200}?)  (\d{1,9}) failing\s*+$"
_TITLE_LINES = 12


class Mocha(Dialect):
    triggers = (" failing",)

    def read(self, line: str) -> None:
        found = rx(_COUNT).match(line)
        if not found or not any(" passing" in text for text in self.log.before(3)):
            return
        margin, count = len(found[1]), int(found[2])
        self._take_until(1, margin, limit=10)
        for number in range(1, count + 1):
            if not _opens(number, "".join(self.log.ahead(1))[margin:]):
                return
            if number < count:
                self._report(self._take_until(number + 1, margin, limits.BLOCK_LINES))
            else:
                # Nothing marks the end of the last one, so its lines are left for other dialects.
                self._report(_through_stack([text[margin:] for text in self.log.ahead(200)]))

    def _take_until(self, number: int, margin: int, limit: int) -> list[str]:
        lines = self.log.take(lambda text: _opens(number, text[margin:]), limit)
        return [text[margin:] for text in lines]

    def _report(self, lines: list[str]) -> None:
        if not lines:
            return
        texts = [text.strip() for text in lines[:_TITLE_LINES]]
        size = next((n for n, text in enumerate(texts, 1) if text.endswith(":")), 1)
        title = " ".join(texts[:size]).partition(") ")[2].removesuffix(":").strip()
        error = js_error(lines[size:])
        place = spec_place(error)
        module = place.path if place else None
        self.results.report(
            finding(Kind.TEST, error, test=title, runner="mocha", place=place, module=module)
        )


def _opens(number: int, line: str) -> bool:
    return line.startswith(f"  {number}) ")


def _through_stack(lines: list[str]) -> list[str]:
    in_stack = False
    for index, line in enumerate(lines):
        is_frame = line.lstrip().startswith("at ")
        # An error with no stack ends in empty lines.
        if (in_stack and not is_frame) or (index > 2 and not "".join(lines[index : index + 3])):
            return lines[:index]
        in_stack = is_frame
    return lines
