"""Names a report's test the way its runner's log does, so that the two merge."""

import re
from urllib.parse import unquote

from msgspec import Struct

from router.model.failure import Place
from router.parse.finding import Error
from router.parse.junit.reader import ReportCase, ReportSuite
from router.parse.native import own_place
from router.parse.traces.go import go_test_place
from router.parse.traces.js import spec_place
from router.parse.traces.jvm import class_place
from router.parse.traces.rust import rust_module

# The names that runners give their outermost suite.
_SIGNATURES = {
    "pytest": "pytest",
    "pytest tests": "pytest",
    "AllTests": "gtest",
    "nextest-run": "nextest",
    "jest tests": "jest",
    "Mocha Tests": "mocha",
}
_GO_TEST = re.compile(r"(?:Test|Example|Fuzz|Benchmark)\w*+(?:/\S*+)?|\[(?:build|setup) failed\]")
# A line, as ExUnit and MSVC add it, or a test, as RSpec and Codeception do.
_AFTER_PATH = re.compile(r"(?<=.)(?::(\d++)(?::\d++)?$|\((\d++)(?:,\d++)?\)$|\[[\d:]++\]$|::)")
_SOURCE_FILE = re.compile(r"[^\s:]+\.(?:py|[cm]?[jt]sx?|rb|php|dart|exs|feature|bats|sh|lua)")


class CaseName(Struct, frozen=True):
    test: str | None
    module: str | None = None
    place: Place | None = None


def runner_of(suite: ReportSuite) -> str | None:
    if any("surefire" in value for key, value in suite.attributes.items() if "schema" in key):
        return "maven"
    return _SIGNATURES.get(suite.root) or _SIGNATURES.get(suite.attributes.get("name", ""))


def case_runner(case: ReportCase) -> str | None:
    """The runner of a failed case, for runners that the suite's attributes do not reveal."""
    name, class_name = case.attributes.get("name", ""), case.attributes.get("classname", "")
    suite = case.suite.attributes.get("name", "")
    if _is_go(case):
        return "go"
    if _is_ctest(case):
        return "ctest"
    if _is_twister(case):
        return "twister"
    if class_name.startswith("__main__."):
        return "unittest"
    # lit's classes are its suite and a folder, its names files, and its failures bare text.
    is_file = re.fullmatch(r"[^\s.]\S*\.[a-z][\w+]{0,9}", name)
    is_bare = not case.faults[0].attributes
    return "lit" if class_name.startswith(f"{suite}.") and is_file and is_bare else None


def _is_ctest(case: ReportCase) -> bool:
    own = case.attributes
    return own.get("status") in ("fail", "notrun") and own.get("name") == own.get("classname")


def _is_twister(case: ReportCase) -> bool:
    """Whether twister wrote a case: its class is "platform:scenario", or starts its name."""
    name, class_name = case.attributes.get("name", ""), case.attributes.get("classname", "")
    is_scenario = class_name == f"{case.suite.attributes.get('name')}:{name}"
    is_test = "." in class_name and f"{name}.".startswith(f"{class_name}.")
    return case.faults[0].attributes.get("type") == "failure" and (is_scenario or is_test)


def twister_test(case: ReportCase) -> tuple[str, str]:
    """The test's id, and as much of its scenario's path as the report gives."""
    name, suite = case.attributes.get("name", ""), case.suite.attributes.get("name", "")
    if suite.rpartition("/")[2] == case.attributes.get("classname"):
        return name, suite
    return f"{suite}:{name}", name


def lit_test(case: ReportCase) -> str:
    suite = case.suite.attributes.get("name", "")
    folder = case.attributes.get("classname", "").removeprefix(f"{suite}.")
    return f"{suite} :: {'' if folder == suite else folder + '/'}{case.attributes['name']}"


def _is_go(case: ReportCase) -> bool:
    """Whether go-junit-report or gotestsum wrote a case, going by their few fixed messages."""
    message = case.faults[0].attributes.get("message")
    return message in ("Failed", "Build error", "Runtime error", "No test result found") and bool(
        _GO_TEST.fullmatch(case.attributes.get("name", "")) or message == "Runtime error"
    )


def identify(case: ReportCase, language: str | None, runner: str | None, error: Error) -> CaseName:
    name = case.attributes.get("name", "")
    class_name = case.attributes.get("classname", "")
    group = class_name or case.suite.attributes.get("name", "")
    place = _named_place(case)
    if runner == "pytest":
        return _pytest(class_name, name, place)
    if runner == "unittest":
        return CaseName(f"{class_name}.{name}", class_name, place)
    if language == "catch2":
        return CaseName(name, group or None, place or own_place(error.frames))
    if runner == "go":
        return CaseName(name or None, group or None, place or go_test_place(error))
    if runner == "nextest":
        return CaseName(name, rust_module(group, name), place or next(iter(error.frames), None))
    if runner in ("jest", "mocha"):
        # Most reporters put the whole title in one of the two.
        whole = name if class_name in name else f"{class_name} {name}"
        title = class_name if class_name.endswith(name) else whole
        return CaseName(title or None, None, place or spec_place(error))
    if language == "jvm" or runner == "maven":
        test = _joined(".", group, name)
        return CaseName(test, group or None, place or class_place(group, error))
    if language == "js":
        place = place or spec_place(error)
    elif runner == "gtest":
        place = place or own_place(error.frames)
    elif language != "python":
        place = place or next(iter(error.frames), None)
    return CaseName(_joined("." if runner == "gtest" else "::", group, name), group or None, place)


def _pytest(class_name: str, name: str, place: Place | None) -> CaseName:
    if place is None:
        # A collection error has no class, and its module for a name.
        return CaseName(_joined("::", class_name, name), class_name or name or None)
    # pytest counts this line from 0, and the traceback has a better one.
    file = Place(place.path)
    stem = re.split(r"[/\\]", file.path)[-1].removesuffix(".py")
    parts = (class_name or name).split(".")
    if stem not in parts:
        # An inherited test's file is its base class's, and its own module is in the class name.
        inherited = class_name and any(part.startswith("test_") for part in parts)
        return CaseName(
            _joined("::", class_name, name), class_name or None, None if inherited else file
        )
    classes = parts[len(parts) - parts[::-1].index(stem) :]
    test = "::".join([file.path, *classes, name]) if class_name else file.path
    return CaseName(test, class_name or name, file)


def _named_place(case: ReportCase) -> Place | None:
    for attributes in (case.attributes, case.faults[0].attributes, case.suite.attributes):
        if file := attributes.get("file") or attributes.get("filepath"):
            line = attributes.get("line") or attributes.get("lineno") or ""
            if found := _AFTER_PATH.search(file):
                file, line = file[: found.start()], found[1] or found[2] or line
            number = int(line) if line.isdecimal() and len(line) < 10 else None
            # Reports made from Xcode's results give a URL's path.
            return Place(unquote(file) if "%20" in file else file, number)
    # Vitest, Playwright and Bats name a class or a suite after its file.
    for name in (case.attributes.get("classname", ""), case.suite.attributes.get("name", "")):
        if _SOURCE_FILE.fullmatch(name) and (re.search(r"[/\\]|\.(?:test|spec)\.", name)):
            return Place(name)
    return None


def _joined(separator: str, group: str, name: str) -> str | None:
    if name == group or name.startswith(f"{group}."):
        return name or None
    return separator.join(filter(None, (group, name)))
