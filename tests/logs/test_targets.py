"""Bazel's and Buck's test targets. The tools' own lines are written to their formats."""

from tests.logs.reading import EXIT, read, sample

NO_TILL = "cart_check: error while loading shared libraries: libtill.so: cannot open it\n"


def bazel_output(target, output):
    return (
        f"INFO: From Testing {target}:\n{'=' * 20} Test output for {target}:\n{output}{'=' * 80}\n"
    )


def failing(log):
    return {found.test: found for found in read(log) if not found.recovered}


def test_a_bazel_target_that_names_no_test_is_reported_beside_one_that_does():
    log = bazel_output("//shop/cart:check", NO_TILL) + bazel_output("//ops:all", sample("gtest"))
    log += "INFO: Build completed, 2 tests FAILED, 4 total actions\n"
    log += "//ops:all          FAILED in 0.2s\n//shop/cart:check  FAILED in 0.1s\n"
    found = failing(log + EXIT)
    assert found.keys() == {"//shop/cart:check", *failing(sample("gtest"))}
    target = found["//shop/cart:check"]
    assert (target.place.path, target.message) == ("shop/cart", NO_TILL.strip())


def test_a_buck_target_that_names_no_test_is_reported_beside_one_that_does():
    log = f"\u2717 Fail: root//ops:all (0.2s)\n---- STDOUT ----\n{sample('unittest')}"
    log += f"\u2717 Fail: root//shop/cart:check (0.1s)\n---- STDERR ----\n{NO_TILL}"
    log += "Tests finished: Pass 0. Fail 2. Fatal 0. Skip 0. Build failure 0\n2 TESTS FAILED\n"
    log += "  \u2717 root//ops:all\n  \u2717 root//shop/cart:check\n"
    found = failing(log + EXIT)
    assert found.keys() == {"root//shop/cart:check", *failing(sample("unittest"))}
    assert found["root//shop/cart:check"].message == NO_TILL.strip()


def test_without_its_output_a_target_is_told_from_a_named_test_by_its_folder():
    log = "FAILED shop/till/test_open.py::test_key - KeyError: 'key'\n=== 1 failed in 1s ===\n"
    log += "//shop/till:tests  FAILED in 0.2s\n//shop/cart:check  FAILED in 0.1s\n"
    assert failing(log + EXIT).keys() == {"shop/till/test_open.py::test_key", "//shop/cart:check"}


def test_the_tests_of_a_target_that_passed_on_another_attempt_are_flaky():
    log = bazel_output("//ops:all", sample("unittest")) + bazel_output("//shop:check", NO_TILL)
    log += "//ops:all     FLAKY, failed in 1 out of 2 in 0.3s\n"
    log += "//shop:check  FLAKY, failed in 1 out of 2 in 0.1s\n"
    assert not failing(log)
    assert {found.test for found in read(log)} == {"//shop:check", *failing(sample("unittest"))}
