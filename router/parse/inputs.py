"""Unwraps one input, layer by layer, and hands it to the reader for its format."""

from functools import partial
from typing import BinaryIO

from router.model.failure import Parsed
from router.parse import limits
from router.parse.formats import HEAD_BYTES, Format, Unreadable, identify, reported, wide_encoding
from router.parse.log import parse_log
from router.parse.streams import Read, UnpackBudget, as_utf8, blocks, peek

_TOO_DEEP = Unreadable(
    f"lies more than {limits.ARCHIVE_NESTING} archives deep and was not read; unpack it first", True
)
_NOT_XML = Unreadable("is named .xml but holds no XML; check the step that wrote it", True)


def parse_stream(stream: BinaryIO, source: str, *, failed: bool = False) -> Parsed:
    """Read a log, a JUnit report or an archive of them, told apart by content.

    `failed` says that the job is known to have failed, so a log always gives a finding.
    Damage becomes a problem in the result. An error from `stream.read` is raised, so that
    the caller can retry a download.
    """
    return reported(read_input(stream.read, source, UnpackBudget(), failed=failed), source)


def read_input(
    read: Read, source: str, budget: UnpackBudget, *, failed: bool = False, depth: int = 0
) -> Parsed | Unreadable:
    head, read = peek(read, HEAD_BYTES)
    if encoding := wide_encoding(head):
        head, read = peek(as_utf8(read, encoding), HEAD_BYTES)
    found = identify(head)
    if found in (Format.GZIP, Format.ZIP):
        # Archives and XML are imported on use: most inputs are plain logs.
        from router.parse.archives import read_gzip, read_zip

        if depth == limits.ARCHIVE_NESTING:
            return _TOO_DEEP
        unpack = read_gzip if found is Format.GZIP else read_zip
        return unpack(read, source, budget, partial(read_input, depth=depth + 1), failed=failed)
    # The name only settles what the content leaves open: noise before a report, or in its place.
    named_xml = source.lower().endswith(".xml")
    if found is Format.XML or (named_xml and b"<testsuite" in head):
        from router.parse.junit import parse_report

        return parse_report(head, blocks(read), source)
    if isinstance(found, Unreadable):
        return Unreadable(found.message, found.matters or named_xml)
    parsed = parse_log(blocks(read), source, failed=failed)
    return _NOT_XML if named_xml and parsed == Parsed() else parsed
