"""Logs of Go, Rust, JavaScript and JVM runners, as the real tools printed them."""

import pytest

from router.attribute import Ownership
from router.model.failure import Kind
from router.rules import load_rules
from tests.inputs.samples import RUNNERS, outline, parse, recorded

NOT_READY = "the till was not ready"
GO = {
    "TestTotal": ("cart_test.go", "total = 3, want 4"),
    "TestDiscount/half": ("cart_test.go", "discount half was not applied"),
    "TestDiscount/full": ("cart_test.go", "discount full was not applied"),
}
GO_PANIC = {
    "TestFirst/bare": ("stock_test.go", "runtime error: index out of range [0] with length 0")
}
GO_BUILD = {None: ("broken_test.go", "undefined: price")}
GO_FLAKY = {"flaky TestSecondTime": ("flaky_test.go", NOT_READY)}
RUST = {
    "tests::parses": (None, "ParseIntError { kind: InvalidDigit }"),
    "tests::refuses": ("lib.rs", "test did not panic as expected"),
    "tests::total": ("lib.rs", "assertion `left == right` failed"),
}
NO_ITEM = "Cannot read properties of undefined (reading '0')"
JEST = {
    "cart adds up": ("cart.test.js", "expect(received).toBe(expected) // Object.is equality"),
    "cart shelf has a first item": ("cart.test.js", NO_ITEM),
    "jest/broken.test.js": (
        "broken.test.js",
        "Cannot find module '../prices' from 'jest/broken.test.js'",
    ),
    "flaky opens the till": ("flaky.test.js", NOT_READY),
}
JAVA = {
    "com.example.CartTest.first": ("CartTest.java", 'For input string: "many"'),
    "com.example.CartTest.total": ("CartTest.java", "expected:<4> but was:<3>"),
}
SECOND_TIME = "com.example.CartTest.secondTime"
EXPECTED = {
    "go.log": GO | GO_PANIC | GO_BUILD,
    "go-verbose.log": GO | GO_PANIC | GO_BUILD,
    "go-json.log": GO | GO_PANIC | GO_BUILD,
    "go-timeout.log": {"TestDelivery": ("slow_test.go", "test timed out after 1s")},
    "gotestsum.log": GO | GO_PANIC,
    "gotestsum-rerun.log": GO | GO_FLAKY,
    "gotestsum-rerun-verbose.log": GO_FLAKY,
    "cargo.log": RUST
    | {
        "src/lib.rs - total (line 1)": ("lib.rs", "the example is out of date"),
        "tests/crash.rs": ("crash.rs", "signal: 6, SIGABRT: process abort signal"),
    },
    "cargo-quiet.log": RUST,
    "cargo-nocapture.log": RUST,
    "cargo-build.log": {None: ("lib.rs", "mismatched types")},
    "nextest.log": RUST
    | {
        "aborts": (None, "test aborted with signal 6: SIGABRT"),
        "flaky tests::second_time": ("lib.rs", NOT_READY),
    },
    "jest.log": JEST,
    "jest-verbose.log": JEST,
    "mocha.log": {
        "cart adds up": ("cart.spec.js", "Expected values to be strictly equal:"),
        "cart shelf has a first item": ("cart.spec.js", NO_ITEM),
        'till "before all" hook for "opens"': ("cart.spec.js", "no power"),
    },
    "maven.log": JAVA | {SECOND_TIME: ("CartTest.java", NOT_READY)},
    "maven-rerun.log": JAVA | {f"flaky {SECOND_TIME}": ("CartTest.java", NOT_READY)},
    "maven-build.log": {None: ("Cart.java", "cannot find symbol")},
    "gradle.log": {
        f"CartTest.{name}": ("CartTest.java", None) for name in ("first", "total", "secondTime")
    },
    "gradle-full.log": JAVA | {SECOND_TIME: ("CartTest.java", NOT_READY)},
    "gradle-build.log": {None: ("Cart.java", "cannot find symbol")},
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_failure_is_found_once_with_its_file_and_error(name):
    findings = recorded(name)
    assert outline(findings) == EXPECTED[name]
    assert all(found.kind is (Kind.TEST if found.test else Kind.BUILD) for found in findings)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_frame_of_an_actions_log_changes_nothing(name):
    lines = [
        *(RUNNERS / name).read_bytes().splitlines(),
        b"##[error]Process completed with exit code 1.",
    ]
    if "gotestsum-rerun-verbose" in name:
        lines.pop()  # That run passed.
    stamped = b"".join(b"2025-01-01T00:00:00.0000000Z %b\r\n" % line for line in lines)
    assert parse(stamped).findings == recorded(name)


@pytest.mark.parametrize("name", EXPECTED)
def test_trailing_spaces_change_nothing(name):
    assert parse((RUNNERS / name).read_bytes().replace(b"\n", b"  \n")).findings == recorded(name)


@pytest.mark.parametrize("runner", ["go", "cargo", "jest", "mocha", "maven"])
def test_a_passing_run_is_silent(runner):
    assert recorded(f"{runner}-green.log") == ()


@pytest.mark.parametrize(
    ("name", "runner", "module"),
    [
        ("go.log", "go", "example.com/shop/cart"),
        ("go-json.log", "go", "example.com/shop/cart"),
        ("cargo.log", "cargo", "shop::tests"),
        ("nextest.log", "nextest", "shop::tests"),
        ("maven.log", "maven", "com.example.CartTest"),
        ("gradle.log", "gradle", "CartTest"),
    ],
)
def test_the_package_or_class_is_named(name, runner, module):
    total = total_in(name)
    assert (total.runner, total.module) == (runner, module)


def test_cargo_s_crate_is_named_on_windows_too():
    log = (RUNNERS / "cargo.log").read_bytes().replace(b"/debug/deps/", b"\\debug\\deps\\")
    assert b"/deps/" not in log
    assert {f.module for f in parse(log).findings if f.test == "tests::total"} == {"shop::tests"}


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("go.log", "go/cart/cart_test.go"),
        ("gotestsum.xml", "go/cart/cart_test.go"),
        ("nextest.log", "rust/src/lib.rs"),
        ("maven.log", "java/src/test/java/com/example/CartTest.java"),
        ("gradle.log", "java/src/test/java/com/example/CartTest.java"),
        ("gradle.xml", "java/src/test/java/com/example/CartTest.java"),
    ],
)
def test_the_package_or_class_leads_to_the_repositorys_file(name, path):
    language, _, inside = path.partition("/")
    root = RUNNERS / "programs" / language
    files = [file.relative_to(root).as_posix() for file in root.rglob("*.*")]
    ownership = Ownership(load_rules(b"version: 1\nteams: {}", "owners.yaml"), files)
    assert ownership.attribute(total_in(name), None).path == inside


def total_in(name):
    [total] = [found for found in recorded(name) if (found.test or "").endswith(("Total", "total"))]
    return total
