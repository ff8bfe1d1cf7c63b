"""GoogleTest, alone or under ctest."""

from msgspec.structs import replace

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.error_line import find_error_line
from router.parse.finding import Error, finding
from router.parse.native import own_place
from router.parse.ranks import Rank
from router.parse.results import LogResults, StepStatus
from router.parse.traces.sanitizers import sanitizer_error

_STATUS = r"\[ {1,7}(RUN|OK|FAILED|SKIPPED) {1,6}\] ([\w/]++\.[\w/.]++)"
_FAILURE = r"(?:unknown file|(\S.{0,500}?)(?::(\d{1,9})|\((\d{1,9})\))?): (?:Failure$|error: (.*))"
_POSITION = r"(\S{1,500}?\.(?:cc|cpp|cxx|cu|mm))[:(](\d{1,9})\)?: "
# `ctest -V` numbers the lines of each test.
_CTEST_NUMBER = r"^\d++: "
# The first path in a command, after any launcher and variables.
_PROGRAM = r"(?:[^\s/]++ |\w++=\S*+ )*+(?:\./)?([^\s/]*+/\S++|(?<=\./)\S++)"
_CTEST_MOVES_ON = r"\s*+(?:\d++/\d++ )?Test ++#\d++: |\d++% tests passed"


class GoogleTest(Dialect):
    triggers = (
        "[ RUN      ]",
        "[       OK ]",
        "[  FAILED  ]",
        "[  SKIPPED ]",
        " Test ",
        "% tests ",
        "[==========] Running",
    )

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        # The test that has started, and where its output does.
        self._running: tuple[str, int] | None = None
        self._program: str | None = None

    def read(self, line: str) -> None:
        found = rx(_STATUS).search(line)
        if not found:
            if self._running and rx(_CTEST_MOVES_ON).match(line):
                self._report_crash()
            elif "=] Running" in line:
                self._report_crash()
                self._note_program()
            return
        status, test = found.groups()
        self.results.in_test = status == "RUN"
        if status == "RUN":
            self._report_crash()
            self._running = test, self.log.next
            return
        running, self._running = self._running, None
        if status == "OK":
            self.results.passed("gtest", test, _suite(test))
        elif status == "FAILED":
            # With --gtest_brief there is no RUN line, and in the closing list no output.
            timed = line.endswith(" ms)")
            lines = self.log.since(running[1]) if running else self._brief() if timed else []
            error, place = _first_failure(_unnumbered(lines))
            # absltest copies the format, with no duration or error. unittest's report follows.
            if timed or error.message or not running:
                self._report(test, error, place)

    def finish(self) -> None:
        if self.results.status is not StepStatus.CANCELLED:
            self._report_crash()

    def _note_program(self) -> None:
        scopes = self.results.scopes
        traced = [line.lstrip("+ ") for line in self.log.before(4) if line.startswith("+")]
        program = rx(_PROGRAM).match(traced[-1] if traced else scopes.step_command)
        self._program = program[1] if program else None
        scopes.settings = (self._program,)

    def _brief(self) -> list[str]:
        lines = self.log.before(30)
        edges = [index for index, line in enumerate(lines) if line.startswith(("[  ", "[=="))]
        return lines[edges[-1] + 1 :] if edges else lines

    def _report_crash(self) -> None:
        if not self._running:
            return
        (test, start), self._running = self._running, None
        lines = _unnumbered(self.log.since(start))
        error, place = _first_failure(lines)
        best = find_error_line(lines[-100:])
        if sanitized := sanitizer_error(lines):
            bodies = (at for at in sanitized.frames if (at.function or "").endswith("TestBody"))
            error, place = sanitized, next(bodies, place)
        elif best and best.rank >= Rank.SIGNAL:
            error = best.error
        elif not error.message:
            error = replace(error, message="The test crashed or was killed before it finished")
        self._report(test, error, place)

    def _report(self, test: str, error: Error, place: Place | None) -> None:
        # CTest's tests are mostly named after their programs. A script is no test program.
        program = self.results.scopes.program.rpartition(" ")[2] or self._program or ""
        if not place and error.frames and rx(r"(?:.*/)?[\w-]++").fullmatch(program):
            place = Place(program)
        self.results.report(
            finding(Kind.TEST, error, test=test, runner="gtest", place=place, module=_suite(test))
        )


def _suite(test: str) -> str:
    return test.partition(".")[0]


def _unnumbered(lines: list[str]) -> list[str]:
    return [rx(_CTEST_NUMBER).sub("", line) for line in lines]


def _first_failure(lines: list[str]) -> tuple[Error, Place | None]:
    context = "\n".join(lines)
    candidates = (i for i, line in enumerate(lines) if ": Failure" in line or ": error: " in line)
    failures = [(i, found) for i in candidates if (found := rx(_FAILURE).match(lines[i]))]
    if not failures:
        return Error(None, context=context), None
    start, found = failures[0]
    end = failures[1][0] if len(failures) > 1 else len(lines)
    number = found[2] or found[3]
    place = Place(found[1], int(number)) if number else None
    message = "\n".join([found[4] or "", *lines[start + 1 : end]])
    # The test's own file may be in another failure, a SCOPED_TRACE or a mock's expectation.
    named = filter(None, map(rx(_POSITION).match, lines[start:]))
    own = own_place(Place(each[1], int(each[2])) for each in named if "test" in each[1].lower())
    own = own_place(filter(None, [place])) or own
    frames = tuple(dict.fromkeys(filter(None, (own, place))))
    return Error(message, frames=frames, context=context), own
