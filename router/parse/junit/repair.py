"""Makes what producers write as JUnit XML fit for an XML parser, as a stream.

libxml2 recovers from a fault by dropping text, and holds a whole tag or CDATA section in
memory. So the faults that real reports have are mended first, and long sections are split.
"""

import re
from collections.abc import Iterable, Iterator

from router.parse import limits

_NAME = r"[A-Za-z_][A-Za-z0-9_.:-]*+"
_ELEMENT = (
    r"(?:\w{1,20}:)?(?i:test(?:suites?|case)|(?:flaky|rerun)?(?:failure|error)|rerun|skipped"
    r"|stacktrace|system-(?:out|err))"
)
# Any other "<" becomes text: unescaped output, other elements, and the prolog with its DOCTYPE.
# Thus no entity can be declared, and several documents in one file read as one.
_STRAY_BRACKET = re.compile(rf"<(?!{_ELEMENT}[\s/>]|/{_ELEMENT}\s*+>)", re.ASCII)
_STRAY_AMPERSAND = re.compile(r"&(?!(?:lt|gt|amp|quot|apos|#[0-9]{1,7}|#x[0-9A-Fa-f]{1,6});)")
_REFERENCE = re.compile(r"&#(?!10;|xA;)(?:([0-9]{1,7})|x([0-9A-Fa-f]{1,6}));")
_CONTROLS = bytes([*range(9), 11, 12, *range(14, 32)])
_NON_CHARACTERS = "\ufeff\ufffe\uffff"
# Colour: raw, as a reference, and as Surefire and pytest spell the escape that XML forbids.
# These are three patterns because one that starts with a fixed character is found much faster.
_COLOURS = [
    re.compile(rf"{escape}\[[0-9;]{{0,40}}[A-Za-z]")
    for escape in ("\x1b", "&(?:amp;?)?#(?:0*27|x0*1[bB]);", "#x1B")
]

_OPENING = rf"""<{_NAME}(?:\s++{_NAME}\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'))*+"""
_WHOLE_TAG = re.compile(rf"{_OPENING}\s*+/?>|</", re.ASCII)
_BROKEN_TAG = re.compile(
    rf"""{_OPENING}(?!\s*+/?>)(?:\s++{_NAME}\s*+=\s*+(["'])[^<]*+)?""", re.ASCII
)
_SECTION = re.compile(r"<!\[CDATA\[|<!--")
_CDATA_END, _COMMENT_END = "]]>", "-->"
# No token above is longer.
_LONGEST_TOKEN = 64


class XmlRepair:
    def __init__(self) -> None:
        # Some tag lost attributes, being malformed or past the limit.
        self.cut_a_tag = False
        # What has been read. Markup, being slower to read, is counted apart.
        self.characters = self.markup = 0
        self._section_end: str | None = None
        self._open_tag = ""

    def __call__(self, texts: Iterable[str]) -> Iterator[str]:
        for text in _cut_between_tokens(texts):
            self.characters += len(text)
            yield "".join(self._sections(_legal(text)))
        yield self._markup("", more=False)

    def _sections(self, text: str) -> Iterator[str]:
        start = 0
        while start < len(text):
            if self._section_end:
                inside, end = self._section_end, text.find(self._section_end, start)
                if end >= 0:
                    self._section_end = None
                else:
                    end = len(text)
                if inside == _CDATA_END:
                    yield f"<![CDATA[{text[start:end]}]]>"
                start = end + len(inside)
            elif found := _SECTION.search(text, start):
                yield self._markup(text[start : found.start()], more=False)
                self._section_end = _COMMENT_END if found[0] == "<!--" else _CDATA_END
                start = found.end()
            else:
                yield self._markup(text[start:], more=True)
                return

    def _markup(self, text: str, *, more: bool) -> str:
        self.markup += 1 + text.count("<") + text.count("&")
        text = _REFERENCE.sub(_if_legal, _STRAY_AMPERSAND.sub("&amp;", text))
        text = self._open_tag + _STRAY_BRACKET.sub("&lt;", text).replace("]]>", "]]&gt;")
        self._open_tag = ""
        last = text.rfind("<")
        if (
            more
            and last >= max(0, len(text) - limits.REPORT_TEXT_CHARS)
            and not _WHOLE_TAG.match(text, last)
        ):
            text, self._open_tag = text[:last], text[last:]
        return _BROKEN_TAG.sub(self._close_tag, text)

    def _close_tag(self, found: re.Match[str]) -> str:
        """End the tag after its last good attribute. What is left of it becomes text."""
        self.cut_a_tag = True
        return f"{found[0]}{found[1] or ''}>"


def _legal(text: str) -> str:
    for colour in _COLOURS:
        text = colour.sub("", text)
    for character in _NON_CHARACTERS:
        text = text.replace(character, "")
    return text.encode().translate(None, _CONTROLS).decode()


def _if_legal(reference: re.Match[str]) -> str:
    code = int(reference[1]) if reference[1] else int(reference[2], 16)
    legal = code in (9, 10, 13) or 32 <= code < 0xD800 or 0xE000 <= code < 0xFFFE
    return reference[0] if legal or 0x10000 <= code <= 0x10FFFF else ""


def _cut_between_tokens(texts: Iterable[str]) -> Iterator[str]:
    rest = ""
    for text in texts:
        rest += text
        end = max(*map(rest.rfind, "> \n"), len(rest) - _LONGEST_TOKEN - 1, -1) + 1
        yield rest[:end]
        rest = rest[end:]
    yield rest
