"""Catch2, TAP, twister and failed links, and the file or folder that each is given."""

import pytest

from router.attribute import Ownership
from router.model.failure import Kind
from tests.inputs.samples import RUNNERS, failing, parse, report
from tests.inputs.test_backend_runners import RULES, routed, summary
from tests.logs.reading import EXIT, only, read, step

CART = "tests/cart_test.cpp"
CATCH2 = {
    "adds prices": "CHECK( total() == 4 )",
    "pays/by card": "no card reader",
    "pays/in cash": "no change",
    "packs pairs": "REQUIRE( count % 2 == 0 )",
    "has a name that is so long that the reporter has to wrap it over more than one line": (
        "not written yet"
    ),
    "is known to fail": "CHECK( total() == 9 )",
    "Scenario: returns/Given: a receipt/Then: it refunds": "REQUIRE( total() < 0 )",
    "closes": "SIGABRT - Abort (abnormal termination) signal",
}
PERL = [
    ("adds prices", "t/cart.t", "got: '3'"),
    ("by card", "t/cart.t", "'shut'"),
    ("line 6", "t/cart.t", "Failed test at t/cart.t line 6."),
    ("t/short.t", "t/short.t", "Parse errors: Bad plan.  You planned 2 tests but ran 1."),
    ("t/till.t", "t/till.t", "the till is shut at t/till.t line 3."),
]
NODE = [
    (
        "/home/runner/work/shop/shop/test/till.test.js",
        "test/till.test.js",
        "Error: Cannot find module './no-such-till'",
    ),
    ("adds prices", "test/cart.test.js", "Expected values to be strictly equal:"),
    ("adds prices (line 12)", "test/cart.test.js", "no total"),
    ("drawer", "test/cart.test.js", "no key"),
    ("pays", "test/cart.test.js", "the till is shut"),
]


@pytest.mark.parametrize(
    ("program", "log", "expected"),
    [
        *(
            ("catch2", log, sorted((test, CART, said) for test, said in CATCH2.items()))
            for log in ("catch2.log", "catch2-ctest.log")
        ),
        ("tap", "prove.log", PERL),
        ("tap", "prove-verbose.log", PERL),
        ("tap", "node-tap.log", NODE),
        ("tap", "node-spec.log", NODE[1:]),
        ("tap", "bats.log", [("has a total", "test/receipt.bats", "`[ 3 -eq 4 ]' failed")]),
    ],
)
def test_each_failed_test_has_its_file_and_its_error(program, log, expected):
    assert summary(routed(program, log)) == expected


def test_catch2s_report_gives_the_causes_of_its_log_but_no_test_that_may_fail():
    logged = {found.cause for found in routed("catch2", "catch2.log")}
    reported = routed("catch2", "catch2.xml")
    assert {found.cause for found in reported} == logged
    assert len(reported) == len(CATCH2) - 1


def test_a_catch2_run_whose_failures_were_all_expected_has_none():
    log = (RUNNERS / "catch2.log").read_text()
    assert read(log.replace("6 failed | 1 failed as", "7 failed as") + "done\n") == []
    counts = "test cases: 1 | 1 failed as expected\nassertions: 1 | 1 failed as expected\n"
    assert read(log[: log.index("test cases: ")] + counts) == []


def test_nodes_report_leaves_out_a_test_that_is_still_to_do():
    said = {failure.message.partition("\n")[0] for failure in routed("tap", "node.xml")}
    assert "no paper" not in said
    assert said >= {message for _, _, message in NODE[1:]} - {"no key"}


@pytest.mark.parametrize(
    "text",
    [
        "not ok 1 - later # TODO no paper\n",
        "not ok 1 # SKIP no printer\n",
        "the till is not ok 2 times\n",
        "    not ok 1 - quoted by another runner\n",
    ],
)
def test_tap_that_reports_no_failure(text):
    assert read(step(text) + "Post job cleanup.\n") == []


def test_tap_results_with_tapes_block_or_with_nothing():
    block = "  ---\n  expected: 4\n  actual:   3\n  at: Test.run (/shop/a.js:7:5)\n  ...\n"
    tape, bare = read(f"not ok 1 should be equal\n{block}not ok 2 - shuts\n1..2\n")
    assert (tape.place.path, tape.message) == ("/shop/a.js", "expected: 4\nactual: 3")
    assert (bare.test, bare.generic) == ("shuts", True)


@pytest.mark.parametrize("log", ["link-make.log", "link-ninja.log", "link-lld.log"])
def test_each_failed_link_has_its_targets_folder(log):
    failures = routed("links", log)
    assert [(f.kind, f.path) for f in failures] == [
        (Kind.BUILD, folder) for folder in ("board", "cart", "till")
    ]
    assert "will not fit" in failures[0].message


def test_a_check_in_a_shared_helper_is_the_tests_own():
    log = step((RUNNERS / "gtest-helper.log").read_text(), "build/till/drawer_test")
    ownership = Ownership(RULES, ["testing/prices.h", "till/till_test.cpp"])
    failures = [ownership.attribute(found, None) for found in read(log)]
    # By the suite's name, by a SCOPED_TRACE, and by the program's folder.
    assert [f.path for f in failures] == ["till/till_test.cpp", "till/till_test.cpp", "till"]
    assert {f.raised_at.path for f in failures} == {"testing/prices.h"}


@pytest.mark.parametrize(
    ("path", "is_helper"),
    [
        ("till/support/compare.cc", True),
        ("till/test_utils/near.cc", True),
        ("till/common/near_test.cc", False),
        ("till/tests/near.cc", False),
    ],
)
def test_a_helper_is_also_told_by_its_folder(path, is_helper):
    found = only(f"[ RUN      ] A.B\n{path}:2: Failure\nno\n[  FAILED  ] A.B (0 ms)\n")
    assert (found.place is None) is is_helper


def test_an_assertion_of_glibc_names_its_file():
    [failure] = routed("links", "assert.log")
    assert (failure.path, failure.line) == ("till/open.cpp", 2)


# Written to the formats of ExecuTorch, glog, macOS, newlib, musl, PyTorch, ggml and Zephyr.
@pytest.mark.parametrize(
    "line",
    [
        "F 00:00:00.1 executorch:open.cpp:7] In function open(), assert failed (key): no key",
        "F0102 03:04:05.678901 42 open.cpp:7] Check failed: key != nullptr",
        "Assertion failed: (key), function open, file open.cpp, line 7.",
        'assertion "key" failed: file "/src/till/open.cpp", line 7, function: open',
        'what():  key INTERNAL ASSERT FAILED at "/src/till/open.cpp":7, please report a bug',
        "/src/till/open.cpp:7: GGML_ASSERT(key) failed",
        "Assertion failed: key (/src/till/open.cpp: open: 7)",
        "what():  [enforce fail at open.cpp:7] key",
        "ASSERTION FAIL [key] @ WEST_TOPDIR/shop/till/open.cpp:7",
    ],
)
def test_a_native_assertion_names_its_file(line):
    found = only(step(f"{line}\nAborted (core dumped)\n{EXIT}"))
    failure = Ownership(RULES, ["till/open.cpp"]).attribute(found, None)
    assert (failure.path, failure.line) == ("till/open.cpp", 7)


# Written to twister's formats.
OUT = "/ci/twister-out/qemu_x86/till/tests/shop.till"
ZTEST = """START - test_opens
    Assertion failed at CMAKE_SOURCE_DIR/src/main.c:9: till_test_opens: (key is NULL)
no key
 FAIL - test_opens in 0.002 seconds
"""
IN_HELPER = ZTEST.replace("CMAKE_SOURCE_DIR/src/main.c", "WEST_TOPDIR/shop/testing/keys.h")
COMPILER = "/ci/shop/till/open.c:3:1: error: expected ';'\nninja: build stopped\n"
QUIET = "ERROR   - qemu_x86    till/tests/shop.till    FAILED : Testsuite failed\n"
END = "INFO    - 0 of 1 executed test configurations passed (0.00%), 1 failed, 0 errored\n"
MAIN, KEY = "till/tests/src/main.c", "till_test_opens: (key is NULL)\nno key"


def verbose(result, name="till/tests/shop.till"):
    return f"INFO    - 1/1 qemu_x86    {name}    {result} (qemu 1.104s <zephyr>)\n"


def inline(log):
    return f"INFO    - {OUT}/handler.log\nERROR   - {log}\nINFO    - {OUT}/handler.log\n"


def scenario(log, name="till/tests/shop.till", class_name="qemu_x86:till/tests/shop.till"):
    case = f'<testcase classname="{class_name}" name="{name}">'
    failure = f'<failure type="failure" message="Testsuite failed">{log}</failure>'
    return f'<testsuite name="qemu_x86">{case}{failure}</testcase></testsuite>'


@pytest.mark.parametrize(
    ("text", "path", "message"),
    [
        (verbose("FAILED Testsuite failed") + inline(ZTEST) + END, MAIN, KEY),
        (verbose("FAILED Failed", "shop.till") + inline(ZTEST) + END, MAIN, KEY),
        (QUIET + inline(IN_HELPER) + END, "till/tests", KEY),
        (f"{QUIET}ERROR   - see: {OUT}/handler.log\n{END}", "till/tests", "Testsuite failed"),
        (verbose("ERROR Build failure") + inline(COMPILER) + END, "till/open.c", "expected ';'"),
        (
            "INFO    - 1) till/tests/shop.till on qemu_x86 failed (Timeout)\n",
            "till/tests",
            "Timeout",
        ),
        (scenario(ZTEST), MAIN, KEY),
        (scenario(ZTEST, "shop.till.opens", "shop.till"), MAIN, KEY),
    ],
)
def test_a_twister_scenario_has_its_file_or_folder_and_its_error(text, path, message):
    [found] = parse(text).findings
    failure = Ownership(RULES, [MAIN, "till/open.c", "testing/keys.h"]).attribute(found, None)
    assert "shop.till" in failure.test
    assert (failure.path, failure.message) == (path, message)


@pytest.mark.parametrize(
    ("first", "second", "flaky"),
    [(QUIET, "", True), (QUIET, QUIET, False), (verbose("ERROR Flash error"), "", False)],
)
def test_twisters_next_iteration_clears_only_what_it_ran_again(first, second, flaky):
    assert only(f"{first}INFO    - 2 Iteration:\n{second}{END}").recovered is flaky


def test_a_stock_message_in_a_report_gives_way_to_the_log_in_its_text():
    text = report(failing("boots", "starting\nerror: no clock\nstopping", "Simulation failed"))
    assert parse(text).findings[0].message == "error: no clock"


@pytest.mark.parametrize(
    ("end", "line"), [(":12", 12), (":12:5", 12), ("(12)", 12), ("[1:2]", None), ("::adds", None)]
)
def test_a_file_attribute_may_end_in_a_line_or_a_test(end, line):
    case = f'<testcase name="test adds" file="test/cart_test.exs{end}"><failure/></testcase>'
    place = parse(report(case)).findings[0].place
    assert (place.path, place.line) == ("test/cart_test.exs", line)
