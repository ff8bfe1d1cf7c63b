"""Tells from its first bytes what an input is."""

import codecs
import re
from enum import Enum, auto
from json import detect_encoding

import msgspec
from msgspec import Struct

from router.model.failure import Parsed, Problem

HEAD_BYTES = 1 << 16


class Format(Enum):
    GZIP = auto()
    ZIP = auto()
    XML = auto()
    LOG = auto()


class Unreadable(Struct, frozen=True):
    """An input that is neither a log nor a JUnit report."""

    # The cause and the fix.
    message: str
    # Whether it may hold failures. If so, it is reported even as one file among many.
    matters: bool = False


_FIX = "give a log or a JUnit XML report"
EMPTY = Unreadable("is empty; check the step that wrote or downloaded it")
BINARY = Unreadable(f"is binary data, not text; {_FIX}")
OTHER_XML = Unreadable(f"is XML with no <testsuite> or <testcase> in it; {_FIX}")
_HTML = Unreadable(f"is an HTML page, perhaps a sign-in or error page from a download; {_FIX}")
_JSON = Unreadable(f"is a JSON document, perhaps an API's answer to a failed download; {_FIX}")

_OTHER_PACKINGS = {
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"Rar!\x1a\x07": "rar",
    **{b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)},
}
_OTHER_REPORTS = {
    b"test-run": "an NUnit",
    b"test-results": "an NUnit",
    b"assemblies": "an xUnit.net",
    b"assembly": "an xUnit.net",
    b"TestRun": "a Visual Studio (TRX)",
    b"Catch": "a Catch2",
    b"Catch2TestRun": "a Catch2",
    b"TestLog": "a Boost.Test",
    b"robot": "a Robot Framework",
}
# Logs hold bells, backspaces and escapes. The other controls make up a tenth of random data.
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])
_ROOT = rb"(?s)(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*+)?>)*+<([\w:.-]++)"


def reported(outcome: Parsed | Unreadable, source: str) -> Parsed:
    if isinstance(outcome, Unreadable):
        return Parsed(problems=(Problem(source, outcome.message),))
    return outcome


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, if the text is in one of them."""
    encoding = detect_encoding(head)
    # Binary files and rotated logs also start with zeros, but not with four characters of text.
    is_text = re.match(r"[\a-\xff]{4}", head[:16].decode(encoding, "replace"))
    is_marked = encoding in ("utf-16", "utf-32")
    return encoding if is_marked or (is_text and not encoding.startswith("utf-8")) else None


def identify(head: bytes) -> Format | Unreadable:
    if head.startswith(b"\x1f\x8b"):
        return Format.GZIP
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return Format.ZIP
    if packing := _other_packing(head):
        return Unreadable(f"is packed with {packing}; unpack it first, or use gzip or zip", True)
    text = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if not text:
        return EMPTY if len(head) < HEAD_BYTES else Format.LOG
    if _is_binary(text):
        return BINARY
    if text.startswith(b"<"):
        return _identify_markup(text)
    return _JSON if _is_json(text) else Format.LOG


def _other_packing(head: bytes) -> str | None:
    if head[257:263] in (b"ustar\0", b"ustar "):
        return "tar"
    return next((name for magic, name in _OTHER_PACKINGS.items() if head.startswith(magic)), None)


def _is_binary(head: bytes) -> bool:
    # A run of zeros, as log rotation leaves, counts once.
    sample = re.sub(rb"\0+", b"\1", head) if b"\0" in head else head
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    return controls == len(sample) or controls > 4 + len(sample) / 25 or head.startswith(b"%PDF-")


def _identify_markup(text: bytes) -> Format | Unreadable:
    declared = text.startswith((b"<?xml", b"<!--"))
    found = re.match(_ROOT, text)
    if not found:
        return Format.XML if declared else Format.LOG
    root = found[1].rpartition(b":")[2]
    if root.lower() == b"html" or text[:14].lower() == b"<!doctype html":
        return _HTML
    if name := _OTHER_REPORTS.get(root):
        return Unreadable(
            f"is {name} report; have the runner write JUnit XML, or give its log", True
        )
    # A log may open with "<stdin>:1: error" or "<frozen importlib>".
    opens_markup = re.match(rb"[^<>]*+>\s*+(?:<|\Z)", text[found.end() :])
    is_xml = declared or opens_markup or root.lower().startswith((b"testsuite", b"testcase"))
    return Format.XML if is_xml else Format.LOG


def _is_json(text: bytes) -> bool:
    # `go test -json` is a log, even when it has one line.
    if not text.startswith((b"{", b"[")) or b'"Action":' in text[:300]:
        return False
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        # The head of a long document. Pretty-printing tells it from one long line of a log.
        return "truncated" in str(error) and text[1:2] in b'\r\n"{'
    except RecursionError:
        return False
    return True
