"""llama.cpp's test-backend-ops, which compares each operator on a backend with the CPU."""

from re import Match

from msgspec.structs import replace

from router.model.failure import Kind, Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialect import Dialect
from router.parse.finding import Error, finding
from router.parse.results import LogResults

# `ctest -V` numbers each line. Newer versions print what differed before the case, not after it.
_CASE = r"(?:\d++: )?(\[[A-Z].{0,500}?|\S++ mismatch.{0,500}?)? ++(([A-Z][A-Z\d_]++)\(\w++=.*?\)): "
_LATE_RESULT = r"(?:\d++: )?(\[[A-Z\d_]++\] .* FAIL)$"
_BACKEND = r"(?:\d++: )?Backend \d++/\d++(?:: (\S++)| \((\S+)\))"
_ABORTED = r"((?:[A-Za-z]:)?[^\s:]++):(\d{1,9}): (.+)"


class Ggml(Dialect):
    triggers = ("FAIL", "Backend ", "GGML_ASSERT")

    def __init__(self, log: Cursor, results: LogResults) -> None:
        super().__init__(log, results)
        self._backend: str | None = None

    def read(self, line: str) -> None:
        if "Backend " in line and (found := rx(_BACKEND).match(line)):
            self._backend = found[1] or found[2]
        elif "): " in line and (case := rx(_CASE).match(line)):
            self._read_result(case, line[case.end() :])
        elif self._backend and (late := rx(_LATE_RESULT).match(line)):
            # The backend's own output came between the case and its result.
            cases = filter(None, map(rx(_CASE).match, reversed(self.log.before(5))))
            if case := next(cases, None):
                self._read_result(case, late[1])

    def _read_result(self, case: Match[str], result: str) -> None:
        if aborted := rx(_ABORTED).match(result):
            frames = (Place(aborted[1], int(aborted[2])),)
            self._report(case[2], case[3], Error(aborted[3], frames=frames))
        elif result.endswith("FAIL"):
            said = f"{case[1] or ''} {result.removesuffix('FAIL')}".strip()
            self._report(case[2], case[3], Error(said or f"[{case[3]}] differs from the CPU"))

    def _report(self, case: str, operator: str, error: Error) -> None:
        test = f"{self._backend}: {case}" if self._backend else case
        found = finding(Kind.TEST, error, test=test, runner="ggml")
        self.results.report(replace(found, operators=(operator,)))
