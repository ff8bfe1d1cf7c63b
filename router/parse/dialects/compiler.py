"""Errors of gcc, clang, MSVC, nvcc, their linkers and CMake, whatever drives them."""

from collections.abc import Sequence
from itertools import chain, takewhile

from msgspec.structs import replace

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.error_line import find_error_line
from router.parse.faults import fault_kind, is_disk_fault
from router.parse.finding import Error, finding
from router.parse.native import LINKER, TARGET_LINES, is_linker_error, link_target
from router.parse.results import LogResults
from router.parse.wrappers import is_wrapper

_FILE = r"((?:[A-Za-z]:)?[^:()]{1,500}+(?:\(x86\)[^:()]{1,500}+)?)"
_SOURCE = r"(?i)\.(?:[ch](?:c|h|pp|xx|\+\+)?|cuh?|hip|mm?|s|in[cl]|[it]pp|tcc|def|metal|glsl|comp)$"
# XCTest prints its failures in the same form, with "-[Class test]" for a message.
_GCC = rf"{_FILE}:(\d{{1,9}})(?::\d++)?: (?:fatal |internal compiler )?error: (?!-\[)(.+)"
_MSVC = rf"(?:\d++>)?{_FILE}\((\d{{1,9}})(?:,\d++)?\) ?: (?:fatal )?error(?: (?=[C#]\d)|: )(.+)"
_REFERENCE = (
    r"(?:\S{0,200}ld(?:\.\w++)?: )?(?:([^\s:(]++):(?:(\d{1,9})|\S*+):? )?.{0,300}?"
    r"((?:undefined reference to|multiple definition of) .+)"
)
_TOOL = (
    r"(?:\S{0,200}[/\\])?(?:[\w.-]{0,40}-)?"
    r"(?:ld(?:64)?(?:\.\w++)?|lld(?:-link)?|clang(?:\+\+|-cl)?|g\+\+|gcc|c\+\+|cc|cc1\w*+|ninja|nvcc)"
    r"(?:-\d++)?(?:\.exe)?: (?:(?:fatal )?error: |(?=cannot find|library .{0,99}not found))(.+)"
)
_MS_LINKER = r".{0,500}? : (?:fatal )?error (LNK(?!1120)\d++: .+)"
_CMAKE = r"CMake Error(?: (?:at|in) (.{1,500}?)(?::(\d{1,9}))?(?: \(\w++\))?)?:(?: |$)(.*)"
_SYSTEM = r"^/(?:usr|opt)/.{0,200}include/|Xcode|-packages[/\\]|Program Files|/include/c\+\+/"
_LINTER = r"\[-Wclang-format-violations\]$|,-warnings-as-errors\]$"
_DIAGNOSTIC = r"$|\s*+\S++ ?(?:fatal )?(?:error|warning|note)\b|error|warning|\[\d"
_QUOTED = r"[\s\d]*+\||[\s~]*+\^[\s~^]*+$"
_USED_FROM = rf"(?:In file included |\s++)from {_FILE}:(\d{{1,9}})|{_FILE}:(\d{{1,9}}):\d++: ++req"


def source_lines(log: Cursor) -> list[str]:
    """The source that a compiler quotes below its error, down to the last caret or gutter."""
    lines = list(takewhile(lambda line: not rx(_DIAGNOSTIC).match(line), log.ahead(6)))
    quoted = [index for index, line in enumerate(lines) if rx(_QUOTED).match(line)]
    return lines[: quoted[-1] + 1] if quoted else []


class Compiler(Dialect):
    triggers = (
        "error: ",
        "error C",
        "error LNK",
        "undefined reference to",
        "multiple definition of",
        "Undefined symbols",
        ": cannot find ",
        "ld: library ",
        "CMake Error",
    )

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._files: set[str | None] = set()
        # Where the last failed link ended, and whether an error of this one has been reported.
        self._link_end, self._link_explained = 0, False

    def read(self, line: str) -> None:
        text = line.strip()
        if found := rx(_GCC).match(text) or rx(_MSVC).match(text):
            # On Windows, GoogleTest prints a failed check as nvcc prints an error.
            is_check = self.results.in_test and "): error: " in text
            if rx(_SOURCE).search(found[1]) and not is_check:
                message = rx(r" \[[^\[\]]{1,500}\.vcxproj\]$").sub("", found[3])
                if place := self._own_file(Place(found[1], int(found[2]))):
                    self._report(message, place, [text, *source_lines(self.log)])
        elif text.startswith("CMake Error"):
            self._read_cmake(line)
        elif text.startswith("Undefined symbols"):
            self._report("\n".join([text, *map(str.strip, self.log.ahead(2))]), None, links=True)
        elif found := rx(_TOOL).match(text) or rx(_MS_LINKER).match(text):
            if not is_wrapper(text):
                self._report(found[1], self._referrer(), links=is_linker_error(text))
        elif found := rx(_REFERENCE).match(text):
            source = found[1] and rx(_SOURCE).search(found[1])
            line_number = int(found[2]) if found[2] else None
            self._report(found[3], Place(found[1], line_number) if source else None, links=True)
        if "ld returned" in text or "linker command failed" in text:
            self._end_link(text)

    def _end_link(self, text: str) -> None:
        """Ends a failed link, and reports its error if no line of it has been reported.

        Some errors of GNU ld, such as a full memory region, hold no trigger.
        """
        lines = [*self.log.before(TARGET_LINES, self._link_end), text]
        if not self._link_explained and (said := [x for x in lines if is_linker_error(x)]):
            error = find_error_line(said)
            target = link_target(lines, self.log.lazily_ahead(TARGET_LINES))
            if target and error and error.kind is Kind.BUILD:
                self.results.report(replace(error.finding, module=target))
        # The next error is another target's, even if it names a file of the same name.
        self._files.clear()
        self._link_end, self._link_explained = self.log.next, False

    def _report(
        self,
        message: str,
        place: Place | None,
        excerpt: Sequence[str] = (),
        *,
        downloads: bool = False,
        links: bool = False,
    ) -> None:
        """Reports an error if it is its file's first, since the rest mostly follow from that."""
        if not self.results.build_failed:
            self._files.clear()
        path = place.path if place else None
        self._link_explained |= links
        if path not in self._files:
            self._files.add(path)
            kind = Kind.LINT if rx(_LINTER).search(message) else Kind.BUILD
            # A compiler's message quotes code. CMake's may be about a download.
            is_fault = fault_kind(message) is Kind.INFRA if downloads else is_disk_fault(message)
            kind = Kind.INFRA if is_fault else kind
            found = finding(kind, Error(message), place=place, excerpt=excerpt)
            if links:
                after = chain([message], self.log.lazily_ahead(TARGET_LINES))
                target = link_target(self.log.before(TARGET_LINES), after)
                found = replace(found, runner=LINKER, module=target)
            self.results.report(found)

    def _own_file(self, place: Place) -> Place | None:
        """The error's place, or for a system header the project's file that led to the error."""
        if not rx(_SYSTEM).search(place.path):
            return place
        for line in reversed(self.log.before(20)):
            found = rx(_USED_FROM).match(line)
            if found and not rx(_SYSTEM).search(path := found[1] or found[3]):
                return Place(path.strip(), int(found[2] or found[4]))
        # A compiler names the project's file only for a header's first error.
        return None if self.results.build_failed else place

    def _referrer(self) -> Place | None:
        """The place in lld's ">>> referenced by a.c:3", if that is the next line."""
        pattern = r"\s*+>>> referenced by (?:\S++ \()?([^\s:()]++):(\d{1,9})"
        found = rx(pattern).match("".join(self.log.ahead(1)))
        return Place(found[1], int(found[2])) if found else None

    def _read_cmake(self, line: str) -> None:
        found = rx(_CMAKE).match(line.strip())
        if not found:
            return
        margin = line[: len(line) - len(line.lstrip())] + "  "
        body = self.log.take(lambda text: text.strip() and not text.startswith(margin), limit=30)
        # CMake wraps its text to the width of a terminal.
        message = " ".join(" ".join([found[3], *body]).split())
        place = Place(found[1], int(found[2]) if found[2] else None) if found[1] else None
        self._report(message, place, downloads=True)
