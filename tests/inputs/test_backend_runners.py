"""Runners that backends use, as the real tools printed them and as a repository sees them."""

import pytest

from router.attribute import Ownership, merge
from router.model.failure import Verdict
from router.rules import load_rules
from tests.inputs.samples import RUNNERS, parse
from tests.logs.reading import EXIT

RULES = load_rules(b"version: 1\nteams: {}\n", "owners.yaml")


def routed(program, *names):
    """The failures in some recordings, against the files of the program that they ran."""
    root = RUNNERS / "programs" / program
    files = [path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()]
    ownership = Ownership(RULES, files)
    texts = ((RUNNERS / name).read_text() + EXIT * name.endswith(".log") for name in names)
    return merge(ownership.attribute(f, None) for text in texts for f in parse(text).findings)


def summary(failures):
    return sorted(
        (
            ("flaky " if failure.verdict is Verdict.FLAKY else "") + (failure.test or ""),
            failure.path,
            failure.message.partition("\n")[0],
        )
        for failure in failures
    )


NESTED = [
    ("tests/test_plugin.py::test_after", "tests/test_plugin.py", "the till is shut"),
    ("tests/test_plugin.py::test_counts_skips", "tests/test_plugin.py", "nothing was skipped"),
]
SMALL = ("tests/test_cart.py::test_total[small]", "tests/test_cart.py", "no price for a small cart")
SUGAR = [("tests/test_cart.py::test_pays", "tests/test_cart.py", "the till is shut"), SMALL]
ABSL = [
    (f"__main__.CartTest.{name}", "tests/cart_test.py", message)
    for name, message in {
        "test_discount_full": "100 not less than 100",
        "test_price1 (size='large (XL)', count=2)": "no price for large (XL)",
        "test_total": "[1, 2, 3] has length of 3, expected 4.",
    }.items()
]
TOTAL = ("Cart.Total", "tests/cart_test.cpp", "Expected equality of these values:")
CTEST = [
    TOTAL,
    ("__main__.Receipt.test_lines", "tests/test_receipt.py", "3 != 4"),
    ("not_built", None, "Not Run"),
]
LIT = [
    (f"Shop :: {name}", f"test/{name}", message)
    for name, message in {
        "cart/total.txt": "CHECK: expected string not found in input: total 4",
        "mended.txt": "Unexpectedly passed",
        "till.txt": "'open-till': command not found",
        "unfinished.txt": "Test has no 'RUN:' line",
    }.items()
]
VITEST = [
    ("", "till/till.test.js", "the drawer is stuck"),
    ("cart > adds up", "cart/cart.test.js", "expected 3 to be 4 // Object.is equality"),
    ("cart > has a first item", "cart/cart.test.js", "no item among 0"),
]
TO_BE = "expect(received).toBe(expected) // Object.is equality"
TOO_SLOW = "Test timeout of 50ms exceeded."
PLAYWRIGHT = [
    ("[desktop] \u203a cart \u203a adds up", "e2e/cart.spec.js", TO_BE),
    ("[desktop] \u203a cart \u203a loads in time", "e2e/cart.spec.js", TOO_SLOW),
    ("flaky [desktop] \u203a cart \u203a opens the till", "e2e/cart.spec.js", TO_BE),
]
RSPEC = [
    ("Cart adds up", "spec/cart_spec.rb", "expected: 4"),
    ("Cart gives a discount", "spec/cart_spec.rb", "expected: 2"),
    ("Cart has a first item", "spec/cart_spec.rb", "no item"),
]
LOAD_ERROR = ("spec/till_spec.rb", "spec/till_spec.rb", "cannot load such file -- till")
JUNIT = [
    (f"com.example.CartTest.{name}", "src/test/java/com/example/CartTest.java", message)
    for name, message in {
        "first": 'For input string: "many"',
        "secondTime": "the till was not ready",
        "total": "expected:<4> but was:<3>",
    }.items()
]
TOO_WIDE = "error: the label is too wide"
BAZEL = [
    ("//cart:label_test", "cart", TOO_WIDE),
    ("__main__.Receipt.test_lines", "cart/receipt_test.py", "3 != 4"),
    ("flaky __main__.Till.test_second_time", "cart/till_test.py", "False is not true"),
]
RUNS = [
    ("plugins", "nested.log nested-quiet.log nested-uncaptured.log", NESTED),
    ("plugins", "sugar.log sugar-verbose.log", SUGAR),
    ("plugins", "tox.log nox.log", [SMALL]),
    ("absl", "absl.log absl.xml", ABSL),
    ("native", "ctest-two-programs.log", [TOTAL]),
    ("native", "ctest.xml", CTEST),
    ("lit", "lit.log lit.xml", LIT),
    ("web", "vitest.log vitest-plain.log", VITEST),
    ("web", "playwright.log playwright-github.log playwright-line.log", PLAYWRIGHT),
    ("ruby", "rspec.log", RSPEC),
    ("ruby", "rspec-load.log", [LOAD_ERROR]),
    ("java", "junit4.log", JUNIT),
    ("bazel", "bazel.log", BAZEL),
    ("bazel", "bazel.xml", [("cart/label_test", "cart", TOO_WIDE)]),
]


@pytest.mark.parametrize(("program", "names", "expected"), RUNS, ids=[run[1] for run in RUNS])
def test_each_recording_gives_the_same_tests_files_and_errors(program, names, expected):
    for name in names.split():
        assert summary(routed(program, name)) == expected, name
    assert summary(routed(program, *names.split())) == expected


@pytest.mark.parametrize(
    "name", ["nested-green", "nested-quiet-green", "lit-green", "rspec-green", "ubsan-recovered"]
)
def test_a_green_run_gives_nothing_whatever_errors_it_prints(name):
    assert parse((RUNNERS / f"{name}.log").read_bytes()).findings == ()


def test_a_program_that_passes_when_ctest_repeats_it_is_flaky():
    [found] = parse((RUNNERS / "ctest-repeat.log").read_bytes()).findings
    assert (found.test, found.recovered) == ("Cart.SecondTime", True)


def test_an_inner_run_that_dies_does_not_hide_the_outer_runs_failures():
    log = (RUNNERS / "nested.log").read_text()
    cut = log[: log.index("test_inner.py F")] + log[log.index("_ test_after _") - 33 :]
    assert sorted((f.test, f.message) for f in parse(cut).findings) == [
        (test, message) for test, _, message in NESTED
    ]


@pytest.mark.parametrize(
    ("name", "test", "message", "line"),
    [
        ("asan", "Cart.Last", "AddressSanitizer: heap-buffer-overflow in last", 4),
        ("ubsan", "Cart.Bulk", "runtime error: signed integer overflow", 5),
        ("lsan", None, "LeakSanitizer: detected memory leaks in basket", 6),
        ("tsan", None, "ThreadSanitizer: data race in enter", 9),
    ],
)
def test_a_sanitizers_stack_gives_the_file_and_the_line(name, test, message, line):
    [failure] = routed("native", f"{name}.log")
    assert message in failure.message
    assert (failure.test, failure.path) == (test, "tests/cart_test.cpp" if test else "src/cart.cpp")
    assert (failure.raised_at.path, failure.raised_at.line) == ("src/cart.cpp", line)


def test_bazels_heading_is_no_part_of_a_tests_error():
    assert [failure.message for failure in routed("bazel", "bazel.xml")] == [TOO_WIDE]


def test_lit_names_its_failures_when_it_prints_no_output():
    assert [entry[:2] for entry in summary(routed("lit", "lit-quiet.log"))] == [
        entry[:2] for entry in LIT
    ]


@pytest.mark.parametrize("runner", ["vitest", "playwright"])
def test_a_javascript_report_gives_the_files_and_causes_of_its_log(runner):
    def failed(name):
        failures = routed("web", name)
        return {(f.path, f.cause) for f in failures if f.test and f.verdict is not Verdict.FLAKY}

    assert len(failed(f"{runner}.xml")) == 2
    assert failed(f"{runner}.xml") == failed(f"{runner}.log")


def test_other_compilers_and_runtimes_name_their_operators():
    found = {
        f.test.rpartition("::test_")[2]: f.operators for f in routed("backends", "backends.log")
    }
    assert found == {
        "onnxruntime_kernel": ("Softsign",),
        "onnxruntime_run": ("Add",),
        "onnxruntime_custom": ("Discount",),
        "onnxruntime_unknown": ("Discount",),
        "onnxruntime_type": ("Sin",),
        "onnxruntime_shape": ("Det",),
        "openvino": ("shop.Discount",),
        "tvm": ("Discount",),
        "jax_lowering": ("discount",),
        "jax_gradient": ("discount",),
        "mlir": ("stablehlo.custom_call",),
        "mlir_verifier": ("arith.addi",),
        "litert": ("Discount",),
    }
