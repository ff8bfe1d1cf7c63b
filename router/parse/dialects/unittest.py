"""Python's unittest, and the runners that print like it (Django, xmlrunner, nose)."""

from itertools import dropwhile, takewhile

from msgspec.structs import replace

from router.model.failure import Kind
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.operators import operator_errors
from router.parse.python_errors import python_error
from router.parse.results import LogResults
from router.parse.retries import QuietRun, quiet_run

_TEST = r"([\w.]++) \(([\w.]++)\)"
# absltest, and tests that are generated, put their parameters after the name.
_HEADER = (
    r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]++s\])?: "
    r"([\w.]++(?:(?= \([\w.]++\)(?! \([\w.]++\)$))|(?<=\w) ?[(\[].*[)\]](?= \([\w.]++\)$)))"
    r" \(([\w.]++)\)"
)
# nose names a test by its dotted path, its docstring or its doctest.
_NOSE_HEADER = r"(?:FAIL|ERROR): (?:Doctest: )?(.+)"
_DOTTED = r"((?:\w++\.(?=\w))++)(\w++(?:\(.*\))?)$"
_PROGRESS = rf"\s*+{_TEST}.{{0,500}}? \.\.\. (ok\b|FAIL$|ERROR$|(?:FAIL|ERROR) \([\d.]++s\))"
_TEST_FILE = r"test[^/\\]*+$"
_RAN = r"Ran (\d{1,9}) tests? in [\d.]++s"
_RULES = ("=" * 70, "-" * 70)
_OUTPUT_LINES = 200
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")


class Unittest(Dialect):
    triggers = ("FAIL", "ERROR", "UNEXPECTED SUCCESS: ", " tests in ", "Ran 1 test")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._run_start = log.step_start
        self._failed_before = False
        self._failed_now = False
        self._output: list[str] = []
        self._context = ""
        # This run's failed tests with their modules, and the last run that had any.
        self._failed: set[tuple[str, str]] = set()
        self._earlier: tuple[QuietRun, set[tuple[str, str]]] | None = None

    def read(self, line: str) -> None:
        if found := rx(_HEADER).match(line):
            self._read_failure(found[1], found[2], line)
        elif (found := rx(_NOSE_HEADER).match(line)) and self.log.before(1) == [_RULES[0]]:
            dotted = rx(_DOTTED).match(found[1])
            self._read_failure(*(dotted[2], dotted[1][:-1]) if dotted else (found[1], ""), line)
        elif " ... " in line and (found := rx(_PROGRESS).match(line)) and found[3] != "ok":
            # The progress line is the only record if the run dies before its report.
            self._report(found[1], found[2], Error(None))
        elif found := rx(_RAN).match(line):
            self._end_run(int(found[1]))

    def _read_failure(self, name: str, owner: str, header: str) -> None:
        if header.startswith("UNEXPECTED"):
            self._report(name, owner, Error("Unexpected success"))
            return
        # A docstring's first line, or absltest's description, may come before the rule.
        opening = self.log.ahead(4)
        skip = opening.index(_RULES[1]) + 1 if _RULES[1] in opening else 0
        self.log.take(lambda _: False, skip)
        lines = self.log.take(_ends_failure)
        is_only = not self._failed_now and self.log.ahead(1) == [_RULES[1]]
        if not self._failed_now:
            self._output = self.log.before(_OUTPUT_LINES, self._run_start)
            # The tests' output is mixed, so it can be trusted only if it blames one operator.
            blaming = {name: line for line, name in operator_errors("\n".join(self._output))}
            self._context = "".join(blaming.values()) if len(blaming) == 1 else ""
        error = python_error(lines) or Error("\n".join(lines))
        if not owner:
            self._report_untitled(name, error)
            return
        own = _own_output(self._output, f"{name} ({owner}") or (self._output if is_only else [])
        self._report(name, owner, replace(error, context=self._context or "\n".join(own)))

    def _report(self, name: str, owner: str, error: Error) -> None:
        test, module = _identify(name, owner)
        self.results.report(finding(Kind.TEST, error, test=test, runner="unittest", module=module))
        self._failed.add((test, module))
        self._failed_now |= error.message is not None

    def _report_untitled(self, description: str, error: Error) -> None:
        """Reports a test that nose names by its docstring, adding the function from the stack."""
        own = next((f for f in error.frames if rx(_TEST_FILE).search(f.path[-99:])), None)
        test = f"{description} ({own.function})" if own and own.function else description
        self.results.report(finding(Kind.TEST, error, test=test, place=own))
        self._failed_now = True

    def _end_run(self, tests: int) -> None:
        earlier, failed, self._earlier, self._failed = self._earlier, self._failed, None, set()
        if earlier or failed:
            run = quiet_run(self.log, self._run_start, tests, self.results.scopes.step_header)
            # Without -v no pass is named, so only a repeat of the last run shows one.
            if earlier and run.repeats(earlier[0]):
                for test, module in earlier[1] - failed:
                    self.results.passed("unittest", test, module)
                self.results.retry_end = self.log.next
            self._earlier = (run, failed) if failed else None
        if self._failed_before and not self._failed_now:
            for line in self.log.containing([" ... ok"], self._run_start):
                if found := rx(_PROGRESS).match(line):
                    self.results.passed("unittest", *_identify(found[1], found[2]))
        self.results.moved_on()
        self._failed_before |= self._failed_now
        self._run_start, self._failed_now = self.log.next, False


def _own_output(output: list[str], test: str) -> list[str]:
    """What one test printed. With -v, each test's name comes before its output."""
    lines = list(dropwhile(lambda line: not line.startswith(test), output))
    rest = takewhile(lambda line: not rx(_TEST).match(line) and line not in _RULES, lines[1:])
    return [lines[0].partition(" ... ")[2], *rest] if lines else []


def _ends_failure(line: str) -> bool:
    if line in _RULES or ">> begin captured" in line:
        return True
    return line.startswith(("FAIL", "ERROR")) and bool(rx(_HEADER).match(line))


def _identify(name: str, owner: str) -> tuple[str, str]:
    """The test's id and its module. Python 3.11 began to repeat the name in the brackets."""
    if owner.startswith("unittest.loader."):
        return name, name
    module = owner.removesuffix(f".{name}")
    return module if name in _FIXTURES else f"{module}.{name}", module
