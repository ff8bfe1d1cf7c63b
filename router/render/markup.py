"""GitHub's Markdown and Slack's mrkdwn. Untrusted text only ever goes through `code`."""

import re
from collections.abc import Callable, Sequence
from typing import Protocol

from router.model.credentials import redact
from router.model.inert import plain, shorten
from router.model.pasting import MAX_LENGTH, pasteable

_ADDRESS = re.compile(r"https?://[\w.:/?&=%#+~-]+", re.ASCII)


class Markup(Protocol):
    def code(self, text: str, limit: int = 200) -> str: ...

    def bold(self, text: str) -> str: ...

    def link(self, label: str, url: str | None) -> str: ...


def _one_line(text: str, limit: int) -> str:
    return shorten(plain(redact(text)), limit) or "(empty)"


class _GitHub:
    def code(self, text: str, limit: int = 200) -> str:
        # Other bots search the raw text of comments for their markers.
        text = _one_line(text, limit).replace("<!--", "<! --")
        # GitHub's parser takes no fence of more than 80 backticks (cmark-gfm, MAXBACKTICKS).
        text = re.sub("`{10,}", "```…", text)
        fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
        padding = " " if "`" in text else ""
        return f"{fence}{padding}{text}{padding}{fence}"

    def bold(self, text: str) -> str:
        return f"**{text}**"

    def link(self, label: str, url: str | None) -> str:
        return f"[{label}]({url})" if url and _ADDRESS.fullmatch(url) else label


class _Slack:
    def code(self, text: str, limit: int = 200) -> str:
        # Slack has no way to escape a backtick, and reads <...> inside code too.
        text = _one_line(text, limit).replace("`", "'")
        return f"`{text.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')}`"

    def bold(self, text: str) -> str:
        return f"*{text}*"

    def link(self, label: str, url: str | None) -> str:
        if not (url and _ADDRESS.fullmatch(url)):
            return label
        # Slack formats nothing inside a link's label.
        return f"{label} (<{url}|log>)" if "`" in label else f"<{url}|{label}>"


GITHUB: Markup = _GitHub()
SLACK: Markup = _Slack()


def to_paste(text: str | None, markup: Markup) -> str:
    """Empty unless it can be shown exactly. A marker may hold a command from an older release."""
    exact = pasteable(text)
    return markup.code(exact, MAX_LENGTH) if exact else ""


def name(owner: str, markup: Markup) -> str:
    """A team or a handle, mentioning nobody."""
    is_word = re.fullmatch(r"[A-Za-z0-9]+(?:[ _-][A-Za-z0-9]+)*", owner)
    return owner if is_word else markup.code(owner.removeprefix("@"))


def some(items: Sequence[str], most: int, show: Callable[[str], str], total: int = 0) -> str:
    """`total` is their number, where `items` are not all of them."""
    shown = ", ".join(map(show, items[:most]))
    more = (total or len(items)) - len(items[:most])
    return f"{shown} and {more:,} more" if more else shown


def trimmed(markdown: str, room: int) -> str:
    """At most `room` bytes, in whole lines: a cut line could leave half a command, outside code."""
    data = markdown.encode()
    return markdown if len(data) <= room else data[:room].rpartition(b"\n")[0].decode()
