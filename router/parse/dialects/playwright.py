"""Playwright Test, with any of its text reporters."""

from collections import defaultdict, deque
from functools import partial
from re import Match

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults
from router.parse.traces.js import PLAYWRIGHT_TITLE, playwright_error

_HEADER = rf"\s*+\d++\) {PLAYWRIGHT_TITLE}"
_LISTED = rf"    {PLAYWRIGHT_TITLE}"
_COUNT = r"  \d++ (failed|flaky)$"


class Playwright(Dialect):
    triggers = (" \u203a ", " failed", " flaky")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        # The failed tests that each line of each file defines.
        self._tests: dict[tuple[str, str], deque[str]] = defaultdict(partial(deque, maxlen=200))

    def read(self, line: str) -> None:
        if line.startswith("::error "):
            # The github reporter's annotation holds the same text as the list of failures.
            header, *body = line[2:].partition("::")[2].split("%0A")
            if found := rx(_HEADER).match(header):
                self._report(found, playwright_error(body))
        elif "\u203a" in line:
            if found := rx(_HEADER).match(line):
                body = self.log.take(lambda text: text and not text.startswith("    "))
                self._report(found, playwright_error(body))
        elif line[:2] == "  " and (count := rx(_COUNT).match(line)):
            listed = self.log.take(lambda text: not rx(_LISTED).match(text))
            for found in filter(None, map(rx(_LISTED).match, listed)):
                test = self._reported_as(found)
                if test and count[1] == "flaky":
                    self.results.passed("playwright", test, found["file"])
                elif not test and count[1] == "failed":
                    self._report(found, Error(None))

    def _reported_as(self, title: Match[str]) -> str | None:
        """The name under which a listed test was reported, which may end in its failed step."""
        listed = _test(title)
        for test in self._tests.get((title["file"], title["line"]), ()):
            if test == listed or test.startswith(f"{listed} \u203a "):
                return test
        return None

    def _report(self, title: Match[str], error: Error) -> None:
        place = Place(title["file"], int(title["line"]))
        self._tests[title["file"], title["line"]].append(_test(title))
        self.results.report(
            finding(
                Kind.TEST,
                error,
                test=_test(title),
                runner="playwright",
                place=place,
                module=place.path,
            )
        )


def _test(title: Match[str]) -> str:
    """The test's title with its project, as it may fail in one browser and flake in another."""
    return (title["project"] or "") + title["title"]
