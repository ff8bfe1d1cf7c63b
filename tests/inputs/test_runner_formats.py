"""Versions and tools that the fixtures lack. The samples are written to their formats."""

from textwrap import dedent

import pytest

from router.model.failure import Kind
from tests.inputs.samples import outline, parse

TESTS = {
    "go with testify": (
        """
        --- FAIL: TestTotal (0.00s)
            cart_test.go:9:
                \tError Trace:\t/ci/cart_test.go:9
                \tError:      \tShould be true
                \tTest:       \tTestTotal
        FAIL\tshop/cart\t0.1s
        """,
        {"TestTotal": ("cart_test.go", "Should be true")},
    ),
    "old go, with no package line": (
        """
        === RUN TestTotal
        --- FAIL: TestTotal (0.02 seconds)
        \tcart_test.go:9: too low
        === RUN TestEmpty
        --- PASS: TestEmpty (0.02 seconds)
        \tcart_test.go:5: fine
        """,
        {"TestTotal": ("cart_test.go", "too low")},
    ),
    "go, run again by a script": (
        """
        --- FAIL: TestTotal (0.00s)
            cart_test.go:9: too low
        FAIL\tshop/cart\t0.1s
        --- PASS: TestTotal (0.00s)
        ok  \tshop/cart\t0.1s
        """,
        {"flaky TestTotal": ("cart_test.go", "too low")},
    ),
    "go, one name in two packages": (
        """
        --- FAIL: TestTotal (0.00s)
            cart_test.go:9: too low
        FAIL\tshop/cart\t0.1s
        --- PASS: TestTotal (0.00s)
        ok  \tshop/till\t0.1s
        """,
        {"TestTotal": ("cart_test.go", "too low")},
    ),
    "go, a goroutine's panic": (
        """
        === RUN   TestTotal
        panic: no power

        goroutine 7 [running]:
        shop/cart.count()
        \t/ci/cart/cart.go:3 +0x1
        FAIL\tshop/cart\t0.1s
        """,
        {"TestTotal": (None, "no power")},
    ),
    "gotestsum by test name": (
        """
        === RUN   TestTotal
            cart_test.go:9: too low
        --- FAIL: TestTotal (0.00s)
        FAIL cart.TestTotal (0.00s)
        FAIL cart
        """,
        {"TestTotal": ("cart_test.go", "too low")},
    ),
    "gotestsum for Actions": (
        """
        ##[group]FAIL cart.TestTotal (0.00s)
            cart_test.go:9: too low

        ##[endgroup]
        """,
        {"TestTotal": ("cart_test.go", "too low")},
    ),
    "old cargo": (
        """
        test total ... FAILED

        failures:

        ---- total stdout ----
        thread 'total' panicked at 'assertion failed: `(left == right)`
          left: `3`,
         right: `4`', src/cart.rs:9:5
        """,
        {"total": ("cart.rs", "assertion failed: `(left == right)`")},
    ),
    "cargo, run again by a script": (
        """
        test total ... FAILED
        test result: FAILED. 0 passed; 1 failed; 0 ignored
        test total ... ok
        test result: ok. 1 passed; 0 failed; 0 ignored
        """,
        {"flaky total": (None, None)},
    ),
    "cargo, an expected panic": (
        """
        thread 'refuses' panicked at src/cart.rs:9:5:
        as it should
        test refuses - should panic ... ok
        test result: ok. 1 passed; 0 failed; 0 ignored
        """,
        {},
    ),
    "old nextest": (
        """
            Starting 2 tests across 1 binaries
                FAIL [   0.004s] shop::cart total

        --- STDERR:              shop::cart total ---
        thread 'total' panicked at 'too low', tests/cart.rs:9:5

             TIMEOUT [  60.001s] shop::cart waits
        ------------
             Summary [  60.002s] 2 tests run: 0 passed, 1 failed, 1 timed out, 0 skipped
                FAIL [   0.004s] shop::cart total
        """,
        {"total": ("cart.rs", "too low"), "waits": (None, "The test ended with TIMEOUT")},
    ),
    "jest under a monorepo tool": (
        """
        web:test: FAIL browser src/cart.test.tsx (5.1 s)
        web:test:   ● adds up
        web:test:
        web:test:     too low
        web:test:
        web:test: Tests: 1 failed
        """,
        {"adds up": ("cart.test.tsx", "too low")},
    ),
    "systemd's bullets": ("● cron.service - Regular jobs\n     Active: active", {}),
    "old mocha": (
        """
          0 passing (2s)
          1 failing

          1) cart adds up:
             Error: timeout of 2000ms exceeded



        done
        """,
        {"cart adds up": (None, "timeout of 2000ms exceeded")},
    ),
    "old surefire": (
        """
        Tests run: 1, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 sec <<< FAILURE!
        total[0](shop.CartTest)  Time elapsed: 0.01 sec  <<< FAILURE!
        java.lang.AssertionError: too low
        \tat shop.CartTest.total(CartTest.java:9)

        Running shop.TillTest
        """,
        {"shop.CartTest.total[0]": ("CartTest.java", "too low")},
    ),
    "surefire 2 with JUnit 5": (
        """
        [ERROR] Tests run: 1, Time elapsed: 0.1 s <<< FAILURE! - in shop.CartTest
        [ERROR] total{int}[1]  Time elapsed: 0.01 s  <<< FAILURE!
        java.lang.AssertionError: too low
        [ERROR] shop.CartTest  Time elapsed: 0.01 s  <<< ERROR!
        java.lang.IllegalStateException: no power
        """,
        {"shop.CartTest.total{int}[1]": (None, "too low"), "shop.CartTest": (None, "no power")},
    ),
    "surefire 3": (
        """
        [ERROR] Tests run: 2, Time elapsed: 0.1 s <<< FAILURE! -- in shop.CartTest
        [ERROR] shop.CartTest.total(String)[1] -- Time elapsed: 0.01 s <<< FAILURE!
        java.lang.AssertionError: too low
        [ERROR] shop.CartTest.opens(Path) -- Time elapsed: 0.01 s <<< ERROR!
        java.io.IOException: not ready
        [WARNING] Flakes:
        [WARNING] shop.CartTest.opens(Path)
        [ERROR]   Run 1: CartTest.opens:4 » IO not ready
        [INFO]   Run 2: PASS
        """,
        {
            "shop.CartTest.total(String)[1]": (None, "too low"),
            "flaky shop.CartTest.opens(Path)": (None, "not ready"),
        },
    ),
    "surefire's summary alone": (
        """
        [ERROR] Failures:
        [ERROR]   CartTest.total:9->check:20 too low
        [ERROR] Errors:
        [ERROR]   CartTest>BaseTest.opens:4 » IO not ready
        [ERROR] Tests run: 2, Failures: 1, Errors: 1, Skipped: 0
        """,
        {"CartTest.total": (None, "too low"), "CartTest.opens": (None, "IO not ready")},
    ),
    "a crashed fork": (
        "[ERROR] Crashed tests:\n[ERROR] shop.CartTest",
        {"shop.CartTest": (None, "The forked JVM crashed or exited")},
    ),
    "gradle with a retry": (
        """
        Gradle Test Run :test > Gradle Test Executor 2 > CartTest > opens() FAILED
            java.io.IOException at CartTest.kt:4

        Gradle Test Run :test > Gradle Test Executor 3 > CartTest > opens() PASSED

        2 tests completed, 1 failed
        """,
        {"flaky CartTest.opens()": ("CartTest.kt", None)},
    ),
    "gradle, a pass in another task": (
        """
        CartTest > opens() FAILED
            java.io.IOException at CartTest.kt:4
        > Task :testOnJava21
        CartTest > opens() PASSED
        9 tests completed, 1 failed
        """,
        {"CartTest.opens()": ("CartTest.kt", None)},
    ),
    "gradle with TestNG": (
        """
        Gradle suite > Gradle test > shop.CartTest > total FAILED
            java.lang.AssertionError at CartTest.java:9
        """,
        {"shop.CartTest.total": ("CartTest.java", None)},
    ),
    "xctest with a retry": (
        """
        /ci/CartTests.swift:9: error: -[Shop.CartTests testTotal] : XCTAssertTrue failed
        /ci/CartTests.swift:10: error: -[Shop.CartTests testTotal] : and so did this
        Test Case '-[Shop.CartTests testTotal]' failed (0.1 seconds).
        Test Case '-[Shop.CartTests testTotal]' passed (0.1 seconds).
        """,
        {"flaky CartTests.testTotal": ("CartTests.swift", "XCTAssertTrue failed")},
    ),
    "xctest on Linux": (
        """
        /ci/CartTests.swift:9: error: CartTests.testTotal : XCTAssertTrue failed -
        Test Case 'CartTests.testTotal' failed (0.1 seconds)
        Test Case 'CartTests.testFirst' started at 2025-01-01 00:00:00.000
        Shop/Cart.swift:3: Fatal error: Index out of range
        """,
        {
            "CartTests.testTotal": ("CartTests.swift", "XCTAssertTrue failed -"),
            "CartTests.testFirst": (None, "Fatal error: Index out of range"),
        },
    ),
    "xcodebuild on two devices": (
        """
        Test case 'CartTests.testTotal()' failed on 'Clone 1 of iPad - Shop (1)' (0.1 seconds)
        Test case 'CartTests.testTotal()' passed on 'Clone 1 of iPhone - Shop (2)' (0.1 seconds)
        Failing tests:
        \tCartTests.testTotal()
        \t-[TillTests testOpens]

        ** TEST FAILED **
        """,
        {"CartTests.testTotal": (None, None), "TillTests.testOpens": (None, None)},
    ),
    "swift testing": (
        """
        ✘ Test "Adds up" recorded an issue with 1 argument n → 3 at Cart.swift:9:5: too low
        ✘ Test "Adds up" with 2 test cases failed after 0.1 seconds with 1 issue.
        ✘ Test opens() recorded a known issue at Cart.swift:20:5: no power
        ✘ Test waits(for:) failed after 60.0 seconds with 1 issue.
        ✘ Test run with 3 tests failed after 0.1 seconds with 2 issues.
        """,
        {"Adds up": ("Cart.swift", "too low"), "waits(for:)": (None, None)},
    ),
}
GRADLE_FAILURE = (
    "FAILURE: Build failed with an exception.\n\n* What went wrong:\n"
    "Execution failed for task '{}'.\n> no good\n"
)


@pytest.mark.parametrize("name", TESTS)
def test_failed_tests_are_found(name):
    text, expected = TESTS[name]
    assert outline(parse(dedent(text)).findings) == expected


@pytest.mark.parametrize(
    ("text", "kind", "file"),
    [
        ("# shop/cart\n# [shop/cart]\nvet: ./cart.go:3:1: no good", Kind.BUILD, "cart.go"),
        ("no good\nFAIL\tshop/cart\t0.1s", Kind.ERROR, None),
        ("src/cart.rs:3:1: error[E0425]: no good", Kind.BUILD, "cart.rs"),
        ("error: no good\n --> src/cart.rs:3:1\n  = note: `-D clippy::all`", Kind.LINT, "cart.rs"),
        ("e: file:///ci/Cart.kt:3:1 no good", Kind.BUILD, "Cart.kt"),
        ("e: /ci/Cart.kt: (3, 1): no good", Kind.BUILD, "Cart.kt"),
        ("[ERROR] /C:/ci/Cart.java:[3,1] error: no good", Kind.BUILD, "Cart.java"),
        ("/ci/Cart.swift:3:1: error: no good", Kind.BUILD, "Cart.swift"),
        ("[ERROR] Failed to execute goal on project shop: no good -> [Help 1]", Kind.BUILD, None),
        (GRADLE_FAILURE.format(":jar"), Kind.BUILD, None),
        (GRADLE_FAILURE.format(":spotlessCheck"), Kind.LINT, None),
    ],
)
def test_failures_outside_tests_are_found(text, kind, file):
    findings = parse(text).findings
    assert (outline(findings), findings[0].kind) == ({None: (file, "no good")}, kind)
