"""However a log is dressed or cut it reads the same, and no log is too odd to read."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.parse import blocks, limits
from router.parse.log import parse_log
from tests.logs.reading import EXIT, FIXTURES, WRAPPER, read, sample, stamped, step

NAMES = sorted(path.stem for path in FIXTURES.glob("*.log"))
REAL = "FAILED t/test_a.py::test_real - ValueError: real\n"


def each_line(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(True))


DRESSES = {
    "timestamps": stamped,
    "byte order marks": lambda text: stamped(text, "\ufeff"),
    "CRLF": lambda text: stamped(text).replace("\n", "\r\n"),
    "a terminal in a container": lambda text: text.replace("\n", "\r\r\n"),
    "docker build": lambda text: stamped("".join(f"#7 1.25 {x}\n" for x in text.split("\n"))),
    "Buildkite": each_line("\x1b_bk;t=1770091506789\x07"),
    "Buildkite, pasted": each_line("_bk;t=1770091506789"),
    "Jenkins": each_line("[2026-02-03T04:05:06.789Z] \x1b[8mha:////4Aa+9x==\x1b[0m"),
    "compose": lambda text: stamped(each_line("unit_tests-1  | ")(text)),
    "Buck": each_line("[2026-02-03T04:05:06.789-08:00] "),
    "Bazel": each_line("(04:05:06) "),
    "colour written out": lambda text: text.replace("error", "^[[1;31merror^[[0m"),
    "colour": lambda text: text.replace("error", "\x1b[1;31merror\x1b[0m"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "progress bars": lambda text: "10%\r50%\r" + text,
}


@pytest.mark.parametrize("dress", DRESSES)
@pytest.mark.parametrize("name", ["pytest-xdist", "ctest", "lintrunner", "traceback-chained"])
def test_the_dress_of_a_log_changes_nothing(name, dress):
    assert read(DRESSES[dress](sample(name) + EXIT)) == read(sample(name) + EXIT)


@pytest.mark.parametrize("clock", ["04:05:06 ", "04:05:06  "])
@pytest.mark.parametrize("name", ["pytest-tb-native", "unittest", "traceback-chained"])
def test_jenkinss_clock_changes_no_test_and_no_cause(name, clock):
    plain, clocked = read(sample(name)), read(each_line(clock)(sample(name)))
    assert [(f.test, f.cause, f.frames) for f in clocked] == [
        (f.test, f.cause, f.frames) for f in plain
    ]


def test_stray_bytes_hide_nothing():
    parsed = parse_log([b"\xff\xfe\x00\x80\n", REAL.encode()[:-1], b" \xe9"], "job.log")
    assert [found.message for found in parsed.findings] == ["real \ufffd"]


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    names=st.lists(st.sampled_from(NAMES), min_size=1, max_size=3),
    dress=st.sampled_from([*DRESSES.values(), lambda text: stamped(text, "job\tstep\t")]),
    chunk=st.integers(1, 3000),
    block=st.integers(2, 3000),
)
def test_chunk_and_block_boundaries_never_change_a_result(names, dress, chunk, block):
    steps = (step("é" * 9000 + "\n" + sample(name) + WRAPPER + EXIT) for name in names)
    data = dress("".join(steps)).encode()
    whole = parse_log([data], "job.log")
    chunks = (data[start : start + chunk] for start in range(0, len(data), chunk))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block)
        assert parse_log(chunks, "job.log") == whole


@pytest.mark.parametrize(
    "odd",
    [
        "FAILED error: Traceback " * 100_000,
        "FAILED t/test_a.py::test_b" + "[" * 100_000,
        "FAILED t/test_a.py::test_b[" + "[] - " * 100_000,
        "=== FAILURES ===\n___ test_b ___\n" + "E   deep\n" * 20_000 + "=== 1 failed in 1s ===",
        "Traceback (most recent call last):\n" * 2000 + "ValueError: x",
    ],
    ids=["trigger words", "open brackets", "many brackets", "long section", "empty tracebacks"],
)
def test_a_real_failure_after_an_odd_part_is_found(odd):
    findings = read(f"{odd}\n{REAL}{EXIT}")
    assert "real" in [found.message for found in findings]
    assert all(len(found.test) <= limits.TEST_ID_CHARS for found in findings)
    assert all(len(found.message or "") <= limits.MESSAGE_CHARS for found in findings)


def test_a_line_past_the_limit_is_a_problem_and_reading_goes_on():
    line = [b"x" * (1 << 20)] * ((limits.LINE_BYTES >> 20) + 1)
    parsed = parse_log([*line, b"\n", REAL.encode()], "job.log")
    assert [found.message for found in parsed.findings] == ["real"]
    assert [(p.source, "line of more than" in p.message) for p in parsed.problems] == [
        ("job.log", True)
    ]


@pytest.mark.parametrize(
    "line", ["FAILED t.py::test_{}\n", "[  FAILED  ] A.B{}\n", "a{}.c:1: error: x\n"]
)
def test_failures_past_the_limit_are_a_problem(line, monkeypatch):
    monkeypatch.setattr(limits, "FAILURES", 5)
    assert len(read("".join(map(line.format, range(5))) * 2)) == 5
    parsed = parse_log(["".join(map(line.format, range(6))).encode()], "job.log")
    assert (len(parsed.findings), len(parsed.problems)) == (5, 1)


@pytest.mark.parametrize(
    "start",
    [
        *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "xoxb-", "xapp-", "AKIA", "ASIA"),
        *("hf_", "npm_", "pypi-", "glpat-", "sk-", "AIza", "eyJAAAAAAAA.AAAAAAAA."),
        *("hooks.slack.com/services/", "-----BEGIN PRIVATE KEY-----"),
    ],
)
def test_each_kind_of_token_is_masked_in_a_message(start):
    (found,) = read(f"error: refused {start}{'A' * 40}\n{EXIT}")
    assert "***" in found.message
    assert "A" * 25 not in found.message
