"""Faults of the machine and the clock, and errors of the code that use the same words."""

import subprocess
import sys

import pytest

from router.model.failure import Kind
from router.parse import faults
from router.parse.faults import fault_kind
from tests.logs.reading import EXIT, FIXTURES, only, step, traceback

PHRASES = faults.TIMEOUT | faults.DISK | faults.GPU | faults.INFRA
TABLE = (FIXTURES.parent / "faults.txt").read_text(encoding="utf-8").split("\n\n")[1:]
ROWS = [row.splitlines() for row in TABLE]


def test_each_phrase_has_a_row():
    assert [phrase.strip() for phrase in PHRASES] == [row[0] for row in ROWS]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_a_tools_line_is_a_fault_and_a_near_miss_is_not(row):
    phrase, *lines = row
    kind = Kind.TIMEOUT if phrase in faults.TIMEOUT else Kind.INFRA
    assert all(phrase in line.lower() for line in lines)
    assert {line[0] == "-" for line in lines} == {True, False}
    assert {x: fault_kind(x[2:]) for x in lines} == {
        x: None if x[0] == "-" else kind for x in lines
    }


@pytest.mark.parametrize("error_type", ["ValueError", "RuntimeError", "export.Refused"])
def test_no_phrase_makes_a_fault_of_the_codes_own_exception(error_type):
    messages = [f"{phrase.strip()} must be set for node 3" for phrase in PHRASES]
    messages += ["service unavailable", "i/o timeout", "failed to fetch https://a.example/b"]
    kinds = {x: only(step(traceback(f"{error_type}: {x}") + EXIT)).kind for x in messages}
    assert [message for message, kind in kinds.items() if kind is not Kind.ERROR] == []


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("ConnectionError: the mirror went away", Kind.INFRA),
        ("ConnectionError: localhost went away", Kind.ERROR),
        ("GraphConnectionError: failed to connect to node 3", Kind.ERROR),
        ("RuntimeError: no weights: <urlopen error [Errno 113] No route to host>", Kind.INFRA),
        ("RuntimeError: cannot write a.pte: No space left on device", Kind.INFRA),
        ("RuntimeError: No CUDA GPUs are available", Kind.INFRA),
        ("RuntimeError: expected 200, got 503 Service Unavailable", Kind.ERROR),
        ("RuntimeError: conv: input/output error", Kind.ERROR),
        ("RuntimeError: the search timed out after 5 steps", Kind.ERROR),
        ("subprocess.TimeoutExpired: Command 'make' timed out after 5 seconds", Kind.TIMEOUT),
    ],
)
def test_an_exception_is_a_fault_by_its_type_or_by_what_it_quotes(error, kind):
    assert only(step(traceback(error) + EXIT)).kind is kind


@pytest.mark.parametrize(
    "line",
    [
        "java.lang.IllegalStateException: failed to fetch https://a.example/b",
        "RangeError: read timed out",
        "  what():  no route to host",
        "a.rb:3:in `go': connection timed out (ArgumentError)",
        "panic: i/o timeout",
    ],
)
def test_an_exception_of_another_language_is_the_codes_own(line):
    assert fault_kind(line) is None


RESET = "ConnectionResetError(104, 'Connection reset by peer')"


@pytest.mark.parametrize(
    ("first", "handler", "kind"),
    [
        (RESET, "raise RuntimeError('no weights') from error", Kind.INFRA),
        (RESET, "raise ValueError('no weights')", Kind.INFRA),
        ("OSError(28, 'No space left on device')", "raise KeyError('a') from error", Kind.INFRA),
        (RESET, "raise RuntimeError('localhost:80 is down') from error", Kind.ERROR),
        (RESET, "print(error.reason)", Kind.ERROR),
        (RESET, "fall_back()", Kind.ERROR),
        ("ValueError('read timed out')", "raise RuntimeError('bad') from error", Kind.ERROR),
    ],
)
def test_an_exception_is_a_fault_if_it_reports_one(tmp_path, first, handler, kind):
    script = tmp_path / "export.py"
    script.write_text(
        "def fall_back():\n    raise ValueError('the local copy is stale')\n"
        f"try:\n    raise {first}\nexcept Exception as error:\n    {handler}\n"
    )
    ran = subprocess.run(
        [sys.executable, "-S", script], capture_output=True, text=True, check=False
    )
    assert only(step(ran.stderr + EXIT)).kind is kind


def test_a_missing_gpu_is_a_fault():
    found = only(step("No devices were found\n" + EXIT, "nvidia-smi"))
    assert (found.kind, found.message) == (Kind.INFRA, "No devices were found")


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("net.c:8:3: error: \u2018ETIMEDOUT\u2019 undeclared (first use here)\n", Kind.BUILD),
        ('net.c:8:2: error: #error "failed to connect to the till"\n', Kind.BUILD),
        ("net.c:(.text+0x9): undefined reference to `getaddrinfo'\n", Kind.BUILD),
        ("net.ts(3,1): error TS2304: Cannot find name 'ECONNRESET'.\n", Kind.BUILD),
        ("net.py:3:1: F821 undefined name 'IncompleteRead'\n", Kind.LINT),
        ("error: unknown constant `ETIMEDOUT`\n", Kind.ERROR),
        ("error: ON_ECONNRESET_RETRY is not set\n", Kind.ERROR),
        (traceback("ValueError: 3 items hit the price limit"), Kind.ERROR),
        (traceback("AssertionError: 'Service Unavailable' not in the page"), Kind.ERROR),
        (traceback("ImportError: cannot import name IncompleteRead"), Kind.ERROR),
        (traceback("OSError: failed to connect to localhost:8000"), Kind.ERROR),
    ],
)
def test_a_faults_words_inside_code_are_the_codes_error(output, kind):
    assert only(step(output + EXIT)).kind is kind


@pytest.mark.parametrize(
    "error",
    ["error: invalid path 'docs/a: b.md'", "error: unable to create file a/b: Filename too long"],
)
def test_a_checkout_that_fails_on_the_commits_own_file_is_no_fault_of_the_runner(error):
    found = only(f"##[error]{error}\n##[error]The process 'git.exe' failed with exit code 128\n")
    assert (found.kind, found.message) == (Kind.ERROR, error)


def test_a_full_disk_explains_whatever_fails_later_in_its_step():
    full = "bash: line 9: cart.xml: No space left on device\n"
    later = "working\n" * 2000 + "error: cart.xml has no root\n" + EXIT
    found = only(step(full + later))
    assert (found.kind, found.message) == (Kind.INFRA, full.strip())
    assert only(step(full) + step(later)).kind is Kind.ERROR
