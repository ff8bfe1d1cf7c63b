"""Messages fit the services' limits, and nothing from a log acts in them."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from router.deliver.slack.messages import preview_slack
from router.model.failure import Failure, Kind, Place, Result, Verdict
from router.render.json import render_json
from router.render.markup import GITHUB
from router.render.preview import preview_markdown
from router.render.terminal import render_terminal
from router.rules import load_rules
from tests.fakes import failed, live_mentions
from tests.fakes.slack_messages import blocks_error, mentions
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, RULES, XNN_TEST, log, said, summary, word

LOADED_RULES = load_rules(RULES.encode(), "owners.yaml").rules
TOKEN = "ghp_" + "a1B2" * 9
PIECES = [
    *("`", "``", "```", "\n", "\r", "\n\n", " ", "\\", "*", "|", "\u2028", "\u202e", "\x00"),
    *("@victim", "@acme/all", "#12", "<!here>", "<@U0VICTIM1>", "@channel", "&lt;!here&gt;"),
    *("<b>", "</details>", "<!-- owner-router:v1 A -->", "-->", "[a](https://evil.test)"),
    *("<https://evil.test|a>", "https://evil.test", "\x1b[31m", "\x1b]0;x\x07", "\x9b"),
    *("::error::x", "##[error]x", "#", "#[", "/router mute arm", f" {TOKEN} "),
]
# The default alphabet is the same, but Hypothesis takes seconds to work it out from the codec.
any_text = st.text(st.characters(exclude_categories=["Cs"]), max_size=3)
hostile = st.lists(st.sampled_from(PIECES) | any_text, min_size=1, max_size=8).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(hostile, min_size=5, max_size=5), st.sampled_from(["unknown", "flaky"]), st.booleans()
)
def test_text_from_a_log_is_inert_in_every_format(texts, verdict, has_traceback):
    test, message, job, operator, path = texts
    place = Place(path, 3, job)
    failure = Failure(
        kind=Kind.TEST,
        test=test,
        path=path,
        message=message,
        operators=(operator,),
        target=operator,
        cause="c",
        jobs=(job,),
        verdict=Verdict(verdict),
        teams=("arm",),
        cc=tuple(ARM),
        reason=path,
        rerun=test,
        raised_at=place,
        frames=(Place(test), place) if has_traceback else (),
        excerpt=tuple(texts),
    )
    result, rules = Result((failure,)), LOADED_RULES
    markdown, slack = preview_markdown(result, rules), preview_slack(result, rules)
    terminal = render_terminal(result, colour=False)

    assert live_mentions(markdown) == (ARM if verdict == "unknown" else [])
    tokens = MarkdownIt().parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    assert not {token.type for token in inline} & {"link_open", "html_inline", "image", "em_open"}
    assert not any(re.search("evil|#12", token.content) for token in inline if token.type == "text")
    assert "<!--" not in markdown
    raw_html = "".join(token.content for token in tokens if token.type == "html_block")
    assert re.fullmatch(
        r"(\s*(<details( open)?><summary>[\w ()]+</summary>|</details>))*\s*", raw_html
    )
    # Other bots read their commands from the start of any line, fenced or not.
    assert not re.search(r"(?m)^\s*[@/]", markdown)
    for posted in json.loads(slack)["messages"]:
        assert blocks_error(posted["blocks"]) is None
        assert list(mentions(posted["text"], posted["blocks"], False)) == ["S00000ARM"]
        assert "<http" not in json.dumps(posted)
    for output in (markdown, slack, terminal, render_json(result)):
        assert not re.search(r"(?m)^\s*::|##\[|[\x00\x1b\x9b\u202e]|^/router", output)
    assert TOKEN not in markdown + slack + terminal


def test_titles_job_names_and_notes_are_inert_too(world):
    nasty = f"@victim <!here> `x` {TOKEN}"
    world.repo.open_issue(nasty, labels=["ci: sev"])
    pr = world.pull({nasty: failed(ARM_LOG)}, title=nasty)
    world.notify(pr)
    pr.comment("arm-one", f"/router ack {nasty}")
    world.notify(pr)
    assert live_mentions(summary(pr)) == ARM
    assert world.arm.notified == ["S00000ARM"]
    assert TOKEN not in summary(pr) + said(world.arm.messages[0])


def test_three_thousand_causes_fit_and_ping_once(world):
    tests = [
        (f"{(ARM_TEST, XNN_TEST)[n % 2]}[{n}]", f"KeyError: '{word(n) * 40}'") for n in range(3000)
    ]
    pr = world.pull({"unittest": failed(log(*tests))})
    assert world.notify(pr).problems == ()
    world.notify(pr)
    assert pr.notified == [*ARM, "@xnn-one"]
    assert "1,500 failing tests" in summary(pr)
    assert len(world.arm.messages) == len(world.xnn.messages) == 1


def test_more_owners_than_one_comment_can_mention_are_all_pinged_once(world):
    teams = {f"team-{word(n)}": [f"user-{word(n)}-{i}" for i in range(2)] for n in range(80)}
    teams["crowd"] = [f"member-{n}" for n in range(70)]
    rules = "".join(f"  {t}: {{paths: [{t}], cc: [{', '.join(cc)}]}}\n" for t, cc in teams.items())
    world.repo.commit({"owners.yaml": f"version: 1\nteams:\n{rules}"})
    tests = [
        (f"{team}/test_a.py::test_{n}", f"KeyError: '{team} {word(n) * 30}'")
        for team in teams
        for n in range(12)
    ]
    pr = world.pull({"unittest": failed(log(*tests))})
    assert world.notify(pr).problems == ()
    world.notify(pr)
    assert sorted(pr.notified) == sorted(f"@{user}" for cc in teams.values() for user in cc)
    assert all(team in summary(pr) for team in teams)


def test_no_code_fence_is_longer_than_github_accepts():
    assert max(map(len, re.findall("`+", GITHUB.code("`" * 90 + " @victim")))) < 80
