"""Reads pytest's progress lines, report and summary into sessions."""

from functools import partial
from itertools import takewhile

from router.model.failure import Kind
from router.model.patterns import rx
from router.parse import limits
from router.parse.cursor import Cursor, lines_with
from router.parse.dialect import Dialect
from router.parse.dialects.environments import ENVIRONMENT_TRIGGERS, environment_started
from router.parse.dialects.pytest import ids, layout, nested
from router.parse.dialects.pytest.crash import FATAL, TIMEOUT, read_crash
from router.parse.dialects.pytest.session import PytestRun
from router.parse.dialects.pytest.settings import own_settings, python_version, step_variables
from router.parse.finding import finding
from router.parse.python_errors import TRACEBACK, rest_of_message
from router.parse.results import LogResults
from router.parse.retries import QuietRun, quiet_run
from router.parse.wrappers import is_wrapper

_LAST_FAILED = "run-last-failure: rerun previous"
_OUTCOMES = ("FAILED", "ERROR ", "SUBFAIL", "RERUN ", "PASSED ", "SKIPPED ", "XFAIL ", "XPASS ")
# Up to this many, the tests that failed earlier are searched for by name.
_FEW = 50
_HEADER_LINES = 8


class Pytest(Dialect):
    triggers = (
        *(layout.START, layout.SUMMARY, "= PASSES =", "= warnings summary =", "___ "),
        *("FAIL", "ERROR", "RERUN", " passed", " failed", "error in ", "errors in "),
        *(*FATAL, TIMEOUT, _LAST_FAILED, *ENVIRONMENT_TRIGGERS),
        # Without a digit, each of pip's "Installing collected packages" would be a hit.
        *(f"collected {digit}" for digit in range(10)),
        *(layout.SUGAR_START, layout.SUGAR_RULE * 2, layout.SUGAR_RESULTS),
    )

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._session = PytestRun(log.step_start)
        self._started = False
        self._last_selection = ""
        # The last run with -q, if tests failed in it, and their ids.
        self._quiet: tuple[QuietRun, list[str]] | None = None
        # The last line that gave a test's outcome ends here.
        self._progress = log.step_start

    def read(self, line: str) -> None:
        banner = rx(layout.BANNER).match(line) if line.startswith("=") else None
        if layout.START in line or line.startswith(layout.SUGAR_START):
            self._start_session()
        elif line.startswith(("collected ", _LAST_FAILED)):
            self._session.selection = line
        elif banner and banner[1] in layout.PARTS:
            self._read_part(banner[1])
        elif banner and banner[1] == layout.SUMMARY:
            self._read_summary()
        elif (" in " in line or line[:1] == "R") and rx(layout.COUNTS).match(line):
            if line.startswith(layout.SUGAR_RESULTS):
                self._read_sugar_results()
            if not self._started:
                self._note_quiet_run(line)
            self._end_session(complete=True)
        elif TIMEOUT in line or FATAL[0] in line or FATAL[1] in line:
            self._read_crash(line)
        elif line.startswith(("___", layout.SUGAR_RULE)):
            self._read_stray_section(line)
        elif ("commands[" in line or line[:3] == "nox") and environment_started(line):
            # A session that crashed must be reported in its own environment.
            self.finish()
        else:
            self._read_outcome(line)

    def finish(self) -> None:
        self._end_session(complete=False)

    def _start_session(self) -> None:
        if self._started and nested.starts_uncaptured(self.log):
            nested.skip_run(self.log, depth=1)
            self._progress = self.log.next
            return
        self.finish()
        self._started = True
        header, scopes = self.log.ahead(_HEADER_LINES), self.results.scopes
        self._session.note_root(header)
        settings = own_settings(self.log.before(_HEADER_LINES), scopes.step_command)
        scopes.settings = python_version(header), settings, step_variables(scopes.step_header)
        self.log.on_forget = self._note_early_passes

    def _read_part(self, part: str) -> None:
        """Consumes a part such as "FAILURES", so no dialect takes a test's output for the job's."""
        if part == "RERUNS" and self._session.no_rerun_helped:
            self.log.skip_to("=== ")
        elif part == "XFAILURES":
            # With -q, the closing counts come without a rule around them.
            self.log.skip_to("=== ", " xfailed")
        untitled = self.log.take(rx(layout.END_OF_SECTION).match)
        if part == "FAILURES":
            self._session.add_one_liners(untitled)
        while title := self._take_title():
            lines = self._take_section(title, part)
            if part in ("FAILURES", "ERRORS") and self._has_room():
                self._session.add_section(title, lines)
            elif part == "RERUNS" and self._has_room():
                self._session.add_first_attempt(title, lines)

    def _take_section(self, title: str, part: str) -> list[str]:
        lines = last = self.log.take(rx(layout.END_OF_SECTION).match)
        captures = any("- Captured " in line for line in lines)
        while captures and nested.starts_in_output(self.log, last, part):
            if outer := nested.skip_run(self.log, title):
                summary = max((at for at, x in enumerate(outer) if layout.SUMMARY in x), default=0)
                for word, test, message in filter(None, map(ids.word_first, outer[summary:])):
                    self._record(word, test, [message])
                break
            last = self.log.take(rx(layout.END_OF_SECTION).match)
        return lines

    def _take_title(self) -> str | None:
        taken = self.log.take(lambda line: not rx(layout.TITLE).match(line), limit=1)
        found = rx(layout.TITLE).match(taken[0]) if taken else None
        return found[1] or found[2] if found else None

    def _read_stray_section(self, line: str) -> None:
        """Reads a failure with no banner above it: pytest-sugar's, instafail's or a cut log's."""
        found = rx(layout.TITLE).match(line)
        is_sugar = line[0] == layout.SUGAR_RULE
        if found and rx(r"(?:ERROR \w|\[doctest|(?:\w++\.)*?test)").match(found[1]):
            lines = self.log.take(
                lambda text: (
                    rx(layout.END_OF_SECTION).match(text)
                    or (rx(layout.SUGAR_PROGRESS).match(text) if is_sugar else ids.word_first(text))
                )
            )
            raised = is_sugar or any(text.startswith(("E  ", "Traceback")) for text in lines)
            if raised and self._has_room():
                self._session.add_section(found[1], lines)

    def _read_sugar_results(self) -> None:
        """Reads pytest-sugar's closing list of failed tests, if no other line has named any."""
        listed = self.log.take(lambda line: not line.startswith("    "))
        if not self._session.failed:
            for found in filter(None, map(rx(r" ++- (\S+?\.py):\d++ (.+)").match, listed)):
                self._record("FAILED", ids.id_of(found[1], found[2]))

    def _read_summary(self) -> None:
        self.log.take(_ends_entry)
        while entry := self.log.take(rx(layout.END_OF_REPORT).match, limit=1):
            rest = self.log.take(_ends_entry)
            if said := ids.word_first(entry[0], in_summary=True):
                # In a summary that was cut off, what follows the last entry is not its message.
                if not rx(layout.END_OF_REPORT).match("".join(self.log.ahead(1))):
                    rest = list(takewhile(_is_message, rest))
                self._record(said[0], said[1], [said[2], *rest[:40]])

    def _read_outcome(self, line: str) -> None:
        # A line that is pasted or quoted may be indented.
        indented = line[:1] == " " and not self._started and ".py::" in line
        if said := ids.word_first(line.lstrip() if indented else line):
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
        """The message of a "FAILED id - message" line outside a summary, such as a pasted one."""
        if not self._session.failed:
            self._session.output = "\n".join(self.log.before(20, self._progress))
        following = list(takewhile(_continues_entry, self.log.ahead(10)))
        return [first, *rest_of_message(first, following)]

    def _record(self, word: str, test: str, summary: list[str] | None = None) -> None:
        self._progress = self.log.next
        if word == "RERUN":
            self._session.rerun[test] = None
        elif word != "PASSED" and (test in self._session.failed or self._has_room()):
            self._session.add_failure(test, summary)
            if word == "ERROR":
                self._session.errored.add(test)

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
        is_untraced = self._started and None in self.results.scopes.settings[1:2]
        if passes and is_untraced and _LAST_FAILED not in session.selection:
            earlier = self.results.failed_tests()
            self.results.assumed_retries += (found for found in earlier if found.test in passes)
            self.results.retry_end = self.log.next
        for test in passes:
            self.results.passed("pytest", test)
        for found in session.findings(set(session.rerun) if complete else passes):
            self.results.report(found)
        if complete:
            self.results.moved_on()
        if self._started:
            self.results.scopes.settings = ()
        self._started, self.log.on_forget = False, None

    def _note_quiet_run(self, counts: str) -> None:
        """Counts the last run's failures as passes if this -q run, naming no pass, repeats it."""
        session, earlier, self._quiet = self._session, self._quiet, None
        if (earlier or session.failed) and not "".join(self.log.before(1)).startswith("!"):
            tests = sum(map(int, rx(r"(\d{1,9}) (?:passed|failed|error)").findall(counts)))
            run = quiet_run(self.log, session.start, tests, self.results.scopes.step_header)
            # With -rN, or with a run cut short, a failure may go unnamed.
            named = session.failed or not rx(r"failed|error").search(counts)
            if earlier and named and run.repeats(earlier[0]):
                session.passed.update(earlier[1])
            self._quiet = (run, list(session.failed)) if session.failed else None

    def _note_early_passes(self, base: int, block: bytes) -> None:
        """Notes the passes in a block of a long session before the cursor forgets the block."""
        first = max(0, self._session.start - base)
        if first < len(block) and (signs := self._signs_of_passes(self._session)):
            self._session.note_passes(lines_with(signs, block, first, len(block)))

    def _signs_of_passes(self, session: PytestRun) -> set[str]:
        """The strings to search for, to find the tests that failed earlier and ran again."""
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


def _is_message(line: str) -> bool:
    return not line.startswith((TRACEBACK, "+ ")) and not (line and is_wrapper(line))


def _continues_entry(line: str) -> bool:
    return not _ends_entry(line)


def _ends_entry(line: str) -> object:
    return line.startswith(_OUTCOMES) or rx(layout.END_OF_REPORT).match(line)
