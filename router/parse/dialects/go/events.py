"""The events of `go test -json`."""

from collections import defaultdict, deque
from functools import partial

import msgspec

from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.dialects.go.results import GoResults, has_crash
from router.parse.results import LogResults
from router.parse.traces.go import go_error

_OUTPUT_LINES = 500
_RUNNING_TESTS = 10_000


class _GoTestEvent(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    import_path: str = ""


class GoJson(Dialect):
    triggers = ('"Action":"',)

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._tests = GoResults(results)
        # By package, then by running test. The package's own output is under "".
        self._output: dict[str, dict[str, deque[str]]] = defaultdict(
            partial(defaultdict, partial(deque, maxlen=_OUTPUT_LINES))
        )
        self._explained: set[str] = set()

    def read(self, line: str) -> None:
        try:
            event = msgspec.json.decode(line[line.find("{") :], type=_GoTestEvent)
        except (msgspec.DecodeError, RecursionError):
            return
        package = event.package or event.import_path.partition(" ")[0]
        running = self._output[package]
        if event.action in ("output", "build-output"):
            if len(running) > _RUNNING_TESTS:
                del running[next(iter(running))]
            running[event.test].append(event.output.rstrip("\n"))
        elif event.action == "build-fail":
            self._tests.build_failed(package, list(running.pop("", ())))
        elif event.action in ("pass", "fail", "skip"):
            end = self._end_test if event.test else self._end_package
            end(event)

    def finish(self) -> None:
        self._tests.report()

    def _end_test(self, event: _GoTestEvent) -> None:
        output = list(self._output[event.package].pop(event.test, ()))
        if event.action == "fail":
            self._explained.add(event.package)
            self._tests.failed(event.package, event.test, go_error(output))
        elif event.action == "pass":
            self._tests.passed(event.package, event.test)

    def _end_package(self, event: _GoTestEvent) -> None:
        running = self._output.pop(event.package)
        explained = event.package in self._explained
        self._explained.discard(event.package)
        if event.action != "fail":
            return
        output = [line for lines in running.values() for line in lines]
        if any(line.endswith(("[build failed]", "[setup failed]")) for line in output):
            if not self.results.build_failed:
                self._tests.build_failed(event.package, output)
        elif not explained or has_crash(output):
            unfinished = next(filter(None, reversed(running)), None)
            self._tests.package_failed(event.package, output, unfinished)
