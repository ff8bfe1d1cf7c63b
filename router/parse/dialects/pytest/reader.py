"""Reads pytest's progress lines, report and summary into sessions."""

from functools import partial
from itertools import takewhile

from router.model import Kind
from router.parse import limits
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.dialects.pytest import ids
from router.parse.dialects.pytest.crash import FATAL, TIMEOUT, read_crash
from router.parse.dialects.pytest.session import Session
from router.parse.finding import finding
from router.parse.outcome import Outcome
from router.parse.patterns import rx

_START = "= test session starts ="
_SUMMARY = "short test summary info"
_PARTS = ("FAILURES", "ERRORS", "RERUNS", "XFAILURES", "PASSES", "XPASSES", "warnings summary")
_BANNER = r"=++ (.+) =++$"
_COUNTS = r"(?:=++ )?(?:\d++ [a-z ]{1,30}?,? )++in [\d.]++ ?s"
_END_OF_REPORT = (
    rf"=++ (?:{'|'.join(_PARTS)}|{_SUMMARY}|test session starts"
    rf"|slowest|rerun test|xdist: |tests cov)|{_COUNTS}"
    r"|-++ (?:generated xml|coverage: |JSON report)|!!!++ "
)
_TITLE = r"_++ (?!_ )(.+) _++$"
_END_OF_SECTION = rf"(?=[-_=!1-9])(?:{_TITLE}|{_END_OF_REPORT})"
_OUTCOMES = ("FAILED", "ERROR ", "SUBFAIL", "RERUN ", "PASSED ", "SKIPPED ", "XFAIL ", "XPASS ")
# Up to this many, the tests that failed earlier are searched for by name.
_FEW = 50


class Pytest(Dialect):
    triggers = (
        *(_START, _SUMMARY, "= PASSES =", "= warnings summary =", "___ "),
        *("FAIL", "ERROR", "RERUN", " passed", " failed", "error in ", "errors in "),
        *(*FATAL, TIMEOUT),
    )

    def __init__(self, log: Cursor, outcome: Outcome) -> None:
        super().__init__(log, outcome)
        self._session = Session(log.step_start)
        self._started = False
        # The last line that gave a test's outcome ends here.
        self._progress = log.step_start

    def read(self, line: str) -> None:
        banner = rx(_BANNER).match(line) if line.startswith("=") else None
        if _START in line:
            self.finish()
            self._started = True
        elif banner and banner[1] in _PARTS:
            self._read_part(banner[1])
        elif banner and banner[1] == _SUMMARY:
            self._read_summary()
        elif " in " in line and rx(_COUNTS).match(line):
            self._end_session(complete=True)
        elif TIMEOUT in line or FATAL[0] in line or FATAL[1] in line:
            self._read_crash(line)
        elif line.startswith("___"):
            self._read_stray_section(line)
        else:
            self._read_outcome(line)

    def finish(self) -> None:
        self._end_session(complete=False)

    def _read_part(self, part: str) -> None:
        """All of it is taken, so that no dialect mistakes a test's output for the job's."""
        untitled = self.log.take(rx(_END_OF_SECTION).match)
        if part == "FAILURES":
            self._session.add_one_liners(untitled)
        lasting = set(map(ids.title_of, self._session.failed)) if part == "RERUNS" else ()
        while title := self._take_title():
            lines = self.log.take(rx(_END_OF_SECTION).match)
            if part in ("FAILURES", "ERRORS") and self._has_room():
                self._session.add_section(title, lines)
            elif part == "RERUNS" and title not in lasting and self._has_room():
                self._session.add_first_attempt(title, lines)

    def _take_title(self) -> str | None:
        taken = self.log.take(lambda line: not rx(_TITLE).match(line), limit=1)
        found = rx(_TITLE).match(taken[0]) if taken else None
        return found[1] if found else None

    def _read_stray_section(self, line: str) -> None:
        """An excerpt of a log may start below the banner."""
        found = rx(_TITLE).match(line)
        if found and not self._started and rx(r"(?:ERROR \w|(?:\w++\.)?test)").match(found[1]):
            lines = self.log.take(
                lambda text: rx(_END_OF_SECTION).match(text) or ids.word_first(text)
            )
            if any(text.startswith(("E  ", "Traceback")) for text in lines) and self._has_room():
                self._session.add_section(found[1], lines)

    def _read_summary(self) -> None:
        self.log.take(_ends_entry)
        while entry := self.log.take(rx(_END_OF_REPORT).match, limit=1):
            rest = self.log.take(_ends_entry)
            if said := ids.word_first(entry[0]):
                self._record(said[0], said[1], [said[2], *rest[:40]])

    def _read_outcome(self, line: str) -> None:
        if said := ids.word_first(line):
            # With no banner above it, only an indent shows that a message goes on.
            ahead = self.log.ahead(1) if said[2] else []
            if ahead and ahead[0].startswith((" ", "\t")):
                ahead = self.log.ahead(10)
            rest = takewhile(lambda text: text.startswith((" ", "\t")), ahead)
            self._record(said[0], said[1], [said[2], *rest] if said[2] else None)
        elif after := ids.word_after(line):
            self._record(*after)
        elif self._started and (alone := rx(r"(FAILED|ERROR|RERUN) *+(?:$|\[)").match(line)):
            # Live logging comes between a test's id and its outcome.
            lines = reversed(self.log.before(200, self._progress))
            self._progress = self.log.next
            if test := next(filter(None, map(ids.started, lines)), None):
                self._record(alone[1], test)

    def _record(self, word: str, test: str, summary: list[str] | None = None) -> None:
        self._progress = self.log.next
        if word == "RERUN":
            self._session.rerun[test] = None
        elif word != "PASSED" and (test in self._session.failed or self._has_room()):
            self._session.add_failure(test, summary)

    def _has_room(self) -> bool:
        full = len(self._session) >= limits.FAILURES
        self.outcome.overflowed |= full
        return not full

    def _read_crash(self, line: str) -> None:
        crash = read_crash(line, self.log, self._progress)
        self._progress = self.log.next
        if crash.in_pytest or (self._started and crash.test):
            self._session.crashes.append(crash)
        kind = Kind.TIMEOUT if TIMEOUT in line else Kind.ERROR
        self.outcome.suspect(partial(finding, kind, crash.error), self.log.next)

    def _end_session(self, *, complete: bool) -> None:
        session, self._session = self._session, Session(self.log.next)
        if not complete and session.crashes:
            session.blame_crash()
        passes = self._passes(session) if self._started or complete or session.rerun else set()
        for test in passes:
            self.outcome.passed("pytest", test)
        for found in session.findings(set(session.rerun) if complete else passes):
            self.outcome.report(found)
        if complete:
            self.outcome.moved_on()
        self._started = False

    def _passes(self, session: Session) -> set[str]:
        """The tests that failed earlier and passed in this session."""
        waiting = [*self.outcome.failing("pytest", _FEW + 1), *session.rerun]
        names = {test.rpartition("::")[2] for test in waiting if test not in session.failed}
        if len(waiting) > _FEW:
            names = {"PASSED"}
        lines = self.log.containing(names - {""}, session.start) if names - {""} else ()
        said = (ids.word_first(line) or ids.word_after(line) for line in lines if "PASSED" in line)
        return {one[1] for one in said if one and one[0] == "PASSED"} - session.failed.keys()


def _ends_entry(line: str) -> object:
    return line.startswith(_OUTCOMES) or rx(_END_OF_REPORT).match(line)
