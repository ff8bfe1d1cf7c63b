"""cargo-nextest. It reads a whole run, since each test's output is that of `cargo test`."""

from router.model.patterns import rx
from router.parse.dialect import Dialect
from router.parse.dialects.cargo import rust_finding
from router.parse.finding import Error
from router.parse.traces.rust import rust_error, rust_module

_START = r"\s*+Starting \d++(?:/\d++)? tests? across \d++ binar"
_STATUS = (
    r"\s*+(?:TRY \d++ )?([A-Z][A-Z+ -]{1,20}?)(?: \d++(?:/\d++)?)? \[[>\d.s ]*+\] "
    r"(?:\[[^\]]*+\] )?(?:\([^()]*+\) ++)?\s*+(\S++) ++(\S.*)"
)
_SUMMARY = r"\s*+Summary \["
_PASSED = ("PASS", "FLAKY", "LEAK", "TMPASS", "TIMEOUT-PASS")
_FAILED = r"FAIL|FL|SIG|ABO?RT|SEGV|KILL|TERM$|ILL|BUS|FPE|TRAP|TIMEOUT|TMT|XFAIL|LEAK-FAIL|LKFAIL"


class Nextest(Dialect):
    triggers = (" across ", "FAIL [")

    def read(self, line: str) -> None:
        if not rx(_START).match(line) and not rx(_STATUS).match(line):
            return
        errors: dict[tuple[str, str], Error] = {}
        summed_up = False
        current: str | None = line
        while current is not None:
            summed_up |= bool(rx(_SUMMARY).match(current))
            found = rx(_STATUS).match(current)
            # What follows a run is for other dialects, unless it is a failure's output.
            has_output = not summed_up or any("stdout" in x.lower() for x in self.log.ahead(2))
            output = self.log.take(_is_nextests_own) if has_output else []
            if found:
                self._read_status(found[1], found[2], found[3].strip(), output, errors)
            if summed_up and not rx(_STATUS).match("".join(self.log.ahead(1))):
                return
            current = self.log.take_line()

    def _read_status(
        self,
        status: str,
        binary: str,
        test: str,
        output: list[str],
        errors: dict[tuple[str, str], Error],
    ) -> None:
        if status in _PASSED:
            self.results.passed("nextest", test, rust_module(binary, test))
        elif status == "START":
            # With --no-capture the output comes before the result.
            errors.clear()
            if error := rust_error(output):
                errors[binary, test] = error
        elif rx(_FAILED).match(status):
            # The closing list repeats each failure with no output.
            unexplained = Error(None if "FAIL" in status else f"The test ended with {status}")
            error = rust_error(output) or errors.get((binary, test)) or unexplained
            errors[binary, test] = error
            self.results.report(rust_finding("nextest", binary, test, error))


def _is_nextests_own(line: str) -> bool:
    ends_run = line.startswith("error: test run failed")
    return ends_run or bool(rx(_STATUS).match(line) or rx(_SUMMARY).match(line))
