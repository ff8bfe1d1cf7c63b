"""Whole-word patterns and path patterns."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.rules.patterns import matches_path, path_pattern
from router.rules.words import matches_words


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("arm", "unittest-arm-backend", True),
        ("arm", "test_add[ARM_tosa_fp]", True),
        ("arm", "linux.arm64.2xlarge", False),
        ("arm", "warm alarm arm", True),
        ("arm", "éarm", False),
        ("arm*", "linux.arm64", True),
        ("test*linux", "test-models (a, b) / linux-job", True),
        ("test*linux", "test on linuxes", False),
        ("cortex-m", "cortex_m", False),
        ("a.c", "abc", False),
        ("(3.11)", "wheel(3.11)x", True),
    ],
)
def test_words(pattern, text, expected):
    assert matches_words([pattern], text) is expected


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("backends/arm", "backends/arm/test/a.py", True),
        ("backends/arm", "backends/armnn/a.py", False),
        ("kernels", "backends/kernels/a.py", False),
        ("*.py", "a/b.py", False),
        ("**/*.py", "a/b.py", True),
        ("a/**/b/*", "a/b/x/b/c", True),
        ("a/**/b/*", "a/b/x/c", False),
        ("**", "a", True),
    ],
)
def test_a_teams_paths_are_rooted(pattern, path, expected):
    assert matches_path([pattern], path) is expected


def by_trying_everything(pattern, parts, closed):
    if not pattern:
        return not (closed and parts)
    if pattern[0] == "**":
        tails = (parts[skip:] for skip in range(len(parts) + 1))
        return any(by_trying_everything(pattern[1:], tail, closed) for tail in tails)
    if not parts or not fnmatchcase(parts[0], pattern[0]):
        return False
    return by_trying_everything(pattern[1:], parts[1:], closed)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.lists(st.just("**") | st.text("ab*?", min_size=1, max_size=4), min_size=1, max_size=4),
    st.lists(st.text("ab", min_size=1, max_size=3), min_size=1, max_size=5),
)
def test_matching_without_backtracking_misses_nothing(pattern, parts):
    spelt_out = [*pattern, "*"] if pattern[-1] == "**" else pattern
    expected = by_trying_everything(spelt_out, parts, closed=pattern[-1] == "*")
    assert path_pattern("/".join(pattern)).matches(parts) is expected


def test_patterns_that_would_stall_a_backtracking_matcher():
    assert not matches_path(["*a" * 100 + "*b"], "a" * 2000)
    assert not matches_path(["**/a/" * 100 + "b"], "a/" * 1000 + "c")
    assert not matches_words(["a*" * 100 + "b"], "a " * 10_000)
