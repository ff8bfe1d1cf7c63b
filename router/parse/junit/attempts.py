"""Decides, from all of a test's attempts in a report, whether it failed or recovered."""

from collections.abc import Hashable
from itertools import chain

from msgspec.structs import replace

from router.model.failure import Finding
from router.parse import limits
from router.parse.junit.faults import case_findings
from router.parse.junit.producers import runner_of
from router.parse.junit.reader import TO_DO, BoundedText, CaseFailure, ReportCase, ReportSuite
from router.parse.traces.go import without_parents

_DECISIVE = ("failure", "error")
# These retry within one <testcase>, so a repeated title is another test.
_NEVER_REPEAT = ("jest", "mocha", "maven")


class Attempts:
    """Collects a report's cases, in which one test may appear once for each attempt."""

    def __init__(self) -> None:
        # Some suite counts failures and lists none.
        self.unlisted = False
        self._first: dict[Hashable, list[Finding]] = {}
        self._last: dict[Hashable, list[Finding]] = {}
        # A suite's first case waits for the suite's output, in case it is the only one.
        self._waiting: ReportCase | None = None
        self._passed: set[int] = set()
        self._passed_twice: dict[Hashable, ReportCase] = {}

    def add(self, item: ReportCase | ReportSuite) -> None:
        if waiting := self._waiting:
            self._waiting = None
            self._add_case(waiting)
        if isinstance(item, ReportSuite):
            self._end_suite(item)
        elif item.suite.cases <= 1:
            self._waiting = item
        else:
            self._add_case(item)

    def findings(self) -> tuple[Finding, ...]:
        return tuple(without_parents(list(chain.from_iterable(self._last.values()))))

    def _add_case(self, case: ReportCase) -> None:
        suite, own = case.suite.attributes, case.attributes
        key: Hashable = (
            *map(suite.get, ("name", "hostname", "file")),
            *map(own.get, ("classname", "name", "file")),
        )
        # Catch2 and Node.js mark a test that may fail as skipped too.
        if not case.faults or "!mayfail" in case.skipped or case.skipped == TO_DO:
            if not case.skipped:
                self._add_pass(key, case)
        elif runner_of(case.suite) in _NEVER_REPEAT or "name" not in own:
            self._add_fault(len(self._last), case)
        else:
            self._add_fault(key, case)

    def _add_fault(self, key: Hashable, case: ReportCase) -> None:
        decisive = [fault for fault in case.faults if fault.tag in _DECISIVE]
        fault = (decisive or case.faults)[0]
        # pytest lists a test again when its teardown fails too.
        if key in self._last and fault.attributes.get("message", "").startswith(
            "failed on teardown"
        ):
            return
        # Surefire's rerunFailure is an attempt of a test that never passed.
        recovered = not decisive and fault.tag not in ("rerunfailure", "rerunerror")
        self._last[key] = case_findings(case, fault, recovered=recovered)
        self._first.setdefault(key, self._last[key])

    def _add_pass(self, key: Hashable, case: ReportCase) -> None:
        if key in self._first:
            self._last[key] = [replace(found, recovered=True) for found in self._first[key]]
        elif case.suite.attributes.get("name") == "pytest":
            if hash(key) in self._passed and len(self._passed_twice) < limits.REPORT_FAILURES:
                unrecorded = CaseFailure("rerun", {}, BoundedText())
                self._passed_twice[key] = ReportCase(case.suite, case.attributes, [unrecorded])
            self._passed.add(hash(key))

    def _end_suite(self, suite: ReportSuite) -> None:
        if not suite.failing and _count(suite, "failures") + _count(suite, "errors"):
            self.unlisted = True
        # pytest-rerunfailures leaves an empty case for a failed attempt, which it doesn't count.
        if suite.cases > _count(suite, "tests") > 0:
            for key, case in self._passed_twice.items():
                self._last.setdefault(key, case_findings(case, case.faults[0], recovered=True))
        self._passed, self._passed_twice = set(), {}


def _count(suite: ReportSuite, name: str) -> int:
    value = suite.attributes.get(name, "")
    return int(value) if value.isdecimal() else 0
