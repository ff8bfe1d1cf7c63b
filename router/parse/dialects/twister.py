"""Zephyr's twister, with or without -v and --inline-logs."""

from router.model.failure import Finding
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.results import LogResults
from router.parse.traces.twister import twister_finding

_RESULT = r"(?:INFO    - ++\d++/\d++|ERROR   -) (\S++) ++(\S++) ++(FAILED|ERROR)\b ?:? ?(.*)"
_LISTED = r"INFO    - \d++\) (\S++) on (\S++) (?:failed|error) \((.*)\)$"
# With -v a result ends in how the scenario ran, as in "(qemu 1.2s)".
_HANDLER = r" ?\((?:qemu|native|device|unit|build|renode|\w++ [\d.]++s)[^()]*+\)$"
# The log's path stands above and below the log itself, or else after "see".
_LOG = r"(?:INFO    - -*+|(ERROR)   - see: )(\S+)/\w++\.log-*+$"


class Twister(Dialect):
    triggers = ("FAILED", "ERROR", " failed", " Iteration:", "configurations passed")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._failed: dict[str, Finding] = {}
        # --retry-failed runs failures again, but not errors. Without -v it names no pass.
        self._retriable: set[str] = set()
        self._retried: set[str] = set()

    def read(self, line: str) -> None:
        if "   - " not in line:
            return
        if found := rx(_RESULT).search(line):
            self._read_result(found[1], found[2], rx(_HANDLER).sub("", found[4]))
            if found[3] == "FAILED":
                self._retriable.add(f"{found[1]}:{found[2]}")
        elif found := rx(_LISTED).match(line):
            if f"{found[2]}:{found[1]}" not in self._failed:
                self._report(f"{found[2]}:{found[1]}", found[1], found[3], [])
        elif rx(r"INFO    - \d++ Iteration:$").match(line):
            self._retried |= self._retriable
            self._retriable = set()
        elif "configurations passed" in line:
            # The run is over, and these did not fail again.
            while self._retried:
                test = self._retried.pop()
                self.results.passed("twister", test, self._failed.pop(test).module)
            self._retriable = set()

    def _read_result(self, platform: str, name: str, reason: str) -> None:
        following = "".join(self.log.ahead(1))
        path, printed = rx(_LOG).match(following), []
        if path and not path[1]:
            self.log.take_line()
            printed = self.log.take(lambda text: text.startswith("INFO    - "))
        # Newer versions leave the folder out of the name, but the log's path still has it.
        scenario = path[2] if path and "/" not in name else name
        printed = [text.removeprefix("ERROR   - ") for text in printed]
        self._report(f"{platform}:{name}", scenario, reason, printed)

    def _report(self, test: str, scenario: str, reason: str, printed: list[str]) -> None:
        self._failed[test] = twister_finding(test, scenario, reason or "Failed", printed)
        self._retried.discard(test)
        self.results.report(self._failed[test])
