"""The terminal and JSON renderings."""

import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from router.cli import progress
from router.cli.output import use_colour
from router.model.failure import Evidence, Failure, Kind, Problem, Result, Verdict
from router.render.json import render_json
from router.render.terminal import render_terminal

FAILURE = Failure(
    kind=Kind.TEST,
    test="a/test_x.py::test_0",
    path="a/test_x.py",
    error_type="RuntimeError",
    message="Unknown operator aten.abs.default",
    operators=("aten.abs.default",),
    target="TOSA-1.0+FP",
    cause="c",
    jobs=("unit",),
    verdict=Verdict.NEW,
    evidence=Evidence("the job passed on the base"),
    teams=("arm",),
    cc=("@arm-owner",),
    reason="owners.yaml:6 arm owns a",
    rerun="pytest a/test_x.py::test_0",
)


def test_500_tests_with_one_cause_read_as_one_item():
    failures = [replace(FAILURE, test=f"a/test_x.py::test_{number}") for number in range(500)]
    assert render_terminal(Result(tuple(failures)), colour=False).splitlines() == [
        "arm  500 failing tests",
        "    cc        @arm-owner",
        "    rule      owners.yaml:6 arm owns a",
        "",
        "  ● RuntimeError: Unknown operator aten.abs.default",
        "    operator  aten.abs.default",
        "    target    TOSA-1.0+FP",
        "    500 tests a/test_x.py::test_0",
        *(f"              a/test_x.py::test_{number}" for number in range(1, 5)),
        "              … and 495 more",
        "    job       unit",
        "    verdict   new: the job passed on the base",
        "    rerun     pytest a/test_x.py::test_0",
        "",
        "500 failing tests, 1 cause, 1 team.",
    ]


def test_owners_move_to_each_cause_when_they_differ():
    other = replace(FAILURE, cause="d", reason="owners.yaml:9 arm owns jobs that match arm")
    _, first, second, _ = render_terminal(Result((FAILURE, other)), colour=False).split("\n\n")
    assert first.endswith(FAILURE.reason)
    assert second.endswith(other.reason)


def test_a_message_wraps_to_the_terminal_and_stays_inert():
    failure = replace(FAILURE, error_type=None, message="x" * 25 + " ::error::y")
    text = render_terminal(Result((failure,)), colour=False, width=30)
    assert f"  ● {'x' * 25}\n    : :error::y\n" in text


def test_teams_come_before_what_has_no_team():
    teamless = replace(FAILURE, teams=(), cc=())
    failures = (teamless, replace(teamless, kind=Kind.LINT), replace(FAILURE, teams=()), FAILURE)
    text = render_terminal(Result(failures), colour=False)
    headings = re.findall(r"(?m)^(\S.*?)  1 ", text)
    assert headings == ["arm", "For the author", "From CODEOWNERS", "Unowned"]


def test_an_unread_input_is_no_all_clear():
    assert render_terminal(Result(), colour=False) == "No failures found."
    assert "1 problem" in render_terminal(Result(problems=(Problem("a", "b"),)), colour=False)


def test_json_has_the_documented_fields():
    document = json.loads(render_json(Result((FAILURE,), (Problem("a", "b"),)), notices=[]))
    assert list(document) == ["schema", "failures", "problems", "notices"]
    assert " ".join(document["failures"][0]) == (
        "kind test path line error_type message operators target cause jobs verdict teams cc "
        "reason evidence rerun raised_at omitted"
    )
    assert document["failures"][0]["evidence"] == {"text": FAILURE.evidence.text, "url": None}
    assert document["problems"] == [{"source": "a", "message": "b"}]


PIECES = [
    "##[",
    "#",
    "[",
    "::",
    ":",
    "error",
    "\n",
    "\r",
    " ",
    "\x1b[2J",
    "\x9b",
    "\x7f",
    "\\",
    "é",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_log_text_is_inert_in_both(text):
    failure = replace(
        FAILURE, test=text, path=text, message=text, error_type=None, jobs=(text,), reason=text
    )
    as_json = render_json(Result((failure,)))
    assert json.loads(as_json)["failures"][0]["message"] == text
    for printed in (as_json, render_terminal(Result((failure,)), colour=False)):
        assert not re.search(r"##\[|^\s*::|[\x1b\x9b\x7f\r]", printed, re.MULTILINE)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "no_color", "expected"),
    [(Terminal, "", True), (Terminal, "1", False), (io.StringIO, "", False)],
)
def test_colour_is_for_terminals_that_want_it(monkeypatch, stream, no_color, expected):
    monkeypatch.setattr("sys.stdout", stream())
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b[" in render_terminal(Result((FAILURE,)), colour=use_colour())) is expected


@pytest.mark.parametrize(
    ("stream", "delay", "shown"),
    [(Terminal, 0, True), (Terminal, 60, False), (io.StringIO, 0, False)],
)
def test_progress_shows_on_a_terminal_once_work_is_long(monkeypatch, stream, delay, shown):
    monkeypatch.setattr("sys.stderr", stderr := stream())
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress("Reading", 10) as advance:
        advance(5)
    assert ("Reading" in stderr.getvalue()) is shown
