"""Reports from real runners, and others written here to their producers' formats."""

import json
import subprocess
import sys

import pytest

from router.model.failure import Kind, Place
from tests.inputs.samples import (
    RUNNERS,
    by_test,
    failing,
    names,
    only_problem,
    parse,
    recorded,
    report,
)

PASSING = '<testcase classname="Cart" name="total"/>'


def case(inside, attributes='classname="Cart" name="total"'):
    return f"<testcase {attributes}>{inside}</testcase>"


def only(text):
    parsed = parse(text)
    assert parsed.problems == ()
    [finding] = parsed.findings
    return finding


@pytest.fixture
def route(tmp_path):
    (tmp_path / "tests").mkdir()
    for name in ("test_cart.py", "test_broken.py"):
        (tmp_path / "tests" / name).touch()
    (tmp_path / "owners.yaml").write_text(
        "version: 1\nteams:\n"
        "  cart: {paths: tests/test_cart.py, cc: cart-owner}\n"
        "  prices: {paths: tests/test_broken.py, cc: prices-owner}\n"
    )

    def run(*inputs):
        command = [sys.executable, "-m", "router", "route", "--format", "json"]
        command += [RUNNERS / name for name in inputs]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))["failures"]

    return run


def test_a_dotted_class_name_leads_to_its_file(route):
    found = by_test(recorded("pytest-long.xml"))["tests.test_cart.TestCart::test_total[3]"]
    assert (found.module, found.frames[0].path) == (
        "tests.test_cart.TestCart",
        "tests/test_cart.py",
    )
    routed = {failure["test"]: failure for failure in route("pytest-long.xml")}
    assert routed["tests/test_cart.py::TestCart::test_total[3]"]["teams"] == ["cart"]


def test_a_collection_error_is_a_failure_of_its_file(route):
    found = by_test(recorded("pytest-long.xml"))["tests.test_broken"]
    assert (found.module, found.message) == ("tests.test_broken", "No module named 'prices'")
    [routed] = [f for f in route("pytest-long.xml") if f["path"] == "tests/test_broken.py"]
    assert (routed["kind"], routed["teams"]) == ("test", ["prices"])


def test_a_pytest_report_and_its_log_merge(route):
    tests = [failure["test"] for failure in route("pytest-long.xml", "pytest-long.log")]
    assert tests.count("tests/test_broken.py") == 1
    assert tests.count("tests/test_cart.py::TestCart::test_total[3]") == 1


@pytest.mark.parametrize("style", ["long", "short", "native"])
@pytest.mark.parametrize(
    "test",
    [
        *("test_broken", "test_total", "test_chained", "test_setup", "test_second_time"),
        "test_teardown_too",
    ],
)
def test_a_pytest_report_gives_the_error_of_its_log(style, test):
    def error(name):
        [found] = [finding for finding in recorded(name) if test in finding.test]
        return found.error_type, found.message, found.cause, found.operators

    assert error(f"pytest-{style}.xml") == error(f"pytest-{style}.log")


@pytest.mark.parametrize(
    ("xml", "log"),
    [
        ("gotestsum.xml", "gotestsum.log"),
        ("gtest.xml", "gtest.log"),
        ("jest.xml", "jest.log"),
        ("mocha.xml", "mocha.log"),
        ("surefire.xml", "maven-rerun.log"),
        ("gradle.xml", "gradle-full.log"),
    ],
)
def test_other_reports_give_the_tests_and_causes_of_their_logs(xml, log):
    def failures(name):
        return {(f.test, f.cause, f.recovered) for f in recorded(name)}

    assert failures(xml)
    assert failures(xml) <= failures(log)


def test_cases_are_found_at_any_depth():
    nested = f"<testsuite><testsuite>{failing('inner')}</testsuite>{failing('outer')}</testsuite>"
    assert names(parse(report(nested))) == ["Cart::inner", "Cart::outer"]


@pytest.mark.parametrize(
    "root",
    [
        "<testsuite>{}</testsuite>",
        '<testsuites xmlns="urn:junit">{}</testsuites>',
        "<results><testsuite>{}</testsuite></results>",
        "<TestSuite>{}</TestSuite>",
        "{}",
    ],
)
def test_any_root_is_accepted(root):
    assert only(root.format(failing("total"))).test == "Cart::total"


def test_a_pass_on_a_rerun_is_flaky_and_keeps_the_first_error():
    found = by_test(recorded("surefire.xml"))
    flake = found["com.example.CartTest.secondTime"]
    assert (flake.recovered, flake.message) == (True, "the till was not ready")
    assert not found["com.example.CartTest.total"].recovered


FIRST, SECOND = failing("total", message="first"), failing("total", message="second")


@pytest.mark.parametrize(
    ("attempts", "message", "recovered"),
    [
        (FIRST + SECOND + PASSING, "first", True),
        (FIRST + PASSING + SECOND, "second", False),
        (PASSING + FIRST, "first", False),
        (FIRST + case("<skipped/>"), "first", False),
        (FIRST + case("", 'classname="Till" name="total"'), "first", False),
        (f'{FIRST}<testsuite name="shop" hostname="other">{PASSING}</testsuite>', "first", False),
        (case('<flakyError message="first"/><flakyError message="second"/>'), "first", True),
        (case('<rerun message="first"/>' * 30 + '<failure message="last"/>'), "last", False),
        (case('<rerunFailure message="first"/>'), "first", False),
    ],
)
def test_the_last_attempt_decides(attempts, message, recovered):
    found = only(report(attempts))
    assert (found.message, found.recovered) == (message, recovered)


def test_a_pytest_rerun_shows_as_an_uncounted_case():
    found = {f.test.rpartition("::")[2]: f.recovered for f in recorded("pytest-rerun.xml")}
    assert found == {"test_total[3]": False, "test_second_time": True}
    assert parse(f'<testsuite name="pytest" tests="2">{PASSING * 2}</testsuite>').findings == ()


def test_cases_with_no_name_are_no_retry():
    assert not only(report(case("<failure/>", ""), case("", ""))).recovered


def test_two_jest_tests_with_one_title_are_no_retry():
    assert not only(f'<testsuites name="jest tests">{FIRST}{PASSING}</testsuites>').recovered


def test_a_failing_teardown_does_not_hide_the_tests_own_error():
    found = by_test(recorded("pytest-long.xml"))
    assert found["tests.test_cart::test_teardown_too"].message == "no change"


def test_an_error_of_a_whole_suite_is_a_failure():
    found = only(report('<error message="no database" type="SetupError"/>', PASSING))
    assert (found.test, found.error_type, found.message) == ("shop", "SetupError", "no database")


def test_a_status_alone_fails_a_case():
    assert only(report(case("", 'name="total" status="failed"'))).test == "shop::total"


def test_failures_that_are_counted_but_not_listed_are_a_problem():
    assert "does not list" in only_problem(parse(f'<testsuite errors="1">{PASSING}</testsuite>'))


def test_a_failure_with_no_text_takes_its_error_from_the_output():
    output = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: 7'
    silent = case('<error message="exited with error code 1"/>')
    found = only(report(silent, f"<system-out>{output}</system-out><system-err>x</system-err>"))
    assert (found.error_type, found.message) == ("KeyError", "7")


def test_an_ampersand_in_a_name_is_decoded():
    assert only(report(failing("a &amp; b &amp;#38;"))).test == "Cart::a & b &#38;"


@pytest.mark.parametrize(
    "text",
    [
        report(case("<failure/>", 'name="a" file="spec/cart.js"')),
        report(case('<failure file="spec/cart.js"/>')),
        report(case("<failure/>", 'name="a" classname="spec/cart.js"')),
        f'<testsuite file="spec/cart.js"><testsuite>{FIRST}</testsuite></testsuite>',
        report(f'<testsuite name="Root Suite" file="spec/cart.js"/><testsuite>{FIRST}</testsuite>'),
    ],
)
def test_a_file_is_taken_from_any_level(text):
    assert only(text).place == Place("spec/cart.js")


@pytest.mark.parametrize(
    ("text", "path", "line"),
    [
        ("boom\n./lib/till.rb:2:in `open'\n./spec/a_spec.rb:7:in 'block'", "./spec/a_spec.rb", 7),
        ("a.B: boom\n\tat app//shop.Cart.total(Cart.kt:7)", "shop/Cart.kt", 7),
        ("Error: boom\n  at f (lib/a.js:1:1)\n  at file:///ci/a.test.js:7:2", "/ci/a.test.js", 7),
        ("C:\\shop\\cart_test.cc:7\nboom", "C:\\shop\\cart_test.cc", 7),
        ("thread 'total' panicked at 'boom', src/lib.rs:7:5", "src/lib.rs", 7),
        ("boom\n   at Shop.Cart.Total() in /ci/Cart.cs:line 7", "/ci/Cart.cs", 7),
    ],
)
def test_the_stack_names_the_file(text, path, line):
    found = only(report(failing("total", text, "")))
    assert (found.message, found.place.path, found.place.line) == ("boom", path, line)


def test_a_go_package_that_does_not_build_is_a_build_failure():
    error = '<error message="Build error">cart/a.go:3:1: undefined: price</error>'
    found = only(report(case(error, 'name="[build failed]" classname="shop/cart"')))
    assert (found.kind, found.place) == (Kind.BUILD, Place("cart/a.go", 3))


def test_a_failure_with_no_text_takes_the_most_telling_line_of_its_output():
    output = "<system-out>opening\nfatal: the till is shut</system-out>"
    found = only(report(case(f'<failure message="Failed"/>{output}')))
    assert found.message == "fatal: the till is shut"


def test_surefire_repeats_a_name_for_another_test_and_not_for_a_retry():
    cases = case('<failure message="unpaid"/>') + PASSING
    assert not only(f'<testsuite schemaLocation="surefire.xsd">{cases}</testsuite>').recovered
