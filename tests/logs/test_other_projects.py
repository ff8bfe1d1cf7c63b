"""Logs unlike ExecuTorch's. The samples are written to each tool's format."""

import pytest

from router.model.failure import Kind
from router.parse import limits
from tests.logs.reading import EXIT, only, read, stamped, traceback

START = "=== test session starts ===\n"
SUMMARY = "=== short test summary info ===\n"
THICK, THIN = "=" * 70 + "\n", "-" * 70 + "\n"
REPORT = (
    "    def test_pay():\n>       assert 0\nE       assert 0\n\ntest_shop.py:2: AssertionError\n"
)


def failed_tests(text):
    return [(found.test, found.message) for found in read(text)]


@pytest.mark.parametrize(
    ("header", "test"),
    [
        ("FAIL: shop.test_cart.test_pay", "shop.test_cart.test_pay"),
        ("FAIL: shop.test_cart.test_pay(1, 'a.b')", "shop.test_cart.test_pay(1, 'a.b')"),
        ("FAIL: Doctest: shop.cart.total", "shop.cart.total"),
        ("ERROR: Pays for the cart.", "Pays for the cart. (main)"),
    ],
)
def test_nose_names_tests_in_its_own_ways(header, test):
    body = traceback("ValueError: unpaid", "shop/test_cart.py")
    captured = "----- >> begin captured logging << -----\nroot: INFO: paying\n"
    assert failed_tests(f"{THICK}{header}\n{THIN}{body}{captured}{THIN}") == [(test, "unpaid")]


def test_a_log_record_on_unittests_progress_line_is_no_failure():
    assert not read("test_pay (shop.Cart) ... ERROR:root:declined\nok\nRan 1 test in 0.1s\n\nOK\n")


def test_pytest_3s_instance_node_makes_no_second_test():
    log = f"{START}test_shop.py::Cart::()::test_pay FAILED\n=== FAILURES ===\n"
    found = only(f"{log}___ Cart.test_pay ___\n{REPORT}")
    assert (found.test, found.message) == ("test_shop.py::Cart::test_pay", "assert 0")


def test_a_title_too_long_for_underscores_heads_a_section():
    name = f"test_pay[{'x' * 80}]"
    assert only(f"{START}=== FAILURES ===\n {name} \n{REPORT}").test == f"test_shop.py::{name}"


def test_instafail_prints_a_section_with_no_banner():
    assert only(f"{START}___ test_pay ___\n{REPORT}").test == "test_shop.py::test_pay"


@pytest.mark.parametrize(
    "test", ["my shop/test_cart.py::test_pay", "tour.ipynb::Cell 3", "shop/web"]
)
def test_every_entry_of_pytests_summary_counts(test):
    assert failed_tests(f"{SUMMARY}ERROR {test} - OSError: closed\n") == [(test, "closed")]


def test_a_doctest_says_what_it_got():
    section = "___ [doctest] shop.total ___\n003 >>> total()\nExpected:\n    2\nGot:\n    3\n\n"
    log = f"=== FAILURES ===\n{section}shop.py:3: DocTestFailure\n"
    log += f"{SUMMARY}FAILED shop.py::shop.total\n"
    assert only(log).message.split() == ["Expected:", "2", "Got:", "3"]


@pytest.mark.parametrize("listed", ["other/tests/test_cart.py", "../../dev/test_cart.py"])
def test_a_file_that_does_not_import_under_another_root_is_one_failure(listed):
    section = "___ ERROR collecting test_cart.py ___\nE   ImportError: no till\n"
    assert failed_tests(f"=== ERRORS ===\n{section}{SUMMARY}ERROR {listed}\n") == [
        (listed, "no till")
    ]


def test_a_pass_is_seen_long_before_its_session_ends():
    first = f"{START}{SUMMARY}FAILED test_shop.py::test_pay - assert 0\n=== 1 failed in 1s ===\n"
    output = ("x" * 99 + "\n") * (limits.LOOK_BACK_BYTES // 50)
    second = f"{START}test_shop.py::test_pay PASSED\n{output}=== 9 passed in 1s ===\n"
    assert only(first + second).recovered


def test_old_surefires_summary_is_enough():
    log = (
        "Results :\n\nFailed tests:   pays(org.shop.CartTest): unpaid\n\n"
        "Tests in error: \n  TillTest.opens:7 » IllegalState shut\n\nTests run: 2, Failures: 1\n"
    )
    assert failed_tests(log) == [
        ("org.shop.CartTest.pays", "unpaid"),
        ("TillTest.opens", "IllegalState shut"),
    ]


def test_vitest_lists_tests_above_the_error_that_they_share():
    listed = "".join(f" FAIL  src/cart.test.ts > cart > {name}\n" for name in ("pays", "sums"))
    log = f"{listed}TypeError: no till\n \u276f src/cart.test.ts:4:2\n"
    assert failed_tests(log) == [("cart > pays", "no till"), ("cart > sums", "no till")]


def test_the_end_of_jests_log_names_the_file_in_a_frame():
    found = only("  ● pays\n\n    unpaid\n\n      at Object.<anonymous> (src/cart.test.js:4:2)\n")
    assert (found.test, found.place.path) == ("pays", "src/cart.test.js")


@pytest.mark.parametrize(
    "log",
    [
        "//shop/cart:unit    FAILED in 0.4s\n//shop/till:unit    PASSED in 0.1s\n",
        "//shop/cart:unit    TIMEOUT in 60.0s\n",
        "1 TESTS FAILED\n  \u2717 root//shop/cart:unit - Cart.Pays\n",
    ],
)
def test_a_failed_target_is_placed_in_its_package(log):
    found = only(log + EXIT)
    assert (found.kind, found.place.path) == (Kind.TEST, "shop/cart")


def test_googletests_check_on_windows_is_no_build_error():
    log = (
        "[ RUN      ] Cart.Pays\ncart.cc(4): error: Value of: paid\n[  FAILED  ] Cart.Pays (0 ms)\n"
    )
    assert only(log).kind is Kind.TEST


def test_what_ctest_says_of_the_next_test_is_not_this_ones_error():
    log = "1/2 Test #1: cart ...***Failed  0.1 sec\n    Start 2: till\nCould not find till\n"
    assert only(log).message == "Failed"


@pytest.mark.parametrize(
    ("line", "kind", "path"),
    [
        ("shop/cart.py:3:1: E302 expected 2 blank lines", Kind.LINT, "shop/cart.py"),
        ("would reformat shop/cart.py", Kind.LINT, "shop/cart.py"),
        ("isort...........Failed", Kind.LINT, None),
        ("cart.cc:3:1: error: reformat [-Wclang-format-violations]", Kind.LINT, "cart.cc"),
        ("src/cart.ts(3,1): error TS2304: Cannot find name 'till'.", Kind.BUILD, "src/cart.ts"),
        ("Cart.cs(3,1): error CS0103: The name 'till' does not exist", Kind.BUILD, "Cart.cs"),
        ("cart.go:3:1: the result is not checked (errcheck)", Kind.LINT, "cart.go"),
        ("duplicate symbol '_pay' in:", Kind.BUILD, None),
        ("make: *** No rule to make target 'cart.o'.  Stop.", Kind.BUILD, None),
        ("nvcc fatal   : Unknown option '-x9'", Kind.BUILD, None),
        ("/opt/bin/arm-none-eabi-ld: region `RAM' overflowed by 8 bytes", Kind.BUILD, None),
        ("[2026-02-03T04:05:06.789+00:00] cart.cc:3:1: error: no till", Kind.BUILD, "cart.cc"),
        ("Unable to determine the device handle for GPU0", Kind.INFRA, None),
    ],
)
def test_a_tools_error_has_its_kind(line, kind, path):
    found = only(stamped(f"{line}\ndone\n{EXIT}"))
    assert (found.kind, found.place and found.place.path) == (kind, path)


def test_a_warning_that_counts_as_an_error_is_quoted():
    log = "cart.rst:3: WARNING: undefined label: till\n" + "writing\n" * 9
    assert (
        "label: till" in only(f"{log}1 warning (with warnings treated as errors).\n{EXIT}").message
    )


def test_other_warnings_stay_out_of_a_message():
    log = f"WARNING: the TOSA checker is missing\ncp: cannot stat 'cart'\n{EXIT}"
    assert only(log).message == "cp: cannot stat 'cart'"


def test_a_list_is_quoted_with_the_warning_that_announces_it():
    log = f"[WARNING] This change is incompatible.\n\nBroken calls: [\n\tpay\n]\n{EXIT}"
    assert only(log).message == "Broken calls: [\npay\n[WARNING] This change is incompatible."


def test_a_crashed_worker_is_one_failure_in_a_log_with_no_summary():
    stack = 'Current thread 0x1:\n  File "/ci/test_shop.py", line 2 in test_pay\n'
    section = "___ test_shop.py ___\nworker 'gw0' crashed while running 'test_shop.py::test_pay'\n"
    found = only(f"{START}Fatal Python error: Aborted\n\n{stack}=== FAILURES ===\n{section}")
    assert (found.test, "Aborted" in found.message) == ("test_shop.py::test_pay", True)


def test_a_bare_assert_keeps_its_frames():
    found = only(traceback("AssertionError") + EXIT)
    assert (found.error_type, found.frames[-1].path) == ("AssertionError", "tools/export.py")


@pytest.mark.parametrize(
    "verdict",
    [
        "[INFO] BUILD SUCCESS\n[INFO] Total time: 2 s",
        "BUILD SUCCESSFUL in 2s",
        "** TEST SUCCEEDED **",
        "test result: ok. 2 passed; 0 failed",
        "[  PASSED  ] 2 tests.",
        "  congratulations :)",
        "Tests:       1 skipped, 2 passed, 3 total",
    ],
)
def test_a_plain_log_that_ends_well_got_over_its_errors(verdict):
    errors = traceback("ValueError: unpaid") + "cart.c:3:1: error: no till\n"
    assert not read(f"{errors}{verdict}\n")
    assert read(f"{verdict}\n{errors}")


@pytest.mark.parametrize(
    "verdict", ["=== 1 failed in 2s ===", "FAILED (errors=1)", "** TEST FAILED **"]
)
def test_a_plain_log_that_ends_badly_is_never_silent(verdict):
    assert only(f"running\n{verdict}\n").kind is Kind.ERROR


def test_gitlabs_timestamps_make_no_difference():
    log = traceback("ValueError: unpaid")
    marked = "".join(f"2026-02-03T04:05:06.789012Z 01E {line}" for line in log.splitlines(True))
    assert read(marked) == read(log)


@pytest.mark.parametrize("end", ["\r", "\r\n", "\r\r\n"])
def test_empty_lines_survive_any_line_end(end):
    log = ">>> Lint for cart.py:\n\n  Error (MYPY) [x]\n    no till\n\n    3  |pay()\n"
    assert only(log.replace("\n", end)).message == "MYPY [x]: no till"


@pytest.mark.parametrize(
    ("error", "operators"),
    [
        ("RuntimeError: Unknown operator <built-in function getitem> for TOSA", ["getitem"]),
        ("AttributeError: '_OpNamespace' 'shop' object has no attribute 'pay'", ["shop.pay"]),
        (
            "AttributeError: The underlying op of 'shop.pay' has no overload name 'out'",
            ["shop.pay.out"],
        ),
        ("ExportError: Missing out variant for functional op: shop::pay(Tensor a)", ["shop::pay"]),
        (
            "VerifierError: Operator 'shop.pay.default' is not an allowed operator",
            ["shop.pay.default"],
        ),
        (
            "INFO:root:E [executorch:method.cpp:9] Missing operator: [0] shop::pay.out",
            ["shop::pay.out"],
        ),
        ("RuntimeError: unsupported operation: some elements overlap", []),
        ("FileNotFoundError: aten.yaml", []),
        ("ImportError: cannot import name 'pay' from 'torch.ops.aten'", []),
        ("ValueError: Unsupported operator type", []),
        ("Unsupported ops: {'aten.erf.default'} will run on CPU", []),
        ("Exception: aten.erf.default was rejected", ["aten.erf.default"]),
        ("Error: dtype '5' not selected for operator erf.out", ["erf.out"]),
        ("Error: Expected one of (aten.abs.default,), got aten.erf.default", ["aten.erf.default"]),
        ("RuntimeError: Unknown operator aten.quantize_per_te...", []),
        ("XFAIL test_ops.py::test_erf - Unknown operator aten.erf.default", []),
    ],
)
def test_only_an_operator_at_fault_is_named(error, operators):
    assert list(only(f"{error}\n{EXIT}").operators) == operators
