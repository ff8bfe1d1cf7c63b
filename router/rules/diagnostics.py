"""Collects what is wrong with a file, so that one run names all of it."""

from collections.abc import Iterable

from router.model.errors import RouterError
from router.model.inert import plain, shorten
from router.rules.limits import MAX_ERRORS_SHOWN


class InvalidRulesError(RouterError):
    """The rules were read, but have errors. Each gives the file, line, cause and fix."""

    def __init__(self, errors: list[str]) -> None:
        super().__init__("\n".join(errors))
        self.errors = errors


class ErrorList:
    """The errors found in one file so far."""

    def __init__(self, source: str) -> None:
        self.source = source
        # A set, because an alias repeats its anchor's faults.
        self.found: set[tuple[int, str]] = set()

    def add(self, line: int, message: str) -> None:
        self.found.add((line, message))

    def nearest(self, word: str, choices: Iterable[str]) -> str | None:
        """The choice that `word` is likely a misspelling of, or None.

        The search is slow, so it is skipped once there are more errors than will be shown.
        """
        return nearest(word, choices) if len(self.found) < MAX_ERRORS_SHOWN else None

    def fatal(self, line: int, message: str) -> InvalidRulesError:
        """Adds an error after which reading cannot go on, and returns the exception to raise."""
        self.add(line, message)
        return self.exception()

    def exception(self) -> InvalidRulesError:
        shown = sorted(self.found)[:MAX_ERRORS_SHOWN]
        lines = [located(self.source, line, message) for line, message in shown]
        if len(self.found) > len(shown):
            lines.append(f"{self.source}: and {len(self.found) - len(shown)} more errors")
        return InvalidRulesError(lines)


def located(source: str, line: int, message: str) -> str:
    """The message after its place, as in "owners.yaml:6: …", made safe to print."""
    return plain(f"{source}:{line}: {shorten(message, 500)}")


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    from difflib import get_close_matches

    lowered = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower()[:200], lowered, n=1, cutoff=cutoff)
    return lowered[close[0]] if close else None
