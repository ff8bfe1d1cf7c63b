"""Streams the test cases out of a JUnit report."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from lxml import etree
from msgspec import Struct, field

from router.parse import limits
from router.parse.junit.repair import XmlRepair

_FAULTS = {"failure", "error", "flakyfailure", "flakyerror", "rerunfailure", "rerunerror", "rerun"}
_FAILED = ("fail", "failed", "failure", "error", "errored")
TO_DO = "todo"
_CTEST_NOT_STARTED = (
    *("Unable to find executable", "Required Files Missing", "Missing Configuration"),
    *("Fixture dependency failed", "Failed to start", "Failed to change working directory"),
)
_WHOLE_SUITE: Mapping[str, str] = {}
_INHERITED = ("name", "file", "filepath", "hostname")
_MAX_FAULTS_PER_CASE = 10
_MAX_ATTRIBUTE = 4096
_MAX_RESTARTS = 1000
_CASE_OR_SUITE = "<test"
# Makes the parser hand over the text that it holds.
_FLUSH = "<!---->"

_MAY_LACK = "so failures may be missing"
_CUT_OFF = f"is cut off, {_MAY_LACK}; check that the test run finished writing it"
_MALFORMED = f"is not well-formed XML, {_MAY_LACK}; check the tool that wrote it"
_TOO_BIG = "is too large for one report, and the rest was not read; split it"
_TOO_DEEP = f"nests suites over {limits.REPORT_DEPTH} deep; the deeper ones' names were not read"
_TOO_MANY_PROGRAMS = (
    f"has over {limits.REPORT_PROGRAMS:,} failed programs, and the output of the later ones was "
    "not read; split it"
)
_TOO_LONG = (
    f"has a failure of over {limits.REPORT_TEXT_CHARS:,} characters; "
    "only its start and its end were read"
)


class BoundedText:
    """The start and the end of a text of any length."""

    def __init__(self) -> None:
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._head_size = self._tail_size = 0
        self.trimmed = False

    def add(self, text: str) -> None:
        half = limits.REPORT_TEXT_CHARS // 2
        if (room := half - self._head_size) > 0:
            self._head.append(text[:room])
            self._head_size += len(text)
            text = text[room:]
        if text:
            self._tail.append(text)
            self._tail_size += len(text)
            while self._tail_size - len(self._tail[0]) >= half:
                self._tail_size -= len(self._tail.popleft())
                self.trimmed = True
            self.trimmed |= self._tail_size > half

    def __str__(self) -> str:
        tail = "".join(self._tail)[-(limits.REPORT_TEXT_CHARS // 2) :]
        return "".join(self._head) + ("\n" if self.trimmed else "") + tail


class ReportSuite(Struct, eq=False):
    tag: str
    # Its own attributes, and the name, file and host that it inherits from outer suites.
    attributes: dict[str, str]
    parent: "ReportSuite | None"
    depth: int
    # The name of the outermost suite, which tells some runners apart.
    root: str
    cases: int = 0
    failing: bool = False
    output: BoundedText | None = None


class CaseFailure(Struct):
    """A <failure>, an <error>, or the record of an attempt that was retried."""

    tag: str
    attributes: Mapping[str, str]
    text: BoundedText


class ReportCase(Struct):
    """A <testcase>, or a fault that belongs to a suite as a whole."""

    suite: ReportSuite
    attributes: Mapping[str, str]
    faults: list[CaseFailure] = field(default_factory=list)
    # The reason why the test was skipped, or "".
    skipped: str = ""
    output: BoundedText | None = None


class ReportReader:
    """lxml's parser target. It builds no tree, so memory does not grow with the report."""

    def __init__(self) -> None:
        self.problems: dict[str, None] = {}
        self.is_junit = False
        self._suite = ReportSuite("report", {}, None, 0, "")
        self._untracked_depth = 0
        self._case: ReportCase | None = None
        self._text: BoundedText | None = None
        self._done: list[ReportCase | ReportSuite] = []
        self._failures = self._lines = self._programs = 0
        self._muted = False

    def read(self, texts: Iterable[str]) -> Iterator[ReportCase | ReportSuite]:
        """Yields each case and each suite when its element ends."""
        repair = XmlRepair()
        parser, restarts = self._new_parser(), 0
        for piece in self._pieces(repair, texts):
            suite = self._suite
            parser.feed(piece)
            if (log := parser.feed_error_log) and log.filter_from_fatals():
                # After a fault libxml2 drops references and closes the wrong elements.
                self.problems[_MALFORMED] = None
                self._end_case()
                self._suite = max(suite, self._suite, key=lambda suite: suite.depth)
                parser, restarts = self._new_parser(), restarts + 1
            yield from self._done
            self._done.clear()
            if restarts > _MAX_RESTARTS:
                break
        parser.feed(_FLUSH)
        if (self._suite.parent or self._case) and not self.problems.keys() & {_TOO_BIG, _MALFORMED}:
            self.problems[_CUT_OFF] = None
        elif repair.cut_a_tag and _TOO_LONG not in self.problems:
            self.problems[_MALFORMED] = None
        self._end_case()
        while self._suite.parent:
            self._end_suite()
        yield from self._done
        yield self._suite

    def _pieces(self, repair: XmlRepair, texts: Iterable[str]) -> Iterator[str]:
        """Splits the repaired XML before each case and suite, so bad XML costs only one case."""
        pieces = 0
        for text in repair(texts):
            if repair.characters > limits.REPORT_CHARS or repair.markup > limits.REPORT_MARKUP:
                self.problems[_TOO_BIG] = None
            first, *rest = text.split(_CASE_OR_SUITE)
            for piece in (first, *(_CASE_OR_SUITE + piece for piece in rest)):
                if (pieces := pieces + 1) > limits.REPORT_CASES:
                    self.problems[_TOO_BIG] = None
                if _TOO_BIG in self.problems:
                    return
                yield piece

    def _new_parser(self) -> Any:
        parser = etree.XMLParser(
            target=cast(Any, self),
            recover=True,
            huge_tree=True,
            resolve_entities=False,
            no_network=True,
        )
        opened = ""
        suite: ReportSuite | None = self._suite
        while suite:
            opened, suite = f"<{suite.tag}>{opened}", suite.parent
        self._muted, self._untracked_depth = True, 0
        parser.feed(opened + _FLUSH)
        self._muted = False
        return parser

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._muted:
            return
        name = _local(tag)
        if name == "testcase":
            self._end_case()
            self._case = ReportCase(self._suite, _attributes(attributes, _MAX_ATTRIBUTE))
            self._suite.cases += 1
        elif name in ("testsuite", "testsuites"):
            self._start_suite(tag.rpartition("}")[2], attributes)
        else:
            self._start_detail(name, attributes)
            return
        self.is_junit = True

    def end(self, tag: str) -> None:
        name = _local(tag)
        if name == "testcase":
            self._end_case()
        elif name in ("testsuite", "testsuites"):
            self._end_suite()
        elif name != "stacktrace":
            self._text = None
            if name in _FAULTS and self._case and self._case.attributes is _WHOLE_SUITE:
                self._end_case()

    def data(self, text: str) -> None:
        if self._text:
            self._text.add(text)

    def close(self) -> None:
        """Does nothing. lxml requires this method of a parser target."""

    def _start_suite(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._end_case()
        outer = self._suite
        if outer.depth == limits.REPORT_DEPTH:
            self.problems[_TOO_DEEP] = None
            self._untracked_depth += 1
            return
        own = _attributes(attributes, _MAX_ATTRIBUTE)
        inherited = {key: outer.attributes[key] for key in _INHERITED if key in outer.attributes}
        root = outer.root or own.get("name", "")
        self._suite = ReportSuite(tag, inherited | own, outer, outer.depth + 1, root)
        # Mocha names the file on an empty suite, for the suites that follow it.
        if own.get("name") == "Root Suite" and "file" in own:
            outer.attributes["file"] = own["file"]

    def _end_suite(self) -> None:
        self._end_case()
        if self._untracked_depth:
            self._untracked_depth -= 1
        elif outer := self._suite.parent:
            outer.failing |= self._suite.failing
            self._done.append(self._suite)
            self._suite = outer

    def _start_detail(self, name: str, attributes: Mapping[str, str]) -> None:
        if name in _FAULTS and (self._case or self._suite.parent):
            self._case = self._case or ReportCase(self._suite, _WHOLE_SUITE)
            self._text = BoundedText()
            faults = self._case.faults
            # The final <failure> may follow any number of retries, so room is kept for it.
            del faults[_MAX_FAULTS_PER_CASE:]
            faults.append(
                CaseFailure(name, _attributes(attributes, limits.REPORT_TEXT_CHARS), self._text)
            )
        elif name.startswith("system-"):
            holder = self._case or self._suite
            self._text = holder.output = holder.output or BoundedText()
            self._text.add("\n\n")
        elif name == "skipped" and self._case:
            own = _attributes(attributes, _MAX_ATTRIBUTE)
            is_to_do = own.get("type") == TO_DO
            self._case.skipped = TO_DO if is_to_do else own.get("message", "skipped")

    def _end_case(self) -> None:
        if case := self._case:
            if not case.faults and _failed_by_status(case):
                case.faults.append(CaseFailure("failure", {}, BoundedText()))
            if not case.faults or self._admit_failure(case):
                self._done.append(case)
        self._case = self._text = None

    def _admit_failure(self, case: ReportCase) -> bool:
        case.suite.failing = True
        if any(fault.text.trimmed for fault in case.faults):
            self.problems[_TOO_LONG] = None
        texts = [str(fault.text) for fault in case.faults]
        if case.output and not any(texts):
            self._programs += 1
            if self._programs > limits.REPORT_PROGRAMS:
                self.problems[_TOO_MANY_PROGRAMS], case.output = None, None
        lines = sum(text.count("\n") for text in texts)
        self._lines += min(lines + str(case.output or "").count("\n"), limits.BLOCK_LINES)
        self._failures += 1
        if self._failures > limits.REPORT_FAILURES or self._lines > limits.REPORT_FAILURE_LINES:
            self.problems[_TOO_BIG] = None
            return False
        return True


def _failed_by_status(case: ReportCase) -> bool:
    status = case.attributes.get("status", "").lower()
    # CTest writes a test that it could not start as skipped, though it fails the run.
    return status in _FAILED or (status == "notrun" and case.skipped.startswith(_CTEST_NOT_STARTED))


def _local(tag: str) -> str:
    return tag.rpartition("}")[2].rpartition(":")[2].lower()


def _attributes(attributes: Mapping[str, str], limit: int) -> dict[str, str]:
    # With entities off, libxml2 hands an ampersand over as a reference.
    return {
        key.lower(): text[:limit].replace("&#38;", "&")
        for key, value in attributes.items()
        if (text := value.strip())
    }
