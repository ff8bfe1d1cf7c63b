"""Reads JUnit XML from any producer, damaged or not."""

import codecs
from collections.abc import Iterable

from lxml import etree

from router.model.failure import Parsed, Problem
from router.parse.formats import OTHER_XML, Unreadable
from router.parse.junit.attempts import Attempts
from router.parse.junit.reader import ReportReader


def parse_report(head: bytes, chunks: Iterable[bytes], source: str) -> Parsed | Unreadable:
    """`chunks` are the whole report, of which `head` is the start."""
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
    """An older encoding that the report declares. UTF-16 and ASCII are often declared wrongly."""
    declaration = head.lstrip().partition(b">")[0] + b"><report/>"
    try:
        name = codecs.lookup(etree.XML(declaration).getroottree().docinfo.encoding or "").name
    except (etree.XMLSyntaxError, LookupError):
        return "utf-8"
    return "utf-8" if name.startswith(("utf", "ascii")) else name
