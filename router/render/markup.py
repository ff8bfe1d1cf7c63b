"""The interface of a markup, and GitHub's. Untrusted text is only ever shown as code."""

import re
from collections.abc import Callable, Sequence
from html import unescape
from typing import Protocol

from router.model.credentials import redact
from router.model.inert import plain, shorten
from router.model.pasting import MAX_LENGTH, pasteable

ADDRESS = re.compile(r"https?://[\w.:/?&=%#+~-]+", re.ASCII)
_LONGEST_LINE = 160


class Markup(Protocol):
    def code(self, text: str, limit: int = 200) -> str: ...

    def bold(self, text: str) -> str: ...

    def link(self, label: str, url: str | None, target: str = "log") -> str:
        """The label as a link to `url`, or by itself if the address is missing or unsafe.

        Where code cannot be a link, the word `target` follows the label and carries the link.
        """

    def folded(self, title: str, lines: Sequence[str]) -> str:
        """Untrusted lines, as a block of code that takes little room."""


def one_line(text: str, limit: int) -> str:
    return shorten(plain(redact(text)), limit) or "(empty)"


def quoted(lines: Sequence[str]) -> list[str]:
    """Lines of a log, made safe and put behind a margin.

    They keep their indentation, so that a compiler's caret stays in its column. The margin keeps a
    line from closing a fence, or from starting with a command for some other bot.
    """
    indented = (
        " " * (len(line) - len(line.lstrip(" "))) + plain(redact(line))
        for line in map(str.expandtabs, lines)
    )
    return [f"│ {shorten(line, _LONGEST_LINE)}".rstrip() for line in indented]


def _without_marker(text: str) -> str:
    # Other bots search the raw text of comments for their markers.
    return text.replace("<!--", "<! --")


class _GitHubMarkup:
    def code(self, text: str, limit: int = 200) -> str:
        text = _without_marker(one_line(text, limit))
        # GitHub's parser takes no fence of more than 80 backticks (cmark-gfm, MAXBACKTICKS).
        text = re.sub("`{10,}", "```…", text)
        fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
        padding = " " if "`" in text else ""
        return f"{fence}{padding}{text}{padding}{fence}"

    def bold(self, text: str) -> str:
        return f"**{text}**"

    def link(self, label: str, url: str | None, target: str = "log") -> str:
        return f"[{label}]({url})" if url and ADDRESS.fullmatch(url) else label

    def folded(self, title: str, lines: Sequence[str]) -> str:
        text = re.sub("`{3,}", "``…", _without_marker("\n".join(quoted(lines))))
        return f"<details><summary>{title}</summary>\n\n```\n{text}\n```\n\n</details>"


GITHUB: Markup = _GitHubMarkup()


def to_paste(text: str | None, markup: Markup) -> str:
    """The text as code to be copied, or "" if the markup cannot show it exactly.

    It checks again that the text is `pasteable`, since a marker may hold a command that an older
    release allowed.
    """
    exact = pasteable(text)
    shown = markup.code(exact, MAX_LENGTH) if exact else ""
    return shown if exact and (exact in shown or exact in unescape(shown)) else ""


def prose(text: str, markup: Markup) -> str:
    """Renders a clause that has untrusted names in it: all but lower-case words become code."""

    def shown(word: str) -> str:
        bare = word.removesuffix(",") or word
        is_plain = re.fullmatch('[a-z]+|"[a-z]+"', bare)
        return word if is_plain else markup.code(bare) + word[len(bare) :]

    return " ".join(map(shown, one_line(text, 200).split()))


def name(owner: str, markup: Markup) -> str:
    """A team's name or a handle, written so that it mentions nobody."""
    is_word = re.fullmatch(r"[A-Za-z0-9]+(?:[ _-][A-Za-z0-9]+)*", owner)
    return owner if is_word else markup.code(owner.removeprefix("@"))


def some(items: Sequence[str], most: int, show: Callable[[str], str], total: int = 0) -> str:
    """The first `most` items joined by commas, as in "a, b and 3 more".

    `total` is the full count, where `items` holds only some of them.
    """
    shown = ", ".join(map(show, items[:most]))
    more = (total or len(items)) - len(items[:most])
    return f"{shown} and {more:,} more" if more else shown


def trimmed(markdown: str, room: int) -> str:
    """The text cut to at most `room` bytes, in whole lines.

    A line that was cut inside a code span would leave untrusted text outside it.
    """
    data = markdown.encode()
    return markdown if len(data) <= room else data[:room].rpartition(b"\n")[0].decode()
