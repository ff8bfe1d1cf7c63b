"""The text of `go test`, `go build` and gotestsum."""

from router.model.patterns import rx
from router.parse import limits
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.dialects.go.results import TEST_NAME, GoResults, has_crash
from router.parse.finding import Error
from router.parse.results import LogResults
from router.parse.traces import indent
from router.parse.traces.go import CRASH, ENTRY, go_error

# A test's own output may have left the line unfinished.
_RESULT = rf"--- (FAIL|PASS|SKIP): ({TEST_NAME})"
_SPEAKER = rf"=== (RUN|CONT|NAME|PAUSE) ++({TEST_NAME})?"
_PACKAGE = r"(FAIL|ok)\s++(\S++)\s++(?:\[(build|setup) failed\]|[\d.]++(?:s| seconds)|\(cached\))"
_RERUN = r"(?: \(re-run (\d{1,9})\))?(?: \([^()]*+\))?"
_GOTESTSUM_RESULT = rf"(::group::|##\[group\])?FAIL (?:(\S{{1,300}}?)\.)?({TEST_NAME}){_RERUN}"
_GOTESTSUM_SUMMARY = rf"=== FAIL: (\S++) ({TEST_NAME})?{_RERUN}\s*+"
_SUMMARY_ENDS = ("=== FAIL: ", "=== SKIP: ", "=== Errors", "DONE ")
_OUTPUT_LINES = 500


class GoText(Dialect):
    triggers = ("FAIL", "--- PASS", "ok  ", ".go:")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._tests = GoResults(results)
        # Results wait for the line that names their package: the error and whether a pass followed,
        # or None for a pass alone.
        self._pending: dict[str, tuple[Error, bool] | None] = {}
        # With -v, output comes before the result, and parallel tests take turns.
        self._output: dict[str, list[str]] = {}
        self._speaker: str | None = None
        self._sorted_to = 0
        self._explained = False
        # How often gotestsum has rerun each test that it lists as failed.
        self._reruns: dict[tuple[str, str], int] = {}

    def read(self, line: str) -> None:
        if line.startswith("{"):
            return
        line = line.rstrip()
        if "--- " in line and (found := rx(_RESULT).search(line)):
            self._read_result(line, found[1], found[2])
        elif line.startswith(("FAIL", "ok ")) and (found := rx(_PACKAGE).match(line)):
            self._end_package(found[2], failed=found[1] == "FAIL", unbuilt=bool(found[3]))
        elif line.startswith("=== ") and (found := rx(_GOTESTSUM_SUMMARY).fullmatch(line)):
            self._read_summary(found[1], found[2], int(found[3] or 0))
        elif "FAIL " in line and (found := rx(_GOTESTSUM_RESULT).fullmatch(line)):
            self._read_gotestsum_result(found[2] or ".", found[3], grouped=bool(found[1]))
        elif ".go:" in line and not line[0].isspace() and rx(ENTRY).match(line):
            heading = "".join(self.log.before(1)).rstrip()
            if named := rx(r"# \[?([^\s\]]++)\]?(?: \[\S+\])?$|=== Errors").match(heading):
                self._tests.build_failed(named[1], [line])

    def finish(self) -> None:
        self._settle(None)
        self._tests.report()

    def _read_result(self, line: str, status: str, test: str) -> None:
        if status == "PASS":
            if earlier := self._pending.get(test):
                self._pending[test] = earlier[0], True
            elif self._tests.has_failed(test):
                self._pending[test] = None
        elif status == "FAIL" and len(self._pending) <= limits.FAILURES:
            self._sort_output()
            # Without -v, output follows the result, indented.
            margin = indent(line)
            after = self.log.take(lambda text: indent(text) <= margin or rx(_RESULT).search(text))
            if rx(CRASH).match("".join(self.log.ahead(1))):
                after += self.log.take(lambda text: text.startswith(("FAIL", "exit ")), 200)
            self._pending[test] = go_error(self._output.pop(test, []) + after), False
            self._sorted_to, self._speaker, self._explained = self.log.next, None, True

    def _sort_output(self) -> list[str]:
        """Files the lines since the last call under their tests, and returns the lines."""
        lines = self.log.since(self._sorted_to)
        self._sorted_to = self.log.next
        for line in lines:
            if found := rx(_SPEAKER).match(line):
                self._speaker = found[2]
                if found[1] == "RUN" and found[2]:
                    self._output[found[2]] = []
            elif found := rx(_RESULT).search(line):
                self._output.pop(found[2], None)
                self._speaker = None
            elif self._speaker:
                output = self._output.setdefault(self._speaker, [])
                output.append(line)
                del output[_OUTPUT_LINES:-_OUTPUT_LINES]
        return lines

    def _end_package(self, package: str, *, failed: bool, unbuilt: bool) -> None:
        self._settle(package)
        if unbuilt and not self.results.build_failed:
            self._tests.build_failed(package, self.log.before(5, self._sorted_to))
        elif failed and not unbuilt:
            lines = self._sort_output()
            if not self._explained or has_crash(lines):
                self._tests.package_failed(package, lines, self._speaker)
        self._output.clear()
        self._sorted_to, self._speaker, self._explained = self.log.next, None, False

    def _settle(self, package: str | None) -> None:
        for test, failure in self._pending.items():
            if failure:
                self._tests.failed(package, test, failure[0])
            if not failure or failure[1]:
                self._tests.passed(package, test)
        self._pending.clear()

    def _read_gotestsum_result(self, package: str, test: str, *, grouped: bool) -> None:
        if test not in self._pending:
            self._sort_output()
            output = self._output.pop(test, [])
            if grouped:
                output = self.log.take(lambda text: "endgroup" in text, _OUTPUT_LINES)
            self._pending[test] = go_error(output), False
        self._settle(package)

    def _read_summary(self, package: str, test: str | None, rerun: int) -> None:
        self._settle(None)
        output = self.log.take(lambda text: text.startswith(_SUMMARY_ENDS))
        if not test:
            self._tests.package_failed(package, output, None)
        elif len(self._reruns) <= limits.FAILURES:
            self._tests.failed(package, test, go_error(output))
            # Old versions don't number the reruns.
            self._reruns[package, test] = rerun or self._reruns.get((package, test), -1) + 1
        if done := rx(r"DONE (\d{1,9}) runs").match("".join(self.log.ahead(1))):
            self._end_reruns(int(done[1]))

    def _end_reruns(self, runs: int) -> None:
        """Records a pass for each test that did not fail in the last of gotestsum's runs."""
        for (package, test), reruns in self._reruns.items():
            if reruns < runs - 1:
                self._tests.passed(package, test)
        self._reruns.clear()
