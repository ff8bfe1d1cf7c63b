"""Real output of unittest, GoogleTest, CTest, compilers, CMake, pip and lintrunner."""

import pytest

from router.model.failure import Kind, Place
from tests.logs.reading import EXIT, WRAPPER, by_name, only, read, sample, traceback

GTESTS = ["Add.Carries", "Small/Sizes.AreEven/1", "Crash.OnHalf"]


@pytest.mark.parametrize("run", ["unittest", "unittest-verbose"])
def test_unittest_failures_and_errors_give_dotted_ids(run):
    findings = by_name(read(sample(run) + WRAPPER + EXIT))
    assert findings["test_cases.Shapes.test_rank"].message.startswith("'NCHW' != 'NHWC'")
    assert findings["test_cases.Shapes.test_lookup"].operators == ("aten.cosh.default",)
    assert findings["test_cases.Shapes.test_each"].module == "test_cases.Shapes"
    assert findings["test_cases.Device"].message == "no device"


def test_a_module_that_unittest_cannot_import_gives_the_import_error():
    assert by_name(read(sample("unittest")))["test_import"].error_type == "ModuleNotFoundError"


def test_unittest_before_python_3_11_gives_the_same_ids():
    old = sample("unittest").replace("Shapes.test_rank)", "Shapes)")
    assert "test_cases.Shapes.test_rank" in by_name(read(old))


def test_a_unittest_that_passes_when_run_again_has_recovered():
    again = "test_lookup (test_cases.Shapes.test_lookup) ... ok\n\nRan 1 test in 0.1s\n\nOK\n"
    recovered = [found.test for found in read(sample("unittest") + again) if found.recovered]
    assert recovered == ["test_cases.Shapes.test_lookup"]


def test_gtest_gives_the_place_and_text_of_a_failed_check():
    found = by_name(read(sample("ctest")))["Add.Carries"]
    assert (found.module, found.place) == ("Add", Place("/src/project/ops_test.cpp", 7))
    assert "Which is: 10" in found.message


def test_a_gtest_that_aborts_is_named_with_its_last_error():
    assert by_name(read(sample("gtest") + EXIT))["Crash.OnHalf"].operators == ("erf.out",)


def test_a_gtest_that_was_running_when_the_job_was_cancelled_has_not_failed():
    assert read("[ RUN      ] Add.Slow\n##[error]The operation was canceled.\n") == []


@pytest.mark.parametrize("run", ["ctest", "ctest-verbose"])
def test_ctest_names_a_test_only_if_its_output_names_none(run):
    findings = by_name(read(sample(run) + EXIT))
    assert list(findings) == [*GTESTS, "script", "slow"]
    assert findings["script"].message == "error: the model file is empty"


def test_ctest_with_no_output_gives_each_tests_status():
    findings = read(sample("ctest-silent"))
    assert [(found.test, found.message) for found in findings] == [
        ("ops", "Failed"),
        ("crash", "Subprocess aborted"),
        ("script", "Failed"),
        ("slow", "Timeout"),
    ]


@pytest.mark.parametrize("run", ["gcc-ninja", "clang-make"])
def test_each_file_that_does_not_build_gives_its_first_error(run):
    findings = {found.place.path: found for found in read(sample(run) + WRAPPER + EXIT)}
    assert sorted(findings) == [f"/src/project/{n}.cpp" for n in ("graph", "runner", "sorting")]
    assert {found.kind for found in findings.values()} == {Kind.BUILD}
    assert "undeclared_one" in findings["/src/project/graph.cpp"].message


@pytest.mark.parametrize(
    ("run", "path", "says"),
    [
        ("lld", "/src/project/runner.cpp", "undefined symbol: load()"),
        ("cmake-configure", "CMakeLists.txt", "set SDK_ROOT to the folder that holds its headers."),
        ("pip-wheel", "graph.cpp", "was not declared"),
    ],
)
def test_a_build_that_fails_gives_one_error(run, path, says):
    found = only(sample(run) + EXIT)
    assert (found.kind, found.place.path) == (Kind.BUILD, path)
    assert says in found.message


@pytest.mark.parametrize(
    ("line", "place", "says"),
    [
        (
            r"  3>C:\p\op.cpp(12,5): error C2065: 'x': undeclared identifier [C:\p\op.vcxproj]",
            Place(r"C:\p\op.cpp", 12),
            "C2065: 'x': undeclared identifier",
        ),
        ("op.obj : error LNK2019: unresolved external", None, "LNK2019: unresolved external"),
        ('k.cu(4): error: identifier "y" is undefined', Place("k.cu", 4), "identifier"),
        ("##[error]op.c:3:1: fatal error: a.h: No such file", Place("op.c", 3), "a.h: No such"),
        ("/usr/bin/ld: cannot find -lvulkan", None, "cannot find -lvulkan"),
    ],
)
def test_compilers_that_are_not_at_hand_in_samples_written_to_their_formats(line, place, says):
    found = only(f"{line}\n{EXIT}")
    assert (found.kind, found.place) == (Kind.BUILD, place)
    assert found.message.startswith(says)


def test_a_wheel_whose_setup_raises_is_a_build_failure():
    output = "".join(f"      {line}\n" for line in traceback("KeyError: 'ARCH'").splitlines())
    found = only(f"{output}  ERROR: Failed building wheel for sample\n{EXIT}")
    assert (found.kind, found.error_type) == (Kind.BUILD, "KeyError")


def test_a_wheel_that_pip_installs_another_way_is_no_failure():
    assert read(sample("pip-wheel") + "Successfully installed sample-1\n") == []


def test_lintrunner_gives_the_file_line_and_rule():
    annotation = "::error file=notes.txt,line=2,title=TABS no-tabs::Use spaces.\n"
    for log in (sample("lintrunner"), annotation, sample("lintrunner") + annotation):
        found = only(log + EXIT)
        assert (found.kind, found.place) == (Kind.LINT, Place("notes.txt", 2))
        assert found.message == "TABS no-tabs: Use spaces."


def test_a_bare_traceback_gives_the_error_inside_its_wrapper():
    found = only(sample("traceback-chained") + WRAPPER + EXIT)
    assert (found.kind, found.operators) == (Kind.ERROR, ("aten::erf", "aten::tan"))
    assert found.frames[-1] == Place("/src/project/export.py", 6, "lower")


def test_an_exception_group_gives_its_first_member():
    assert only(sample("traceback-group")).message == "bad shape"


@pytest.mark.parametrize("prefix", ["[rank1]: ", "INTERNALERROR> ", "E0203 04:05:06 7 run.py:1] "])
def test_a_traceback_is_read_behind_a_loggers_prefix(prefix):
    lines = traceback("ValueError: bad rank").splitlines(keepends=True)
    found = only("".join(prefix + line for line in lines) + EXIT)
    assert (found.message, found.frames[0].line) == ("bad rank", 7)
