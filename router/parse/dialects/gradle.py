"""Gradle: its tests, and tasks that fail for another reason."""

from itertools import takewhile

from msgspec.structs import replace

from router.model.failure import Finding
from router.model.patterns import rx
from router.parse import limits
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.dialects.maven import build_tool_finding, java_finding
from router.parse.finding import Error
from router.parse.results import LogResults
from router.parse.traces.jvm import class_place, jvm_error

_TEST = (
    r"(?:Gradle Test Run \S++ > )?(?:Gradle Test Executor \d++ > )?"
    r"(?:Gradle suite > Gradle test > )?(\w[^>:]*+)(?<= )> (.+) (FAILED|PASSED)"
)
# TestNG names a failed set-up method or data provider like this.
_DOTTED_TEST = r"((?:[a-z]\w*+\.)++(?:\w++\.(?=[A-Z]))*+[A-Z][\w$]*+)\.(\w++) FAILED"
_WENT_WRONG = "* What went wrong:"


class Gradle(Dialect):
    triggers = (" FAILED", " failed", "FAILURE: Build ")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        # The failures of the running task, by class and method, and where the first is.
        self._failed: dict[tuple[str, str], Finding] = {}
        self._first = 0

    def read(self, line: str) -> None:
        line = line.rstrip()
        if line.endswith(" FAILED") and (found := rx(_TEST).fullmatch(line)):
            self._read_test(found[1].strip(), found[2])
        elif found := rx(_DOTTED_TEST).fullmatch(line):
            self._read_test(found[1], found[2])
        elif self._failed and rx(r"\d++ tests? completed").match(line):
            self._find_retries()
        elif line.startswith("FAILURE: Build ") and not self.results.step_is_explained:
            self._read_cause()

    def _read_test(self, class_name: str, method: str) -> None:
        error = jvm_error(self.log.take(lambda text: text[:1].strip()))
        if not error.error_type and not rx(r"[\w.$]++").fullmatch(class_name):
            return
        failure = java_finding("gradle", _qualified(class_name, error), method, error)
        self.results.report(failure)
        if not self._failed:
            self._first = self.log.position
        if len(self._failed) < limits.BLOCK_LINES:
            self._failed[class_name, method] = failure

    def _find_retries(self) -> None:
        """Marks failed tests that passed later in this task. Another task may use another JDK."""
        results = self.log.containing([" PASSED", " FAILED", "> Task "], self._first)
        for line in takewhile(lambda text: not text.startswith("> Task "), results):
            found = rx(_TEST).fullmatch(line.rstrip())
            if found and (failure := self._failed.get((found[1].strip(), found[2]))):
                self.results.report(replace(failure, recovered=found[3] == "PASSED"))
        self._failed.clear()

    def _read_cause(self) -> None:
        lines = [text.rstrip() for text in self.log.ahead(40)]
        if _WENT_WRONG in lines:
            said = list(takewhile(str.strip, lines[lines.index(_WENT_WRONG) + 1 :]))
            causes = [text.lstrip(" >") for text in said if text.lstrip().startswith("> ")]
            task = said[0] if said else ""
            self.results.report(build_tool_finding(task, "\n".join(causes or said)))


def _qualified(class_name: str, error: Error) -> str:
    """The class's name with its package, which Gradle omits but a full stack trace has."""
    place = class_place(class_name, error)
    package = place.path.rpartition("/")[0] if place and "." not in class_name else ""
    return f"{package.replace('/', '.')}.{class_name}" if package else class_name
