"""Rerun commands. Those for Python are run here; the others follow each runner's own syntax."""

import shlex
import subprocess
import sys

import pytest

from router.attribute.rerun import rerun_command

TESTS = """
import unittest, pytest

@pytest.mark.parametrize("text", ["it's $(a) <b>", "other"])
def test_text(text): pass

class Case(unittest.TestCase):
    def test_one(self): pass
    def test_two(self): pass
"""


@pytest.mark.parametrize(
    ("runner", "test", "says"),
    [
        ("pytest", "pkg/test_x.py::test_text[it's $(a) <b>]", "1 passed"),
        ("pytest", "pkg/test_x.py::Case::test_one (i=1)", "1 passed"),
        ("unittest", "test_x.Case.test_one", "Ran 1 test"),
        ("unittest", "__main__.Case.setUpClass", "Ran 2 tests"),
    ],
)
def test_the_command_runs_just_that_test(tmp_path, runner, test, says):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/test_x.py").write_text(TESTS)
    arguments = rerun_command(runner, test, "pkg/test_x.py", None).removeprefix("python -m ")
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m {arguments}"
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0
    assert says in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("runner", "test", "module", "command"),
    [
        ("gtest", "Ring.Wraps", None, "GTEST_FILTER=Ring.Wraps ctest --output-on-failure"),
        ("ctest", "a.b", None, r"ctest --output-on-failure -R '^a\.b$'"),
        ("go", "TestA/x+y", "m/p", r"go test m/p -run '^TestA$/^x\+y$'"),
        ("cargo", "a::b", None, "cargo test --workspace -- --exact a::b"),
        ("cargo", "tests/crash.rs", None, "cargo test --workspace --test crash"),
        ("nextest", "a::b", None, "cargo nextest run --workspace -E 'test(=a::b)'"),
        ("jest", "sum \u203a adds (1)", None, r"npx jest -t '^sum adds \(1\)$'"),
        ("mocha", "sum adds", None, "npx mocha --fgrep 'sum adds'"),
        ("mocha", 'sum "before all" hook for "adds"', None, "npx mocha --fgrep sum"),
        ("gradle", "a.BTest.c()", "a.BTest", "./gradlew test --tests a.BTest.c"),
        ("vitest", "sum > adds", "a.test.js", "npx vitest run a.test.js -t 'sum adds$'"),
        ("playwright", "[pc] \u203a a", "a.ts", "npx playwright test a.ts --project=pc -g a"),
        ("rspec", "Sum adds", None, "rspec -e 'Sum adds'"),
        ("dotnet", "A.B.C(x: 1)", "A.B", "dotnet test --filter 'FullyQualifiedName~A.B.C'"),
        ("lit", "S :: a.ll", None, r"lit -v --filter '^S :: a\.ll$' test"),
        ("ggml", "Metal: ADD(type=f32)", None, "test-backend-ops -o ADD -b Metal"),
        (
            *("android", "a.BTest.c", "a.BTest"),
            "./gradlew connectedAndroidTest "
            "'-Pandroid.testInstrumentationRunnerArguments.class=a.BTest#c'",
        ),
        ("swift-testing", "adds(a:)", None, "swift test --filter adds"),
        ("pytest", "../../dev/test_a.py::test_b[1]", None, "pytest -k test_b"),
    ],
)
def test_each_runner_has_its_command(runner, test, module, command):
    assert rerun_command(runner, test, None, module) == command


@pytest.mark.parametrize("test", ["--rootdir=/", "a\nb", "a[***]", "a[`b`]", "a  b", "a" * 1000])
def test_an_id_that_would_not_work_gets_no_command(test):
    assert rerun_command("ctest", test, None, None) is None


def test_no_part_of_an_id_becomes_an_option():
    assert rerun_command("unittest", "unittest.loader._FailedTest.--locals", None, None) is None
