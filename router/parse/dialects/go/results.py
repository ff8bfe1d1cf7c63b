"""Collects Go's test results, which may come twice and before their package is known."""

from collections.abc import Sequence

from msgspec.structs import replace

from router.model.failure import Finding, Kind
from router.model.patterns import rx
from router.parse import limits
from router.parse.finding import Error, finding
from router.parse.results import LogResults
from router.parse.traces.go import (
    CRASH,
    go_build_error,
    go_error,
    go_test_place,
    without_parents,
)

TEST_NAME = r"(?:Test|Example|Fuzz|Benchmark)\w*+(?:/\S*+)?"
_PACKAGES_PER_NAME = 100


class GoResults:
    def __init__(self, results: LogResults) -> None:
        self._results = results
        self._tests: dict[str, dict[str | None, Finding]] = {}

    def failed(self, package: str | None, test: str, error: Error) -> None:
        if len(self._tests) > limits.FAILURES:
            return
        package, earlier = self._earlier(package, test)
        place = go_test_place(error)
        found = finding(Kind.TEST, error, test=test, runner="go", place=place, module=package)
        if earlier and earlier.frames and not found.frames:
            found = replace(earlier, recovered=False)
        self._tests.setdefault(test, {})[package] = found

    def passed(self, package: str | None, test: str) -> None:
        package, earlier = self._earlier(package, test)
        if earlier:
            self._tests[test][package] = replace(earlier, recovered=True)

    def has_failed(self, test: str) -> bool:
        return test in self._tests

    def package_failed(self, package: str, output: Sequence[str], running: str | None) -> None:
        """Reports a test binary that died or failed, against the test to blame if one is known."""
        start = next((n for n, line in enumerate(output) if rx(CRASH).match(line)), None)
        error = go_error(output[-20:] if start is None else output[start:])
        if test := (None if start is None else _culprit(output[start:], error)) or running:
            self.failed(package, test, error)
        else:
            place = go_test_place(error)
            self._results.report(finding(Kind.ERROR, error, place=place, module=package))

    def build_failed(self, package: str | None, output: Sequence[str]) -> None:
        error, place = go_build_error(output)
        self._results.report(finding(Kind.BUILD, error, place=place, module=package))

    def report(self) -> None:
        failures = [found for same in self._tests.values() for found in same.values()]
        for found in without_parents(failures):
            self._results.report(found)

    def _earlier(self, package: str | None, test: str) -> tuple[str | None, Finding | None]:
        """The known name of a test's package, and the test's earlier failure, if any.

        gotestsum names a package by its folder, and Go by its import path.
        """
        same_name = self._tests.get(test, {})
        if package and package not in same_name and len(same_name) < _PACKAGES_PER_NAME:
            for known, found in same_name.items():
                if known is None or package == "." or known.endswith(f"/{package}"):
                    return known, found
        return package, same_name.get(package)


def has_crash(output: Sequence[str]) -> bool:
    return any(map(rx(CRASH).match, output))


def _culprit(crash: Sequence[str], error: Error) -> str | None:
    """The name of the test that a panic or a timeout stopped."""
    # A timeout lists the tests that were running.
    if len(crash) > 2 and crash[1].strip() == "running tests:":
        return crash[2].strip().partition(" ")[0]
    functions = ((frame.function or "").partition(".")[0] for frame in error.frames)
    return next((name for name in functions if rx(TEST_NAME).fullmatch(name)), None)
