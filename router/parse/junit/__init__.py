"""Reads JUnit XML from any producer, damaged or not."""

import codecs
import re
from collections.abc import Iterable

from router.model.failure import Parsed, Problem
from router.parse.formats import OTHER_XML, Unreadable
from router.parse.junit.attempts import Attempts
from router.parse.junit.reader import ReportReader

# UTF-16 and ASCII are left out, being often declared wrongly. lxml knows too few of these names.
_DECLARED = rb"""(?i)\s*<\?xml[^>]*coding=["']((?:iso-8859|latin|windows|cp|shift|euc|gb)[\w-]*)"""


def parse_report(head: bytes, chunks: Iterable[bytes], source: str) -> Parsed | Unreadable:
    """Reads a JUnit report from `chunks`. `head` repeats their start, to tell the encoding."""
    reader, attempts = ReportReader(), Attempts()
    for item in reader.read(codecs.iterdecode(chunks, _encoding(head), "replace")):
        attempts.add(item)
    if not reader.is_junit:
        return OTHER_XML
    problems = list(reader.problems)
    if attempts.unlisted and not problems:
        problems.append("counts failures that it does not list; give the log of the run too")
    return Parsed(attempts.findings(), tuple(Problem(source, message) for message in problems))


def _encoding(head: bytes) -> str:
    declared = re.match(_DECLARED, head)
    try:
        return codecs.lookup(declared[1].decode()).name if declared else "utf-8"
    except LookupError:
        return "utf-8"
