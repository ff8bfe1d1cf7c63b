"""Android's `am instrument`, plain or raw, and the text of JUnit 4 that it is built on."""

from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.dialects.maven import java_finding
from router.parse.finding import Error
from router.parse.results import LogResults
from router.parse.traces.jvm import jvm_error

_TEST = r"(.{1,1000})\(((?:[\w$]++\.)*+[A-Z][\w$]*+)\)"
# A class's progress, a dot for each test, may stand before it on the line.
_ERROR_IN = rf"(?:[\w.$]++:)?\.*+(?:Error|Failure) in {_TEST}:$"
_CRASH_IN = rf"Process crashed while executing {_TEST}:$"
_LISTED = rf"\d++\) {_TEST}$"
_CRASHED = "INSTRUMENTATION_RESULT: shortMsg="
_STATUS = r"INSTRUMENTATION_STATUS(?:: (class|test)=|_(CODE): )(.++)"
_END_OF_TRACE = rf"INSTRUMENTATION_|FAILURES!!!|Time: |[\w.$]++:\.++|{_LISTED}|{_ERROR_IN}"


class Instrumentation(Dialect):
    triggers = (
        "Error in ",
        "Failure in ",
        "There was 1 ",
        "There were ",
        "crashed while",
        _CRASHED,
    )

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._runner = "junit"

    def read(self, line: str) -> None:
        if found := rx(_ERROR_IN).match(line) or rx(_CRASH_IN).match(line):
            self._runner = "android"
            self._read_failure(found[2], found[1])
        elif rx(r"There w\w++ \d++ failures?:$").match(line):
            while entry := self.log.take(lambda text: not rx(_LISTED).match(text), limit=1):
                method, class_name = rx(_LISTED).findall(entry[0])[0]
                self._read_failure(class_name, method)
        elif _CRASHED in line:
            self._read_crash(line)

    def _read_failure(self, class_name: str, method: str) -> None:
        error = jvm_error(self.log.take(rx(_END_OF_TRACE).match))
        self.results.report(java_finding(self._runner, class_name, method, error))

    def _read_crash(self, line: str) -> None:
        """Reports a crash against the running test (raw output) or its class (plain output)."""
        progress, _, message = line.partition(_CRASHED)
        statuses = filter(None, map(rx(_STATUS).match, self.log.before(30)))
        last = {status[1] or status[2]: status[3] for status in statuses}
        named = rx(r"([\w.$]++):\.*+$").match(progress)
        if last.get("CODE") == "1" and "class" in last:
            class_name, method = last["class"], last.get("test", "")
        elif named:
            class_name, method = named[1], ""
        else:
            return
        self.results.report(java_finding("android", class_name, method, Error(message)))
