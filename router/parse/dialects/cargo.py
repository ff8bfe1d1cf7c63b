"""`cargo test`, and any other user of Rust's test harness."""

from itertools import takewhile

from router.model.failure import Finding, Kind, Place
from router.model.patterns import rx
from router.parse import limits
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults
from router.parse.traces.rust import PANIC, rust_error, rust_module

_BINARY = r"\s*+Running (?:unittests )?(?:(\S++) \()?\S*[/\\]deps[/\\](\w++)-"
_RESULT = (
    r"test (\S++(?: - .{0,300}?\(line \d++\))?)(?: - [a-z ]{1,20}?)? \.\.\. (FAILED|Error: .*)"
)
_QUIET_RESULT = r"([\w:]++) --- FAILED$"
_BLOCK = r"---- (.+) stdout ----$"
_LISTS = ("failures:", "successes:")
_SIGNAL = r"\s*+process didn't exit successfully: `[^`]*+` \((signal: .*)\)"


class Cargo(Dialect):
    triggers = ("/deps/", "\\deps\\", "FAILED", " stdout ----", " passed; ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._binary: str | None = None
        self._source: str | None = None
        self._start = 0
        self._heading = ""
        self._failed: dict[str, None] = {}
        # Each test's error. With --nocapture or --show-output, a passing test may have one too.
        self._errors: dict[str, Error | None] = {}

    def read(self, line: str) -> None:
        line = line.rstrip()
        if len(self._failed) + len(self._errors) > 2 * limits.FAILURES:
            self.finish()
        if found := rx(_RESULT).match(line):
            self._failed[found[1]] = None
        elif rx(_QUIET_RESULT).match(line):
            # The rest of the progress is taken, since it looks like pytest's.
            progress = self.log.take(_ends_block, limits.BLOCK_LINES)
            for found in filter(None, map(rx(_QUIET_RESULT).match, [line, *progress])):
                self._failed[found[1]] = None
        elif found := rx(_BLOCK).match(line):
            self._read_block(found[1])
        elif line.startswith("test result: "):
            self._end_binary(line)
        elif "deps" in line and (found := rx(_BINARY).match(line)):
            self.finish()
            self._source, self._binary, self._start = found[1], found[2], self.log.next
        elif self._binary and (found := rx(_SIGNAL).match(line)):
            self._report_crash(found[1])

    def finish(self) -> None:
        for test in self._failed:
            error = self._errors.get(test) or Error(None)
            self.results.report(rust_finding("cargo", self._binary, test, error))
        self._failed, self._errors = {}, {}

    def _read_block(self, test: str) -> None:
        headings = [text.strip() for text in self.log.before(2) if text.startswith(_LISTS)]
        self._heading = headings[-1] if headings else self._heading
        if self._heading == "failures:":
            self._failed[test] = None
        self._errors[test] = rust_error(self.log.take(_ends_block))

    def _end_binary(self, line: str) -> None:
        if line.startswith("test result: FAILED"):
            lines = self.log.since(self._start)
            self._read_uncaptured(lines)
            listed = filter(str.strip, reversed(lines))
            for name in takewhile(lambda text: text.startswith("    "), listed):
                self._failed.setdefault(name.strip(), None)
        if passes := [f"test {test} ... ok" for test in self.results.failing("cargo", 100)]:
            for passed in self.log.containing(passes, self._start):
                test = passed.removeprefix("test ").removesuffix(" ... ok")
                self.results.passed("cargo", test, rust_module(self._binary, test))
        self.finish()
        self._binary, self._source, self._start = None, None, self.log.next

    def _read_uncaptured(self, lines: list[str]) -> None:
        """Collects the errors that --nocapture prints among the results, not in blocks."""
        for number, line in enumerate(lines):
            if " panicked at " in line and (found := rx(PANIC).search(line[:1000])):
                self._errors.setdefault(found[1], rust_error(lines[number : number + 9]))
            elif (found := rx(_RESULT).match(line)) and found[2] != "FAILED":
                self._errors.setdefault(found[1], rust_error([found[2]]))

    def _report_crash(self, signal: str) -> None:
        """Reports a test binary's death against the last test named, or else the binary."""
        lines = self.log.before(30, self._start)
        running = r"test (\S++) \.\.\. (?!ok|FAILED|ignored)|thread '(?!main')([^']++)'"
        named = [found[1] or found[2] for line in lines if (found := rx(running).match(line))]
        source = Place(self._source) if self._source else None
        test = named[-1] if named else self._source or self._binary or ""
        error = rust_error(lines) or Error(signal, frames=(source,) if source else ())
        self._failed[test], self._errors[test] = None, error
        self.finish()


def _ends_block(line: str) -> bool:
    return line.startswith((*_LISTS, "test result: ")) or bool(rx(_BLOCK).match(line.rstrip()))


def rust_finding(runner: str, binary: str | None, test: str, error: Error) -> Finding:
    place = next(iter(error.frames), None)
    if doctest := rx(r"(\S++) - .*\(line (\d{1,9})\)").match(test):
        place = Place(doctest[1], int(doctest[2]))
    module = rust_module(binary, test)
    return finding(Kind.TEST, error, test=test, runner=runner, place=place, module=module)
