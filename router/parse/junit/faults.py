"""Turns a failed test case into a finding."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from router.model.failure import Finding, Kind, Place
from router.model.patterns import rx
from router.parse import limits
from router.parse.dialects.ctest import ctest_finding
from router.parse.dialects.pytest.workers import collection_differences
from router.parse.error_line import find_error_line
from router.parse.finding import Error, finding
from router.parse.junit.producers import case_runner, identify, lit_test, runner_of, twister_test
from router.parse.junit.reader import BoundedText, CaseFailure, ReportCase
from router.parse.log import failed_tests_in
from router.parse.python_errors import python_error, typed_error
from router.parse.ranks import Rank
from router.parse.traces import gist
from router.parse.traces.catch2 import FAILED, catch2_error
from router.parse.traces.go import go_build_error, go_error
from router.parse.traces.js import PLAYWRIGHT_TITLE, is_js, js_error, playwright_error
from router.parse.traces.jvm import is_jvm, jvm_error
from router.parse.traces.lit import lit_finding
from router.parse.traces.other import other_error
from router.parse.traces.rust import rust_error
from router.parse.traces.sanitizers import sanitizer_error
from router.parse.traces.twister import twister_finding
from router.parse.wrappers import is_wrapper, lacks_reason

_PYTHON = re.compile(r'\s*+(?:File "[^"]++", line \d|Traceback \(most|E   |\S+\.py:\d++:)')
_PYTEST_WRAPPING = re.compile(r'(?s)failed on (?:setup|teardown) with "(.*)"')
# What producers write where they know nothing.
_SAYS_NOTHING = re.compile(
    r"(?i)(?:test )?(?:fail(?:ed|ure)?|error)\.?|exited with error code \d+|"
)
# Bazel writes a report itself for a test that writes none, with the test's log in it.
_BAZEL_HEADING = r"(?s).{0,500}?\nExecuting tests from @*+//([^\s:]*+):\S++\s++-*+"
_PLAYWRIGHT = rf"\s*+{PLAYWRIGHT_TITLE}"
# A bare "Error" says nothing, nor do Node's categories, such as "testCodeFailure".
_EXCEPTION_CLASS = re.compile(r"(?!Error$|test[A-Z]\w*+$)[\w$.:\\]*(?:Error|Exception|Failure)")


def case_findings(case: ReportCase, fault: CaseFailure, *, recovered: bool) -> list[Finding]:
    """A failed case's finding, or for a whole program those of the tests in its output."""
    runner = runner_of(case.suite) or case_runner(case)
    lines = _lines(fault.text)
    # A suite's output is a test's own only where the two are one, as with Bazel.
    output = str(case.output or (case.suite.output if case.suite.cases <= 1 else None) or "")
    target = None if lines else rx(_BAZEL_HEADING).match(output)
    if runner == "lit":
        findings = [lit_finding(lit_test(case), lines, "Failed")]
    elif runner == "twister":
        reason = fault.attributes.get("message", "Failed")
        findings = [twister_finding(*twister_test(case), reason, lines)]
    elif runner == "pytest" and (differences := collection_differences(lines)):
        findings = differences
    elif runner == "ctest" and not lines:
        findings = failed_tests_in(output) or [_ctest(case, fault, _lines(output))]
    elif target:
        printed = output[target.end() :]
        whole = _finding(case, fault, runner, lines, printed)
        package = Place(target[1]) if target[1] else None
        findings = failed_tests_in(printed) or [replace(whole, place=whole.place or package)]
    else:
        findings = [_finding(case, fault, runner, lines, output)]
    return [replace(found, recovered=True) for found in findings] if recovered else findings


def _ctest(case: ReportCase, fault: CaseFailure, output: list[str]) -> Finding:
    name = case.attributes.get("name", "")
    if case.skipped:
        # The first line is the log's word for it, so that the two give one cause.
        said = f"Not Run\n{gist(output) or case.skipped}"
        return finding(Kind.TEST, Error(said), test=name, runner="ctest")
    return ctest_finding(name, fault.attributes.get("message", "Failed"), output)


def _finding(
    case: ReportCase, fault: CaseFailure, runner: str | None, lines: list[str], output: str
) -> Finding:
    if runner == "go" and fault.attributes.get("message") == "Build error":
        error, place = go_build_error(lines)
        return finding(Kind.BUILD, error, place=place, module=case.attributes.get("classname"))
    language, error = _error(fault, lines, output, runner)
    if language == "python" and any(line.startswith("E   ") for line in lines):
        runner = "pytest"
    who = identify(case, language, runner, error)
    return finding(
        Kind.TEST,
        replace(error, context=error.context or output),
        test=who.test,
        runner=runner,
        place=who.place,
        module=who.module,
    )


def _error(
    fault: CaseFailure, lines: Sequence[str], output: str, runner: str | None
) -> tuple[str | None, Error]:
    stated = fault.attributes.get("message", "").strip()
    if wrapped := _PYTEST_WRAPPING.fullmatch(stated):
        stated = wrapped[1]
    vague = bool(_SAYS_NOTHING.fullmatch(stated))
    if lines and lines[0].strip() == FAILED and stated in "\n".join(lines):
        body = [line for line in lines[1:] if not re.match(r"\s*+at .*:\d++$", line)]
        return "catch2", catch2_error(body, other_error(lines).frames)
    language, error = _read(lines, runner)
    is_stock = not vague and len(lines) > 1 and (is_wrapper(stated) or lacks_reason(stated))
    logged = find_error_line(lines[-100:]) if language is None and is_stock else None
    if logged and logged.rank >= Rank.SIGNAL and stated not in lines[logged.index]:
        # The attribute would fit any failure, and the text is the program's log.
        error = logged.error
    elif language is None and not vague:
        # With no stack to read, the attribute is the producer's own summary of the text.
        language, summary = _read(_lines(stated), runner)
        if language is None and summary.message:
            summary = replace(typed_error(summary.message), frames=summary.frames)
        error = replace(summary, frames=error.frames or summary.frames)
    if not error.message and not error.error_type and vague:
        printed_in, printed = _read(_lines(output), runner)
        if printed_in:
            # Other output may follow the error.
            paragraph = re.split(r"\n *+\n", printed.message or "", maxsplit=1)[0]
            language, error = printed_in, replace(printed, message=paragraph)
        elif (telling := find_error_line(_lines(output)[-100:])) and telling.rank >= Rank.COMPLAINT:
            error = replace(telling.error, frames=())
    kind = fault.attributes.get("type", "")
    named = kind if _EXCEPTION_CLASS.fullmatch(kind[:200]) else None
    message = error.message or (None if error.error_type else stated or None)
    return language, replace(error, message=message, error_type=error.error_type or named)


def _read(lines: Sequence[str], runner: str | None) -> tuple[str | None, Error]:
    """The language of a failure's text, and the error in it."""
    if runner == "go":
        return "go", go_error(lines)
    # Reformatting a report indents its text, which hides pytest's marks.
    python = runner == "pytest" or any(map(_PYTHON.match, lines))
    if python and (error := python_error(lines) or python_error([line.strip() for line in lines])):
        return "python", error
    rust = runner == "nextest" or any(" panicked at " in line for line in lines)
    if rust and (error := rust_error(lines)):
        return "rust", error
    if lines and rx(_PLAYWRIGHT).match(lines[0]):
        return "js", playwright_error(lines[1:])
    if error := sanitizer_error(lines):
        return "native", error
    if is_jvm(lines):
        return "jvm", jvm_error(lines)
    if is_js(lines):
        return "js", js_error(lines)
    return None, other_error(lines)


def _lines(text: BoundedText | str) -> list[str]:
    lines = str(text).strip("\r\n").splitlines()
    del lines[limits.BLOCK_LINES // 2 : -limits.BLOCK_LINES // 2]
    return [line[: limits.LINE_HEAD_BYTES] for line in lines]
