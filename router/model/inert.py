"""Makes untrusted text (logs, test names, titles, job names) harmless to print.

Each renderer adds the escaping of its own format on top of `plain`.
"""

from functools import lru_cache

from router.model.patterns import rx
from router.model.secrets import secret_spans

MASK = "***"
ELLIPSIS = "…"

_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))"
# Controls, and the characters that reorder or hide the text around them.
_UNPRINTABLE = (
    r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]"
)


# A message is masked at several steps, and many failures share a module or a job.
@lru_cache(maxsize=16)
def mask(text: str) -> str:
    """The text with `MASK` in the place of each secret."""
    pieces: list[str] = []
    shown = 0
    for start, end in secret_spans(text):
        if not pieces or start > shown:
            pieces += (text[shown:start], MASK)
        shown = max(shown, end)
    return "".join(pieces) + text[shown:]


def plain(text: str) -> str:
    """One line with no credential, terminal escape or workflow command in it."""
    if not text.isprintable():
        text = rx(_UNPRINTABLE).sub("", rx(_ESCAPE).sub("", text))
        text = " ".join(line.strip() for line in text.expandtabs(1).splitlines() if line.strip())
    # The Actions runner obeys "##[name]" anywhere in a line, and "::name" at its start
    # (actions/runner, ActionCommand.cs).
    text = mask(text).replace("##[", "## [").strip()
    return ": " + text[1:] if text.startswith("::") else text


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + ELLIPSIS
