"""A Python traceback outside any test."""

from functools import lru_cache, partial

from msgspec.structs import replace

from router.model.failure import Finding, Kind
from router.model.patterns import rx
from router.parse import limits
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.faults import traceback_fault
from router.parse.finding import finding, needs_context
from router.parse.python_errors import CHAINED, TRACEBACK, python_error, rest_of_message
from router.parse.results import LogResults
from router.parse.wrappers import is_wrapper, lacks_reason

_SURVIVED = ("Exception ignored ", "--- Logging error ---")
_MESSAGE_LINES = 20
_CONTEXT_LINES = 40
# An error further above "Failed to …" is as likely one that the program got over.
_REASON_LINES = 15


class Traceback(Dialect):
    triggers = (TRACEBACK, "ImportError while loading conftest")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._last_end = 0

    def read(self, line: str) -> None:
        if line.startswith("ImportError"):
            lines = self.log.take(lambda text: text.startswith("E "), limits.BLOCK_LINES)
            lines += self.log.take(lambda text: not text.startswith("E "))
        elif line.rstrip().endswith(f"{TRACEBACK}:"):
            lines = self._take_chain(line)
        else:
            return
        vague = any(map(needs_context, lines[-3:]))
        before = self.log.before(_CONTEXT_LINES if vague else 1, self._last_end)
        if not vague and any(map(_lacks_reason, lines[-3:])):
            printed = self.log.before(_CONTEXT_LINES, self._last_end)
            before = [x for x in printed if not rx(r"\W?(?:INFO|DEBUG)").match(x)][-_REASON_LINES:]
        self._last_end = self.log.next
        if not (before and before[-1].startswith(_SURVIVED)):
            self.results.add_candidate(partial(_read, tuple(lines), tuple(before)), self.log.next)

    def _take_chain(self, first: str) -> list[str]:
        if "Exception Group" in first:
            return [first, *self.log.take(lambda line: not line.lstrip().startswith(("|", "+-")))]
        width = _margin(first, self.log.ahead(1))
        lines: list[str] = []
        while len(lines) < limits.BLOCK_LINES:
            taken = self.log.take(lambda line: not line.startswith(" ", width))
            taken += self.log.take(lambda line: TRACEBACK in line, limit=1)
            lines += [f"{TRACEBACK}:", *([line[width:] for line in taken] if width else taken)]
            # Most messages have one line, and then the link to the next traceback is near.
            for count in (4, _MESSAGE_LINES):
                ahead = [line[width:] for line in self.log.ahead(count)]
                if link := _next_link(ahead):
                    break
            if not link:
                return lines + rest_of_message(lines[-1], ahead)
            lines += ahead[:link]
            self.log.take(lambda _: False, link + 1)
        return lines


# A script that tries again prints the same traceback again.
@lru_cache(maxsize=4)
def _read(lines: tuple[str, ...], before: tuple[str, ...]) -> Finding | None:
    error = python_error(lines)
    if not error or error.error_type == "KeyboardInterrupt":
        return None
    kind = traceback_fault(lines, error) or Kind.ERROR
    # The step's last lines explain a wrapper better, and its frames are only the caller's.
    context = () if is_wrapper(error.message, error.error_type) else before
    return finding(kind, replace(error, context="\n".join(context)))


@lru_cache(maxsize=16)
def _lacks_reason(line: str) -> bool:
    return not line.startswith(" ") and not is_wrapper(line) and lacks_reason(line)


def _margin(first: str, following: list[str]) -> int:
    """The width of the indent (pip) or the prefix (a logger) on each line of a traceback."""
    width = first.index(TRACEBACK)
    return width if following and following[0].startswith("  File ", width) else 0


def _next_link(ahead: list[str]) -> int | None:
    """Where the chain's next traceback starts, if there is one."""
    start = next((i for i, line in enumerate(ahead) if line.startswith(TRACEBACK)), None)
    linked = start and any(line.startswith(CHAINED) for line in ahead[max(0, start - 2) : start])
    return start if linked else None
