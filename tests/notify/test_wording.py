"""What the recipient of each kind of message finds in it, without opening the log."""

import json
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from router.cli.outcome import decision_lines
from router.deliver.slack.messages import SLACK, plain_message, preview_slack
from router.model.failure import Failure, Kind, Result
from router.model.marker import read_marker
from router.plan.digest import TOPICS, Digest, Item
from router.render import compose
from router.render.digest import digest_drafts
from router.render.markup import GITHUB, prose
from router.render.preview import preview_markdown
from router.render.terminal import render_terminal
from router.rules import load_rules
from tests.fakes import failed, live_mentions, passed
from tests.fakes.slack_messages import blocks_error
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    EXIT,
    QNN_TEST,
    RULES,
    WRAPPER,
    XNN_LOG,
    XNN_TEST,
    log,
    raised,
    said,
    summary,
    unknown_operator,
    word,
)

OPS = "backends/arm/ops.py"
GREEN = {"unittest": passed()}
RED = {"unittest": failed(raised(ARM_TEST, OPS))}
FLAKE = {"unittest": failed(log((ARM_TEST, "AssertionError: outputs differ by 0.5")))}
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture(autouse=True)
def no_rate_limits(world):
    world.github.creation_limits, world.slack.burst = {}, None


def links(markdown):
    return re.findall(r'href="([^"]*)"', MarkdownIt().render(markdown))


def folded(markdown):
    return "".join(re.findall(r"(?s)<details>.*?</details>", MarkdownIt().render(markdown)))


def slack_text(message):
    return "\n".join(block["text"]["text"] for block in message.blocks)


def broken_main(world):
    world.play(GREEN)
    world.repo.commit({"docs/arm.md": "a"}, "Mend a link (#101)", "writer")
    world.repo.commit({OPS: "b"}, "Lower abs in place (#102)", "sam")
    return world.play(RED, RED)


def test_the_line_is_linked_at_the_commit_that_failed_and_the_frames_are_folded(world):
    pr = world.pull(RED)
    outcome = world.notify(pr)
    source = f"/blob/{pr.run.commit.sha}/{OPS}#L9"
    assert sum(link.endswith(source) for link in links(summary(pr))) == 1
    assert f"{OPS}:9 in lower" in folded(summary(pr))
    assert f"{pr.run.jobs[0].html_url}#step:2:1" in links(summary(pr))
    for fact in (f"{source}|source>", f"{OPS}:9 in lower", "by `pr-author`"):
        assert fact in slack_text(world.arm.messages[0])
    assert world.arm.notified == ["S00000ARM"]
    assert f"raised at {OPS}:9\n" in render_terminal(Result(outcome.failures), colour=False)


def test_a_compile_error_shows_its_line_once_and_the_compiler_s_caret(world):
    world.repo.commit({"backends/arm/runtime.cpp": ""})
    lines = ["   41 |   return t.nbytes();", "      |            ^~~~~~"]
    text = "\n".join(
        ["/src/backends/arm/runtime.cpp:41:12: error: no member 'nbytes'", *lines, EXIT]
    )
    pr = world.pull({"build": failed(text)})
    terminal = render_terminal(Result(world.notify(pr).failures), colour=False)
    assert summary(pr).count("`backends/arm/runtime.cpp:41`") == 1
    assert any(link.endswith("/backends/arm/runtime.cpp#L41") for link in links(summary(pr)))
    for shown in (folded(summary(pr)), slack_text(world.arm.messages[0]), terminal):
        assert all(f"│ {line}" in shown for line in lines)


@pytest.mark.parametrize(
    ("path", "address"),
    [
        ("backends/arm/a)[b]#é.py", "backends/arm/a%29%5Bb%5D%23%C3%A9.py#L9"),
        (f"a/{TOKEN}.py", None),
    ],
)
def test_a_path_cannot_break_out_of_its_link_or_leak_through_it(world, path, address):
    world.repo.commit({path: ""})
    pr = world.pull({"unittest": failed(raised(ARM_TEST, path))})
    world.notify(pr)
    sources = [link.split("/", 7)[7] for link in links(summary(pr)) if "/blob/" in link]
    assert sources == ([address] if address else [])
    assert TOKEN not in summary(pr) + said(world.arm.messages[0])


def test_a_failure_with_no_specific_error_says_so_and_names_the_step(world):
    pr = world.pull({"test-arm": failed(WRAPPER, step="Export the model")})
    world.notify(pr)
    for text in (summary(pr), said(world.arm.messages[0])):
        assert "No specific error" in text
        assert "at the step `Export the model`" in text


def test_a_flake_links_to_the_attempt_that_failed_and_to_the_one_that_passed(world):
    pr = world.pull(FLAKE)
    first = pr.run.jobs[0].html_url
    world.notify(pr)
    pr.run.rerun(GREEN)
    world.notify(pr)
    assert links(summary(pr)) == [f"{first}#step:2:1", pr.run.jobs[-1].html_url]
    for fact in ("nothing to fix", ARM_TEST, pr.run.jobs[-1].html_url):
        assert fact in said(world.arm.messages[0])


def test_a_flaky_test_s_issue_opens_the_failed_step_of_its_last_sighting(world):
    world.play(GREEN)
    steps = []
    for _ in range(3):
        pr = world.stranger(FLAKE)
        steps.append(f"{pr.run.jobs[0].html_url}#step:2:1")
        pr.run.rerun(GREEN)
        world.follow(pr)
    assert set(links(world.issues[0].body)) == {steps[-1]}
    assert steps[-1] in links(world.health.body)


def test_a_rerun_that_it_starts_itself_looks_like_a_flake(world):
    world.rules("retry: true")
    pr = world.pull(FLAKE)
    world.notify(pr)
    assert "looks like a flake, retrying" in summary(pr)
    assert (ARM_TEST in summary(pr), folded(summary(pr))) == (True, "")


def test_one_cause_of_the_author_s_is_shown_and_explained_once_for_all_its_teams(world):
    tests = (ARM_TEST, XNN_TEST, QNN_TEST)
    pr = world.pull(
        {word(n): failed(raised(test, "core/graph.py")) for n, test in enumerate(tests)}
    )
    world.notify(pr)
    for once in ("bad stride", "Raised at", "raised in a file", "/router ping qualcomm"):
        assert summary(pr).count(once) == 1
    assert pr.notified == []


def test_an_incident_names_the_likely_culprit_once_and_links_the_newest_red_commit(world):
    _, newest = broken_main(world)
    (issue,) = world.issues
    assert issue.title.endswith(": ValueError in test_abs")
    assert issue.body.count("Lower abs in place") == 1
    assert f"(changes `{OPS}`, which the failure names)" in issue.body
    assert issue.body.index("bad stride") < issue.body.index("All changes between")
    assert any(link.endswith(f"/blob/{newest}/{OPS}#L9") for link in links(issue.body))


def test_a_suspect_s_reason_is_inert():
    reason = f"changes @victim *a* <b> [x](https://evil.test), Bearer {TOKEN} www.evil.test #12"
    shown = MarkdownIt().renderInline(prose(reason, GITHUB))
    assert re.sub("<code>.*?</code>", "", shown).split() == ["changes", ","]
    assert TOKEN not in shown


def test_only_what_trunk_has_fixed_says_to_rebase_now(world):
    both = {**RED, "other": failed(XNN_LOG)}
    world.play({**GREEN, "other": passed()}, both, both)
    pr = world.stranger(both)
    (fix,) = world.play({**both, **GREEN})
    fixed, _, unfixed = summary(pr).partition("<details")
    assert ("Fixed on `main`" in fixed, ARM_TEST in fixed, fixed.count(f"/{fix})")) == (
        True,
        True,
        1,
    )
    assert ("Rebase once it is fixed" in unfixed, XNN_TEST in unfixed) == (True, True)
    assert ARM_TEST not in unfixed


def test_a_closed_pull_request_is_not_told_to_rebase(world):
    both = {**RED, "other": failed(XNN_LOG)}
    world.play({**GREEN, "other": passed()}, both, both)
    pr = world.stranger(both)
    pr.close()
    world.play({**both, **GREEN})
    world.notify(pr)
    assert ("Fixed on `main`" in summary(pr), XNN_TEST in summary(pr)) == (True, True)
    assert "rebase" not in summary(pr).lower()


def test_every_silence_of_a_dry_run_has_a_link(world):
    jobs = {"a": failed(ARM_LOG), "b": failed(XNN_LOG), "c": failed(log((QNN_TEST, "KeyError: 1")))}
    pr = world.pull(jobs, base={"a": passed(), "b": jobs["b"], "c": passed()}, draft=True)
    mute = f"{pr.html_url}#issuecomment-{pr.comment('arm-one', '/router mute arm').id}"
    (report,) = world.notify(pr, send=False).reports
    lines = list(decision_lines(report, sent=False))
    assert len(lines) == 6
    assert all(re.search(r"no ping: .* https://\S+$", line) for line in lines)
    assert lines[0].endswith(f"muted, until the mute ends {mute}")
    assert mute in links(report.messages.summary.text)


def test_counts_include_the_failures_that_were_too_many_to_keep():
    failure = Failure(kind=Kind.TEST, test=ARM_TEST, cause="c", teams=("arm",), omitted=2499)
    result, rules = Result((failure,)), load_rules(RULES.encode(), "owners.yaml").rules
    for text in (
        render_terminal(result, colour=False),
        preview_markdown(result, rules),
        preview_slack(result, rules),
    ):
        assert all(n in text for n in ("2,500 failing tests", "2,500 tests", "and 2,499 more"))


def test_excerpts_give_way_before_causes_do():
    def failure(number):
        lines = tuple(f"{word(number)} {'<é€>' * 40}" for _ in range(8))
        fields = {"message": f"{word(number)} {'x' * 300}", "excerpt": lines, "teams": ("arm",)}
        return Failure(kind=Kind.TEST, test=f"{'€' * 190}{number}", cause=str(number), **fields)

    rules = load_rules(RULES.encode(), "owners.yaml").rules
    few, many = (Result(tuple(map(failure, range(count)))) for count in (1, 15))
    assert "Log excerpt" in preview_markdown(few, rules)
    comment = preview_markdown(many, rules)
    assert (comment.count("xxx`"), "Log excerpt" in comment) == (15, False)
    assert len(comment.encode()) <= compose.ROOM
    (message,) = json.loads(preview_slack(many, rules))["messages"]
    assert blocks_error(message["blocks"]) is None
    assert "7 more causes" in json.dumps(message)


def test_a_mention_that_was_cut_off_is_not_brought_in_by_a_later_edit(world, monkeypatch):
    world.repo.commit({"owners.yaml": RULES.replace("[xnn-one]", "[arm]")})
    pr = world.pull({"a": failed(ARM_LOG), "b": failed(XNN_LOG)})
    with monkeypatch.context() as patch:
        patch.setattr(compose, "ROOM", 130)
        world.notify(pr)
    # "@arm" is cut off, though it is the start of a handle that is not.
    assert read_marker(summary(pr), "").live == tuple(ARM) == tuple(live_mentions(summary(pr)))
    world.notify(pr)
    assert XNN_TEST in summary(pr)
    assert (live_mentions(summary(pr)), pr.notified) == (ARM, [*ARM, "@arm"])


def test_the_fullest_digest_fits_slack_and_counts_what_it_leaves_out():
    items = [Item("<" * 200, 2, "https://github.example/job/1", "&" * 200)] * 20
    drafts = digest_drafts(Digest("arm", dict.fromkeys(TOPICS, items)), "Digest", SLACK)
    blocks = plain_message("arm", "C", "Digest", drafts).body["blocks"]
    assert blocks_error(blocks) is None
    for text in (block["text"]["text"] for block in blocks[1:]):
        assert text.endswith(f"… and {20 - text.count('•')} more")


def samples(world):
    """The messages that docs/messages.md shows."""
    world.repo.commit({"torch_pin.py": 'NIGHTLY_VERSION = "dev20250310"\n'})
    pr = world.pull(
        {
            "unittest-arm": failed(raised(ARM_TEST, OPS, unknown_operator())),
            "xnnpack": failed(XNN_LOG),
        },
        base={"unittest-arm": passed(), "xnnpack": failed(XNN_LOG)},
        files={"torch_pin.py": 'NIGHTLY_VERSION = "dev20250325"\n'},
        title="Bump the PyTorch pin",
    )
    world.notify(pr)
    comment, slack = summary(pr), slack_text(world.arm.messages[0])
    broken_main(world)
    (issue,) = (issue for issue in world.issues if "[arm]" in issue.title)

    def quoted(body):
        return "\n".join(f"> {line}".rstrip() for line in body.splitlines()[1:])

    return quoted(comment), slack, issue.title, quoted(issue.body)


def test_the_manual_shows_the_messages_as_they_are(world):
    def general(text):
        return re.sub(r"https://[^|)]*|\b[0-9a-f]{7}\b", "", text)

    page = (Path(__file__).parents[2] / "docs/messages.md").read_text(encoding="utf-8")
    for sample in samples(world):
        assert general(sample) in general(page)
