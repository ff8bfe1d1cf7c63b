"""Output that was written to each tool's format, not recorded.

`dotnet test`, Android's instrumentation and test-backend-ops need a package feed, a device or a
second backend. The other samples are variants of recorded runs.
"""

import pytest

from tests.inputs.samples import failing, names, outline, parse, report
from tests.logs.reading import EXIT, read, step

DOTNET = """\
  Failed Shop.Tests.CartTests.Total(size: 2) [12 ms]
  Error Message:
   Assert.Equal() Failure: Values differ
Expected: 4
Actual:   3
  Stack Trace:
     at Shop.Tests.CartTests.Total(Int32 size) in /src/tests/CartTests.cs:line 9
  Failed First [< 1 ms]
  Error Message:
   Test method Shop.Tests.ShelfTests.First threw exception:
System.InvalidOperationException: no item
  Stack Trace:
     at Shop.Cart.First() in /src/Cart.cs:line 20
   at Shop.Tests.ShelfTests.First() in /src/tests/ShelfTests.cs:line 14
   at Shop.Tests.Harness.Run() in /src/tests/Harness.cs:line 3

Failed!  - Failed:     2, Passed:     1, Skipped:     0, Total:     3, Duration: 40 ms
"""
TRACE = "java.lang.AssertionError: no till\n\tat com.shop.CartTest.pays(CartTest.kt:12)\n"


def status(test, code, more=""):
    return (
        f"INSTRUMENTATION_STATUS: class=com.shop.CartTest\n{more}"
        f"INSTRUMENTATION_STATUS: test={test}\nINSTRUMENTATION_STATUS_CODE: {code}\n"
    )


ERROR_IN = f"Error in pays(com.shop.CartTest):\n{TRACE}"
LISTED = f"Time: 1.2\nThere was 1 failure:\n1) pays(com.shop.CartTest)\n{TRACE}\nFAILURES!!!\n"
CRASHED = "INSTRUMENTATION_RESULT: shortMsg=Process crashed.\nINSTRUMENTATION_CODE: 0\n"
ASSUMED = status(
    "wraps", -4, "INSTRUMENTATION_STATUS: stack=org.junit.AssumptionViolatedException\n"
)
PAYS = {"com.shop.CartTest.pays": ("CartTest.kt", "no till")}
GGML = """\
Backend 1/2: Vulkan0
  ABS(type=f32,ne=[4,1]): OK
  SGN(type=f16,ne=[4,1]): not supported [Vulkan0]
  ADD(type=f32,ne=[4,1]): [ADD] NMSE = 0.5 > 0.1 FAIL
[MUL_MAT] ERR = 0.2 > 0.1   MUL_MAT(type_a=q4_0,m=16): FAIL
  ROPE(type=f16,mode=2): /src/ggml/vulkan.cpp:70: GGML_ASSERT(mode == 0) failed
"""
WRITTEN = {
    "dotnet": (
        DOTNET,
        {
            "Shop.Tests.CartTests.Total(size: 2)": (
                "CartTests.cs",
                "Assert.Equal() Failure: Values differ",
            ),
            "First": ("ShelfTests.cs", "no item"),
        },
    ),
    "dotnet, Microsoft.Testing.Platform": (
        "failed Shop.CartTests.Total (3ms)\n  from /src/bin/Shop.dll (net10.0|x64)\n  no total\n"
        "    at Shop.CartTests.Total() in /src/CartTests.cs:9\n",
        {"Shop.CartTests.Total": ("CartTests.cs", "no total")},
    ),
    "android, under Gradle": (
        f"com.shop.CartTest > pays[Pixel_6(AVD) - 14] FAILED \n\t{TRACE}",
        {"com.shop.CartTest.pays[Pixel_6(AVD) - 14]": ("CartTest.kt", "no till")},
    ),
    "ggml, with the backend's output in between": (
        "Backend 1/2: CUDA0\n  PAD(type=f32): graphs are off\n[PAD] NMSE = 0.5 > 0.1 FAIL\n",
        {"CUDA0: PAD(type=f32)": (None, "[PAD] NMSE = 0.5 > 0.1")},
    ),
    "android": (f"com.shop.CartTest:.\n{ERROR_IN}..\n{LISTED}", PAYS),
    "android, raw": (
        ASSUMED + status("pays", -2, f"INSTRUMENTATION_STATUS: stream=\n{ERROR_IN}") + LISTED,
        PAYS,
    ),
    "android, raw, crashed": (
        status("opens", 0) + status("pays", 1) + CRASHED,
        {"com.shop.CartTest.pays": (None, "Process crashed.")},
    ),
    "android, crashed": (
        f"com.shop.CartTest:..{CRASHED}",
        {"com.shop.CartTest": (None, "Process crashed.")},
    ),
    "ggml": (
        GGML,
        {
            "Vulkan0: ADD(type=f32,ne=[4,1])": (None, "[ADD] NMSE = 0.5 > 0.1"),
            "Vulkan0: MUL_MAT(type_a=q4_0,m=16)": (None, "[MUL_MAT] ERR = 0.2 > 0.1"),
            "Vulkan0: ROPE(type=f16,mode=2)": (None, "GGML_ASSERT(mode == 0) failed"),
        },
    ),
    "lit, old, under ctest -V": (
        "7: FAIL: Shop :: a.mlir (1 of 1)\n"
        f"7: {'*' * 20} TEST 'Shop :: a.mlir' FAILED {'*' * 20}\n"
        "7: Script:\n7: --\n7: : 'RUN: at line 1';   opt /src/a.mlir | FileCheck /src/a.mlir\n"
        "7: --\n7: Exit Code: 2\n7: Command Output (stderr):\n7: --\n"
        "7: opt: /src/a.mlir:4:7: error: no such dialect\n"
        f"7: FileCheck error: '<stdin>' is empty.\n7: {'*' * 20}\n",
        {"Shop :: a.mlir": ("a.mlir", "no such dialect")},
    ),
    "lit, closing list": (
        "Timed Out Tests (1):\n  Shop :: slow.ll\n",
        {"Shop :: slow.ll": ("slow.ll", "Timeout")},
    ),
    "rspec, closing list": (
        "Failed examples:\n\nrspec ./spec/cart_spec.rb:4 # Cart adds up\n",
        {"Cart adds up": ("cart_spec.rb", None)},
    ),
    "playwright, flaky in a step": (
        "  1) a.spec.ts:3:1 \u203a pays \u203a open the till \u2500\u2500\n\n    Error: shut\n\n"
        "  1 failed\n    a.spec.ts:9:1 \u203a wraps \u2500\n"
        "  1 flaky\n    a.spec.ts:3:1 \u203a pays \u2500\n",
        {"flaky pays \u203a open the till": ("a.spec.ts", "shut"), "wraps": ("a.spec.ts", None)},
    ),
    "gradle, TestNG's data provider": (
        "com.shop.CartTest.prices FAILED\n    java.lang.IllegalStateException: no prices\n",
        {"com.shop.CartTest.prices": (None, "no prices")},
    ),
    "maven, a class that did not start": (
        "Results :\n\nTests in error: \n  com.shop.CartTest: no server\n\nTests run: 1\n",
        {"com.shop.CartTest": (None, "no server")},
    ),
    "pytest, pasted": (
        "    FAILED t/test_a.py::test_b - KeyError: 'val'\n",
        {"t/test_a.py::test_b": ("test_a.py", "'val'")},
    ),
    "pytest, a folder": (
        "=== short test summary info ===\nERROR t/ops - ImportError: no ops\n1 error in 0.1s\n",
        {"t/ops": ("ops", "no ops")},
    ),
    "pytest, aborted by C++": (
        "t/test_a.py::test_b \n  what():  no core at (9, 9)\nFatal Python error: Aborted\n\n"
        'Current thread 0x7f (most recent call first):\n  File "t/test_a.py", line 3 in test_b\n'
        '  File "/env/site-packages/_pytest/python.py", line 1 in call\n',
        {"t/test_a.py::test_b": ("test_a.py", "no core at (9, 9)")},
    ),
    "run_test.py, a file that died": (
        "nn/test_pad 1/1 failed! Received signal: SIGBUS\nUploading the reports\n",
        {None: ("test_pad.py", "nn/test_pad died of SIGBUS")},
    ),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_a_written_sample_gives_its_tests_files_and_errors(name):
    log, expected = WRITTEN[name]
    assert outline(read(log + EXIT)) == expected


def test_ggml_blames_the_operator_of_each_failed_case():
    assert [found.operators for found in read(GGML + EXIT)] == [("ADD",), ("MUL_MAT",), ("ROPE",)]


def test_a_summary_that_is_cut_off_does_not_run_into_the_next_programs_error():
    log = "=== short test summary info ===\nFAILED t/test_a.py::test_b - OSError: shut\n"
    [found] = read(f"{log}+ upload reports\nDone\n{EXIT}")
    assert found.message == "shut"


def gtest(heading, result):
    check = "a_test.cpp:3: Failure\nno\n" * (result == "  FAILED  ")
    return (
        f"{heading}\n[==========] Running 1 test\n[ RUN      ] A.B\n{check}[{result}] A.B (0 ms)\n"
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("+ timeout 9 out/fast_test", "+ timeout 9 out/portable_test"),
        ("==== Test output for //a:fast_test:", "==== Test output for //a:portable_test:"),
        ("py311 run-test: commands[0] | ./a", "py312 run-test: commands[0] | ./a"),
    ],
)
def test_a_pass_only_makes_a_flake_where_the_test_failed(first, second):
    failed = gtest(first, "  FAILED  ")
    assert [f.recovered for f in read(failed + gtest(second, "       OK "))] == [False]
    assert [f.recovered for f in read(failed + gtest(first, "       OK "))] == [True]


def test_two_steps_that_run_two_programs_are_no_retry():
    first = step(gtest("", "  FAILED  ") + EXIT, "./fast_test")
    for command, recovered in (("./portable_test", False), ("./fast_test --gtest_brief=0", True)):
        [found] = read(first + step(gtest("", "       OK "), command))
        assert found.recovered is recovered


def session(outcome, python="3.11.7"):
    return (
        f"=== test session starts ===\nplatform linux -- Python {python}, pytest-9.0.0\n"
        f"t/test_a.py::test_b {outcome} [100%]\n=== 1 {outcome.lower()} in 0.1s ===\n"
    )


@pytest.mark.parametrize(
    ("trace", "python", "recovered"),
    [
        ("+ LIB=fast\n+ pytest --lf -v --junitxml again.xml --device npu t\n", "3.11.7", True),
        ("", "3.11.7", True),
        ("", "3.12.1", False),
        ("+ LIB=portable\n+ pytest --device npu t\n", "3.11.7", False),
        ("+ LIB=fast\n+ pytest --device=cpu t\n", "3.11.7", False),
    ],
)
def test_a_pytest_run_with_other_settings_is_no_retry(trace, python, recovered):
    first = "+ LIB=fast\n+ pytest --device=npu t\n" + session("FAILED")
    [found] = read(first + trace + session("PASSED", python))
    assert found.recovered is recovered


@pytest.mark.parametrize(("folder", "recovered"), [("/debug", True), ("/release", False)])
def test_ctest_run_again_in_a_later_step_clears_only_its_own_build(folder, recovered):
    result = "1/1 Test #1: ops ......"
    first = gtest(f"Test project /debug\n{result}***Failed    0.1 sec", "  FAILED  ")
    again = f"Test project {folder}\n{result}   Passed    0.1 sec\n"
    [found] = read(step(first + EXIT) + step(again, "ctest --rerun-failed"))
    assert (found.test, found.recovered) == ("A.B", recovered)


@pytest.mark.parametrize(
    ("reason", "fails"),
    [("Required Files Missing", True), ("SKIP_REGULAR_EXPRESSION_MATCHED", False)],
)
def test_a_ctest_that_could_not_start_has_failed(reason, fails):
    case = f'<testcase name="a" classname="a" status="notrun"><skipped message="{reason}"/>'
    assert names(parse(f"<testsuite>{case}</testcase></testsuite>")) == ["a"] * fails


@pytest.mark.parametrize(
    ("frame", "path"),
    [
        ("   at Shop.CartTests.Total() in /src/CartTests.cs:line 9", "/src/CartTests.cs"),
        ("test/cart_test.dart 9:5  main.&lt;fn&gt;", "test/cart_test.dart"),
        ("  (shop 0.1.0) test/cart_test.exs:9: CartTest.total/1", "test/cart_test.exs"),
        ("#0 /src/CartTest.php(9): Cart-&gt;total()", "/src/CartTest.php"),
        ("./spec/cart_spec.rb:9:in `block'", "./spec/cart_spec.rb"),
        (
            "==1==ERROR: AddressSanitizer: SEGV on 0x0\n  #0 0x5 in f() /src/cart.cpp:9:2",
            "/src/cart.cpp",
        ),
    ],
)
def test_a_frame_of_any_language_places_a_reports_failure(frame, path):
    [found] = parse(report(failing("total", f"no total\n{frame}"))).findings
    assert (found.place.path, found.place.line) == (path, 9)


def test_an_rspec_frame_that_quotes_the_source_marker_is_read():
    [found] = read("Failures:\n\n  1) Cart adds up\n     # ./a_spec.rb:4 Failure/Error: x\n")
    assert (found.test, found.place.line) == ("Cart adds up", 4)
