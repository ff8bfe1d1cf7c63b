"""Whom a piece of GitHub Markdown notifies. As on GitHub, it is the rendered HTML that counts."""

import re
from functools import lru_cache
from html.parser import HTMLParser

from markdown_it import MarkdownIt

MAX_MENTIONS = 50
_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_SILENT_TAGS = {"a", "code", "pre", "script", "style"}
_BARE_URL = re.compile(r"\b(?:https?://|www\.)\S+")  # GitHub makes links of these
_MENTION = re.compile(
    r"(?<!\w)@[a-z0-9][a-z0-9-]*+(?:/[a-z0-9][\w-]*+)?+(?![/\w]|\.\w)", re.I | re.A
)


def live_mentions(markdown):
    """Return the first 50 distinct handles that notify, in order, each with its `@`."""
    if "@" not in markdown and "&" not in markdown:  # an entity can spell the sign
        return []
    return list(_handles(markdown))


@lru_cache(256)
def _handles(markdown):
    """Remembered, since each edit of a post is compared with the text before it."""
    reader = _Reader()
    reader.feed(_MARKDOWN.render(markdown))
    reader.close()
    return tuple(reader.handles.values())[:MAX_MENTIONS]


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.handles = {}
        self.silencers = []

    def handle_starttag(self, tag, attrs):
        if tag in _SILENT_TAGS:
            self.silencers.append(tag)

    def handle_endtag(self, tag):
        if tag in self.silencers:
            self.silencers.remove(tag)

    def handle_data(self, data):
        if not self.silencers:
            for handle in _MENTION.findall(_BARE_URL.sub(" ", data)):
                self.handles.setdefault(handle.lower(), handle)
