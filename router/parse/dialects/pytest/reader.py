"""Reads pytest's progress lines, report and summary into sessions."""

from functools import partial
from itertools import takewhile

from router.model.failure import Kind
from router.model.patterns import rx
from router.parse import limits
from router.parse.cursor import Cursor, lines_with
from router.parse.dialect import Dialect
from router.parse.dialects.pytest import ids
from router.parse.dialects.pytest.crash import FATAL, TIMEOUT, read_crash
from router.parse.dialects.pytest.session import PytestRun
from router.parse.finding import finding
from router.parse.python_errors import rest_of_message
from router.parse.results import LogResults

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
# Before version 5, a title too long for the terminal got no underscores.
_TITLE = r"_++ (?!_ )(.+) _++$| ((?=.{75})(?:[Tt]est[\w.]*+(?:\[.*\])?|ERROR (?:at|coll).*))$"
_END_OF_SECTION = rf"(?=[-_=!1-9]| [TtE])(?:{_TITLE}|{_END_OF_REPORT})"
_LAST_FAILED = "run-last-failure: rerun previous"
_OUTCOMES = ("FAILED", "ERROR ", "SUBFAIL", "RERUN ", "PASSED ", "SKIPPED ", "XFAIL ", "XPASS ")
# Up to this many, the tests that failed earlier are searched for by name.
_FEW = 50


class Pytest(Dialect):
    triggers = (
        *(_START, _SUMMARY, "= PASSES =", "= warnings summary =", "___ "),
        *("FAIL", "ERROR", "RERUN", " passed", " failed", "error in ", "errors in "),
        *(*FATAL, TIMEOUT, "collected ", _LAST_FAILED),
    )

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._session = PytestRun(log.step_start)
        self._started = False
        self._last_selection = ""
        # The last line that gave a test's outcome ends here.
        self._progress = log.step_start

    def read(self, line: str) -> None:
        banner = rx(_BANNER).match(line) if line.startswith("=") else None
        if _START in line:
            self.finish()
            self._started = True
            self.log.on_forget = self._note_early_passes
        elif line.startswith(("collected ", _LAST_FAILED)):
            self._session.selection = line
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
        if part == "RERUNS" and self._session.no_rerun_helped:
            self.log.skip_to("=== ")
        elif part == "XFAILURES":
            # With -q, the closing counts come without a rule around them.
            self.log.skip_to("=== ", " xfailed")
        untitled = self.log.take(rx(_END_OF_SECTION).match)
        if part == "FAILURES":
            self._session.add_one_liners(untitled)
        while title := self._take_title():
            lines = self.log.take(rx(_END_OF_SECTION).match)
            if part in ("FAILURES", "ERRORS") and self._has_room():
                self._session.add_section(title, lines)
            elif part == "RERUNS" and self._has_room():
                self._session.add_first_attempt(title, lines)

    def _take_title(self) -> str | None:
        taken = self.log.take(lambda line: not rx(_TITLE).match(line), limit=1)
        found = rx(_TITLE).match(taken[0]) if taken else None
        return found[1] or found[2] if found else None

    def _read_stray_section(self, line: str) -> None:
        """An excerpt of a log may start below the banner, and pytest-instafail prints none."""
        found = rx(_TITLE).match(line)
        if found and rx(r"(?:ERROR \w|(?:\w++\.)?test)").match(found[1]):
            lines = self.log.take(
                lambda text: rx(_END_OF_SECTION).match(text) or ids.word_first(text)
            )
            if any(text.startswith(("E  ", "Traceback")) for text in lines) and self._has_room():
                self._session.add_section(found[1], lines)

    def _read_summary(self) -> None:
        self.log.take(_ends_entry)
        while entry := self.log.take(rx(_END_OF_REPORT).match, limit=1):
            rest = self.log.take(_ends_entry)
            if said := ids.word_first(entry[0], in_summary=True):
                self._record(said[0], said[1], [said[2], *rest[:40]])

    def _read_outcome(self, line: str) -> None:
        if said := ids.word_first(line):
            self._record(said[0], said[1], self._stray_message(said[2]) if said[2] else None)
        elif after := ids.word_after(line):
            self._record(*after)
        elif self._started and (alone := rx(r"(FAILED|ERROR|RERUN) *+(?:$|\[)").match(line)):
            # Live logging comes between a test's id and its outcome.
            lines = reversed(self.log.before(200, self._progress))
            self._progress = self.log.next
            if test := next(filter(None, map(ids.started, lines)), None):
                self._record(alone[1], test)

    def _stray_message(self, first: str) -> list[str]:
        """A summary's line with no banner above it, as someone might paste it."""
        if not self._session.failed:
            self._session.output = "\n".join(self.log.before(20, self._progress))
        return [first, *rest_of_message(first, takewhile(_continues_entry, self.log.ahead(10)))]

    def _record(self, word: str, test: str, summary: list[str] | None = None) -> None:
        self._progress = self.log.next
        if word == "RERUN":
            self._session.rerun[test] = None
        elif word != "PASSED" and (test in self._session.failed or self._has_room()):
            self._session.add_failure(test, summary)

    def _has_room(self) -> bool:
        full = len(self._session) >= limits.FAILURES
        self.results.overflowed |= full
        return not full

    def _read_crash(self, line: str) -> None:
        crash = read_crash(line, self.log, self._progress)
        self._progress = self.log.next
        if crash.in_pytest or (self._started and crash.test):
            self._session.crashes.append(crash)
        kind = Kind.TIMEOUT if TIMEOUT in line else Kind.ERROR
        self.results.add_candidate(partial(finding, kind, crash.error), self.log.next)

    def _end_session(self, *, complete: bool) -> None:
        session, self._session = self._session, PytestRun(self.log.next)
        if not complete and session.crashes:
            session.blame_crash()
        repeats = complete and self._repeats(session)
        ran = self._started or complete or session.rerun
        passes = self._passes(session, repeats=repeats) if ran else set()
        for test in passes:
            self.results.passed("pytest", test)
        for found in session.findings(set(session.rerun) if complete else passes):
            self.results.report(found)
        if complete:
            self.results.moved_on()
        self._started, self.log.on_forget = False, None

    def _note_early_passes(self, base: int, block: bytes) -> None:
        """A long session outlasts what the log remembers."""
        first = max(0, self._session.start - base)
        if first < len(block) and (signs := self._signs_of_passes(self._session)):
            self._session.note_passes(lines_with(signs, block, first, len(block)))

    def _signs_of_passes(self, session: PytestRun) -> set[str]:
        """What to search for, to find the tests that failed earlier and ran again."""
        earlier = self.results.failing("pytest", _FEW + 1)
        waiting = [test for test in (*earlier, *session.rerun) if test not in session.failed]
        if not waiting:
            return set()
        files = {f"{ids.path_of(test)} " for test in waiting[:_FEW]}
        names = {test.rpartition("::")[2] or test for test in waiting if test}
        return files | ({"PASSED"} if len(waiting) > _FEW else names)

    def _passes(self, session: PytestRun, *, repeats: bool) -> set[str]:
        """The tests that failed earlier and passed in this session."""
        if signs := self._signs_of_passes(session):
            session.note_passes(self.log.containing(signs, session.start))
        passes = set(session.passed)
        # Without -v no pass is named, so only a run of the same tests shows one.
        if session.files_run and repeats:
            everything = self.results.failing("pytest", limits.FAILURES)
            passes.update(test for test in everything if ids.path_of(test) in session.files_run)
        return passes - session.failed.keys()

    def _repeats(self, session: PytestRun) -> bool:
        """Whether a session that has just ended ran all the tests that failed in the last."""
        last = self._last_selection
        self._last_selection = session.selection
        same = session.selection and (
            session.selection == last or _LAST_FAILED in session.selection
        )
        return bool(same) and not "".join(self.log.before(1)).startswith("!")


def _continues_entry(line: str) -> bool:
    return not _ends_entry(line)


def _ends_entry(line: str) -> object:
    return line.startswith(_OUTCOMES) or rx(_END_OF_REPORT).match(line)
