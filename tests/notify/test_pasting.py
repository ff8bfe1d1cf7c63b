"""What is offered for pasting means, as displayed, what it was meant to, or is left out."""

import html
import json
import re
import shlex

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from router.action import steps
from router.attribute.rerun import rerun_command
from router.cli.outcome import outcome_json, outcome_text
from router.deliver.slack.messages import preview_slack
from router.model.failure import Failure, Kind, Result
from router.model.targets import PullTarget
from router.render.json import render_json
from router.render.offers import disabled_title
from router.render.preview import preview_markdown
from router.render.terminal import render_terminal
from router.rules import load_rules
from tests.fakes import failed, passed
from tests.notify.world import ARM_LOG, ARM_TEST, NAME, RULES, log, new_world, summary
from tests.server.status.samples import listed, markup, new_store

LOADED_RULES = load_rules(RULES.encode(), "owners.yaml").rules
PATH = ARM_TEST.partition("::")[0]
SECRET = "a-secret-of-this-process"
PLAIN = [
    "'",
    '"',
    ";touch x;",
    "$(touch x)",
    "<b>",
    "&amp;",
    "&",
    "*",
    "_",
    "\\n",
    "@a",
    "é",
    "a b",
]
ALTERED = ["`", "``", "<!--", "##[", "  ", "\t", "\u202e", "ghp_" + "a1B2" * 9, SECRET, "x" * 480]
parameters = st.lists(st.sampled_from(3 * PLAIN + ALTERED), min_size=1, max_size=4).map("".join)
seeded = {"derandomize": True, "deadline": None, "database": None}


@pytest.fixture(autouse=True, scope="module")
def secret():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STATUS_TOKEN", SECRET)
        yield


def on_github(markdown, after="Rerun: "):
    """The code that follows these words, as a browser shows it."""
    found = re.findall(f"{after}<code>(.*?)</code>", MarkdownIt().render(markdown))
    assert len(found) == markdown.count(after)
    return [html.unescape(" ".join(code.split())) for code in found]


def on_slack(blocks):
    text = "\n".join(block["text"]["text"] for block in blocks if block["type"] == "section")
    return [html.unescape(code) for code in re.findall("Rerun: `([^`]*)`", text)]


def in_terminal(text):
    """A dry run also prints the comment and the Slack message."""
    return re.findall(r"(?m)^ +rerun +(.*)", text) + re.findall("(?m)Rerun: `(.*)`$", text)


def in_json(text):
    return [failure["rerun"] for failure in json.loads(text)["failures"] if failure["rerun"]]


def check(shown, words, is_plain):
    for place, commands in shown.items():
        assert all(shlex.split(command) == words for command in commands), place
        # Inside double quotes, or none, these would still run.
        assert all(command == shlex.join(words) for command in commands), place
        assert commands or not is_plain, place


def is_plain(text):
    return not any(piece in text for piece in (*ALTERED, "***"))


@settings(max_examples=100, **seeded)
@given(parameters, st.booleans())
@example("`;touch x;`", False)
@example("`;touch x;`", True)
def test_a_rerun_command_is_exact_or_absent_in_every_format(text, is_from_old_marker):
    test = f"{ARM_TEST}[{text}]"
    words = ["pytest", test]
    rerun = shlex.join(words) if is_from_old_marker else rerun_command("pytest", test, PATH, None)
    failure = Failure(kind=Kind.TEST, test=test, cause="c", teams=("arm",), rerun=rerun)
    result, rules = Result((failure,)), LOADED_RULES
    shown = {
        "terminal": in_terminal(render_terminal(result, colour=False, width=40)),
        "JSON": in_json(render_json(result)),
        "GitHub": on_github(preview_markdown(result, rules)),
        "Slack": on_slack(json.loads(preview_slack(result, rules))["messages"][0]["blocks"]),
    }
    check(shown, words, is_plain(text))


def step_summary(world, pr, folder):
    (written := folder / "summary.md").write_text("")
    inputs = {"GITHUB_REPOSITORY": NAME, "GITHUB_STEP_SUMMARY": str(written)}
    inputs["INPUT_TARGET"] = json.dumps({"pr": pr.number, "group": "any"})
    steps.run_action(world.environment | inputs, clock=world.clock)
    return written.read_text(encoding="utf-8")


def status_page(world, pr, outcome, folder):
    store = new_store(f"sqlite:///{folder}/status.db")
    store.record(PullTarget(NAME, pr.number), outcome, world.clock())
    page = markup(store, failure=listed(store)[0])
    store.engine.dispose()
    return [html.unescape(code) for code in re.findall(r">(pytest [^<]*)<", page)]


@settings(max_examples=3, **seeded)
@given(parameters)
@example("`;touch x;`")
@example("it's <b> &amp; $(touch x)")
@example(SECRET)
def test_a_name_in_a_log_gives_an_exact_command_or_none_wherever_it_is_sent(tmp_path_factory, text):
    test, folder = f"{ARM_TEST}[{text}]", tmp_path_factory.mktemp("pasting")
    red = {"unittest": failed(log((test, "KeyError: 'a'")))}
    with new_world() as world:
        world.slack.burst = None
        pr = world.pull(red)
        dry_run, in_step = world.notify(pr, send=False), step_summary(world, pr, folder)
        outcome = world.notify(pr)
        world.play(red, red)
        shown = {
            "dry run": in_terminal(outcome_text(dry_run, sent=False, colour=False)),
            "JSON": in_json(outcome_json(outcome, sent=True, incidents=False)),
            "step summary": on_github(in_step),
            "comment": on_github(summary(pr)),
            "issue": [command for issue in world.issues for command in on_github(issue.body)],
            "Slack": [c for message in world.arm.messages for c in on_slack(message.blocks)],
            "status page": status_page(world, pr, outcome, folder),
        }
    check(shown, ["pytest", test], is_plain(text))


def test_a_step_summary_that_is_too_long_is_not_cut_inside_a_command(world, tmp_path, monkeypatch):
    pr = world.pull({"unittest": failed(ARM_LOG)})
    whole = step_summary(world, pr, tmp_path).encode()
    monkeypatch.setattr(steps, "MAX_SUMMARY_BYTES", whole.index(b"`pytest ") + 20)
    assert "pytest " not in step_summary(world, pr, tmp_path)


@settings(max_examples=2, **seeded)
@given(parameters)
@example("it's <b>")
@example("`a`")
@example("x" * 240)
def test_the_title_that_a_flaky_test_s_issue_offers_disables_that_test(text):
    test = f"{ARM_TEST}[{text}]"
    red, green = {"unittest": failed(log((test, "KeyError: 'a'")))}, {"unittest": passed()}
    with new_world() as world:
        world.slack.burst = None
        world.play(*3 * (red, green))
        titles = on_github(world.issues[0].body, after="the title ")
        assert titles == [f"DISABLED {test}"] * (is_plain(text) and len(test) < 248)
        for title in titles:
            world.repo.open_issue(title, labels=["skipped"])
            assert "disables it" in world.stranger(red).outcome.failures[0].evidence.text


@pytest.mark.parametrize(
    ("test", "title"),
    [
        ("a.py::Ops::test_abs", "DISABLED test_abs (__main__.Ops)"),
        (None, "DISABLED pull / unittest"),
        ("pull / unittest", None),
        ("test_other (Ops)", None),
        ("MULTIPLE", None),
    ],
)
def test_no_title_is_offered_that_would_disable_something_else(test, title):
    failure = Failure(kind=Kind.TEST, test=test, cause="c", jobs=("pull / unittest",))
    assert disabled_title(failure) == title


@pytest.mark.parametrize(
    ("team", "is_offered"), [("arm", True), ("a<b>&c", True), ("xnnpack arm", False), ("a.", False)]
)
def test_the_ping_line_calls_that_team_or_is_left_out(world, team, is_offered):
    teams = {
        team: {"paths": ["backends/arm"], "cc": "arm-one arm-two"},
        "xnnpack": {"cc": "x"},
    }
    world.repo.commit({"owners.yaml": json.dumps({"version": 1, "teams": teams})})
    pr = world.pull({"unittest": failed(ARM_LOG)}, author="arm-one")
    world.notify(pr)
    for line in on_github(summary(pr), after="To call them, comment "):
        pr.comment("arm-one", line)
    world.notify(pr)
    assert pr.notified == ["@arm-two"] * is_offered
