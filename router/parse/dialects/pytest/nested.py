"""Runs of pytest inside a test, as a plugin's tests make with pytester. Their failures are data."""

from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialects.pytest import ids
from router.parse.dialects.pytest.layout import COUNTS, START


def starts_in_output(log: Cursor, output: list[str], part: str) -> bool:
    """Whether the line that seems to end a test's captured `output` belongs to an inner run."""
    following = "".join(log.ahead(1))
    # With -q an inner run has no banner. It shows by its progress, or by a part that came before.
    after_progress = output and rx(r"[.FEsxX]++ ++\[100%\]$").match(output[-1])
    if after_progress and not following.startswith("_"):
        return True
    return any(banner in following for banner in (START, f"= {part} =", "= ERRORS ="))


def starts_uncaptured(log: Cursor) -> bool:
    """Whether a session that starts here has its root in a test's temporary folder."""
    return any(line.startswith("rootdir: ") and "pytest-of-" in line for line in log.ahead(4))


def skip_run(log: Cursor, title: str = "", depth: int = 0) -> list[str]:
    """Consumes an inner run up to its closing counts, and returns no lines.

    If the inner run died, the next counts are the outer run's, whose summary lists the test with
    this `title`. The consumed lines are then returned.
    """
    while True:
        lines = log.take(rx(COUNTS).match)
        listed = filter(None, map(ids.word_first, lines))
        if any(ids.title_of(test) == title for _, test, _ in listed):
            return lines
        depth += sum(START in line for line in lines) - 1
        if log.take_line() is None or depth <= 0:
            return []
