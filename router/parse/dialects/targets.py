"""The test targets of Bazel and Buck, where no framework has named what failed in them."""

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Finding, Kind, Place
from router.model.patterns import rx
from router.parse import limits
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.error_line import find_error_line
from router.parse.finding import Error, finding
from router.parse.ranks import Rank
from router.parse.results import LogResults

_TARGET = r"[\w@]*+//[\w./+-]*+:\S+?"
_BAZEL_OUTPUT = rf"=++ Test output for ({_TARGET})(?: \(.*\))?:$"
_BAZEL_RESULT = rf"({_TARGET}) ++(?:\(cached\) )?(FAILED|TIMEOUT|FLAKY)(?: in|, failed in) "
_BUCK_OUTPUT = rf"\u2717 (?:Fail|Fatal|Timeout): ({_TARGET}(?: - .+)?) \([\d.:]++s\)$"
_BUCK_RESULT = rf"\s++\u2717 ({_TARGET}(?: - .+)?)$"
_END_OF_OUTPUT = r"={80}\n(?:\n|[A-Z]++: |Target |\[\d|$)|[\u2713\u2717] \w++: |Tests finished: "
# Go's failures, and a crash inside a test, are only reported when the step ends.
_REPORTED_LATE = ("--- FAIL", "[ RUN ", "Fatal Python error")
_TESTS_COMPARED = 200


class _TargetOutput(Struct, frozen=True):
    """What one target printed."""

    tests: list[Finding]
    error: Error
    # A framework names the target's failed tests, so the target itself is not reported.
    names_tests: bool


class Targets(Dialect):
    triggers = (" FAILED", " TIMEOUT in ", " failed", "Test output for ", "\u2717 ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        # The target whose output is being printed, where that starts, and `results.reported` there.
        self._printing: tuple[str, int, int] | None = None
        self._outputs: dict[str, _TargetOutput] = {}
        self._verdicts: dict[str, str] = {}

    def read(self, line: str) -> None:
        if "//" in line and (
            found := rx(_BAZEL_OUTPUT).match(line) or rx(_BUCK_OUTPUT).match(line)
        ):
            self._end_output()
            self._printing = found[1], self.log.next, self.results.reported
        elif "//" in line and (found := rx(_BAZEL_RESULT).match(line)):
            self._add_verdict(found[1], found[2])
        elif line.endswith("TESTS FAILED"):
            self._end_output()
            for listed in self.log.take(lambda text: not rx(_BUCK_RESULT).match(text)):
                self._add_verdict(listed.split(maxsplit=1)[1], "FAILED")

    def finish(self) -> None:
        named = self.results.failed_tests()[:_TESTS_COMPARED] if self._verdicts else []
        folders = {_folder(at.path) for test in named for at in (test.place, *test.frames) if at}
        for target, verdict in self._verdicts.items():
            package = target.partition("//")[2].partition(":")[0]
            output = self._outputs.get(target)
            if output and output.names_tests:
                for test in output.tests if verdict == "FLAKY" else ():
                    self.results.report(replace(test, recovered=True))
            elif output or not named or (folders and not _holds_any(package, folders)):
                self._report(target, package, verdict, output.error if output else Error(None))

    def _add_verdict(self, target: str, verdict: str) -> None:
        self._end_output()
        if len(self._verdicts) <= limits.FAILURES:
            self._verdicts[target] = verdict

    def _end_output(self) -> None:
        if not self._printing or len(self._outputs) > limits.FAILURES:
            return
        (target, start, reported), self._printing = self._printing, None
        text = "\n".join(self.log.since(start))
        lines = rx(rf"\n(?:{_END_OF_OUTPUT})").split(f"\n{text}", 1)[0].split("\n")
        tests = self.results.failed_tests(reported)
        # Each shard and each attempt of a target prints its own output.
        earlier = self._outputs.get(target, _TargetOutput([], Error(None), False))
        names_tests = bool(tests) or any(line.startswith(_REPORTED_LATE) for line in lines)
        best = None if names_tests else find_error_line(lines)
        error = earlier.error
        if best and best.rank >= Rank.COMPLAINT:
            error = best.error
        earlier.tests.extend(tests)
        self._outputs[target] = _TargetOutput(
            earlier.tests, error, names_tests or earlier.names_tests
        )

    def _report(self, target: str, package: str, verdict: str, error: Error) -> None:
        error = Error("Timeout") if verdict == "TIMEOUT" else error
        place = Place(package) if package else None
        self.results.report(
            finding(Kind.TEST, error, test=target, place=place, recovered=verdict == "FLAKY")
        )


def _folder(path: str) -> str:
    return f"/{path.rpartition('/')[0]}/"


def _holds_any(package: str, folders: set[str]) -> bool:
    """Whether a package may hold one of the failed tests' folders. A bare file fits any."""
    return not package or any(f"/{package}/" in folder or folder == "//" for folder in folders)
