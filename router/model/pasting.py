"""The one rule for text that a reader is meant to paste: it is shown exactly, or not at all."""

from router.model.credentials import redact
from router.model.inert import MASK, plain

# Past this, nobody would paste it, and a shortened command would be another command.
MAX_LENGTH = 500

_REFUSED = (
    # Slack cannot show a backtick in code, and comments must not hold another bot's marker.
    *("`", "<!--"),
    # Something was masked before, so this is not what the log said.
    MASK,
    # A browser or a mail program may show two spaces as one.
    "  ",
    # These get past POSIX quoting elsewhere: the first in fish, the curly quotes in PowerShell.
    *("\\'", "\u2018", "\u2019", "\u201a", "\u201b"),
)


def pasteable(
    text: str | None, limit: int = MAX_LENGTH, secrets: list[str] | None = None
) -> str | None:
    """The text itself if no format would escape, mask or trim any of it, and otherwise None.

    Quoting does not survive such changes: a backtick that is shown as a quote ends the quoted word,
    and the rest of a test's name then runs as a command.
    """
    is_exact = text and fits_every_format(text, limit) and plain(redact(text, secrets)) == text
    return text if is_exact else None


def fits_every_format(text: str, limit: int = MAX_LENGTH) -> bool:
    """The part of `pasteable` that needs no search for secrets."""
    return len(text) <= limit and text.isprintable() and not any(map(text.__contains__, _REFUSED))
