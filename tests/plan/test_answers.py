"""What replies, acknowledgements, mutes and hand-overs cover, and whom the bot reminds."""

import pytest
from msgspec.structs import replace

from router.model.failure import Kind, Verdict
from router.model.incident import Incident, IssueKind
from router.model.ledger import Click
from router.plan.status import failure_states
from router.plan.timeline import SentPing, timeline
from router.triage.jobs import JobState, RunInfo
from tests.plan.thread import ARM, DAY, HOUR, MINUTE, RULES, START, Thread, failure

LEAD, XNN = ["@arm-lead"], ["@xnn-one"]


def opened(kind):
    """A pull request or one of the bot's issues, on which Arm has been pinged for "ant"."""
    incident = kind and Incident(kind=kind, owners=("arm",), causes=("ant",), first_red="abc")
    thread = Thread(incident=incident)
    assert thread.push("ant").reconcile() == ARM
    return thread


@pytest.fixture
def pr():
    return opened(None)


@pytest.fixture(params=[None, IssueKind.TRUNK], ids=["pull request", "issue"])
def thread(request):
    return opened(request.param)


def states(thread):
    found = failure_states(thread.plan, thread.ledger, dry_run=False)
    return {(s.failure.cause, each.owner): each.state for s in found for each in s.owners}


@pytest.mark.parametrize(
    ("who", "text", "shown", "state", "reminded_after"),
    [
        ("arm-one", "/router ack soon", "`arm-one` is on it: `soon`", "acknowledged", None),
        ("ARM-ONE", "Hi.\r\n  /Router ACK Arm soon\r\n", "is on it: `soon`", "acknowledged", None),
        ("erik", "/router ack", "`erik` is on it.", "acknowledged", None),
        ("freja", "/router ack", "`freja` is on it.", "acknowledged", None),
        ("arm-lead", "/router ack", "`arm-lead` is on it.", "acknowledged", None),
        ("maintainer", "/router ack arm", "`maintainer` is on it.", "acknowledged", None),
        ("maintainer", "/router ack", "`maintainer` is on it.", "acknowledged", None),
        ("arm-one", "Not ours. I am not looking.", "`arm-one` [replied]", "replied", 34),
        ("arm-lead", "Anyone?", "`arm-lead` [replied]", "replied", 34),
        ("arm-one", "/router mute arm 1h", "until 2025-01-06 11:02 UTC", "muted", 24),
        ("arm-one", "/router akc", None, "waiting", 24),
        ("arm-one", "> /router ack", "`arm-one` [replied]", "replied", 34),
        ("arm-one", "```\n/router ack\n```", "`arm-one` [replied]", "replied", 34),
        ("xnn-one", "/router ack", None, "waiting", 24),
        ("pr-author", "Anyone?", None, "waiting", 24),
        ("stranger", "Me too.", None, "waiting", 24),
    ],
)
def test_what_a_comment_shows_and_does_to_the_reminder(
    thread, who, text, shown, state, reminded_after
):
    pinged_at = thread.now
    thread.now += 10 * HOUR
    thread.comment(who, text).reconcile()
    assert shown in thread.summary if shown else "replied" not in thread.summary
    assert ("is on it" in thread.summary) == (state == "acknowledged")
    assert states(thread) == {("ant", "arm"): state}
    reminders = []
    while wake_at := thread.ledger.wake_at:
        if thread.reconcile(after=wake_at - thread.now) == LEAD:
            reminders.append((thread.now - pinged_at) // HOUR)
    assert reminders == ([reminded_after] if reminded_after else [])
    assert thread.reconcile(after=30 * DAY) == []


@pytest.mark.parametrize("answer", ["/router ack", "click"])
@pytest.mark.parametrize("later", [["bee"], ["ant", "bee"]])
def test_an_ack_covers_no_later_cause(pr, answer, later):
    if answer == "click":
        click = Click(action="ack", number=1, team="arm", user="sam", channel="C1", at=pr.now)
        pr.ledger = replace(pr.ledger, clicks=(click,))
    else:
        pr.comment("arm-one", answer)
    assert pr.push(*later).reconcile() == ARM
    assert "is on it" not in pr.summary
    assert states(pr) == {(c, "arm"): "waiting" if c == "bee" else "acknowledged" for c in later}
    assert pr.reconcile(after=DAY) == LEAD
    assert ("no bee" in pr.posts[-1], "no ant" in pr.posts[-1]) == (True, False)


@pytest.mark.parametrize(
    ("failing_then", "is_covered"), [([], False), (["bee"], False), (["ant"], True)]
)
def test_an_ack_from_before_the_first_ping_covers_what_was_failing_then(failing_then, is_covered):
    pr = Thread(draft=True)
    pr.push(*failing_then).reconcile()
    pr.comment("arm-one", "/router ack").reconcile()
    pr.subject = replace(pr.subject, draft=False)
    assert pr.push("ant").reconcile() == ARM
    assert ("is on it" in pr.summary) == is_covered
    assert pr.reconcile(after=DAY) == ([] if is_covered else LEAD)


def test_an_ack_covers_a_failure_that_the_bot_has_not_yet_seen():
    pr = Thread().push("ant").comment("arm-one", "/router ack")
    pr.reconcile()
    assert "is on it" in pr.summary


def test_a_comment_from_before_the_ping_is_no_reply():
    pr = Thread().push("ant").comment("arm-one", "Nice idea.")
    pr.reconcile()
    pr.reconcile()
    assert states(pr) == {("ant", "arm"): "waiting"}


@pytest.mark.parametrize(("result", "is_covered"), [("ant", True), ("bee", False)])
def test_an_ack_written_while_ci_runs_again_shows_at_once(pr, result, is_covered):
    pr.push(state=JobState.OPEN).reconcile()
    pr.comment("arm-one", "/router ack").reconcile()
    assert "**arm:** 👀 `arm-one` is on it." in pr.summary
    pr.push(result).reconcile()
    assert ("is on it" in pr.summary) == is_covered


def test_an_ack_that_an_earlier_release_took_still_stops_the_reminder(pr):
    pr.comment("arm-one", "/router ack")
    pr.ledger = replace(pr.ledger, spans=())
    assert pr.push("ant").reconcile(after=2 * DAY) == []


def test_a_mute_click_is_no_answer(pr):
    click = Click(action="mute", number=1, team="arm", user="sam", channel="C1", at=pr.now)
    pr.ledger = replace(pr.ledger, clicks=(click,))
    pr.reconcile()
    assert "Muted by `sam`: arm gets no pings here until someone unmutes it." in pr.summary
    assert timeline(pr.notice(), pr.ledger)[0].answer is None
    assert pr.comment("arm-one", "/router unmute arm").reconcile(after=DAY) == LEAD


@pytest.mark.parametrize(
    ("who", "text", "obeyed", "hint"),
    [
        ("arm-one", "/router ack", True, None),
        ("maintainer", "/router snooze 2 days: next sprint", True, None),
        ("arm-one", "/router snooze arm 1h 30m", True, None),
        ("stranger", "/router ack arm", False, None),
        ("stranger", "/router nonsense", False, None),
        ("xnn-one", "/router mute arm", False, None),
        ("xnn-one", "/router snooze arm 1w", False, None),
        ("pr-author", "/router mute arm", False, None),
        ("pr-author", "/router assign xnnpack", False, None),
        ("xnn-one", "/router assign backends", False, "Nothing of yours"),
        ("xnn-one", "/router snooze 1w", False, "Nothing of yours"),
        ("arm-one", "/router", False, "no such command"),
        ("arm-one", "/router silence @victim", False, "no such command"),
        ("arm-one", "/router snoze 1w", False, "Did you mean `snooze`"),
        ("arm-one", "/router mute amr", False, "Did you mean `arm`"),
        ("arm-one", "/router mute arm soon", False, "`90m`"),
        ("arm-one", "/router snooze", False, "needs a duration"),
        ("arm-one", "/router assign", False, "or an `@person`"),
        ("arm-one", "/router assign xnnpak", False, "Did you mean `xnnpack`"),
        ("arm-one", "/router assign arm", False, "theirs already"),
        ("arm-one", "/router assign @dependabot", False, "A bot cannot"),
        ("arm-one", "/router retry nothing", False, "No such job"),
    ],
)
def test_every_command_gets_one_reaction(thread, who, text, obeyed, hint):
    assert thread.comment(who, text).reconcile() == []
    assert thread.reactions == {1: obeyed}
    assert [hint in post for post in thread.posts] == [True] * bool(hint)
    assert obeyed or states(thread) == {("ant", "arm"): "waiting"}
    thread.reconcile()
    assert (thread.plan.reactions, thread.plan.mistakes) == ({}, {})


@pytest.mark.parametrize(("who", "reactions", "posts"), [("stranger", 10, 0), ("pr-author", 11, 1)])
def test_a_flood_of_wrong_commands_costs_few_writes_and_hides_no_owner_s(pr, who, reactions, posts):
    for _ in range(40):
        pr.comment(who, "/router nonsense").reconcile()
    assert (len(pr.reactions), len(pr.posts)) == (reactions, posts)
    pr.comment("arm-one", "/router akc").reconcile()
    assert pr.reactions[41] is False


@pytest.mark.parametrize(
    ("who", "to", "pinged", "line"),
    [
        ("arm-one", "xnnpack", XNN, "paths: [backends/xnnpack, backends/arm/test_ant.py]"),
        ("erik", "@XNNPACK", XNN, "paths: [backends/xnnpack, backends/arm/test_ant.py]"),
        ("maintainer", "@sam", ["@sam"], "sam: {paths: [backends/arm/test_ant.py], cc: [sam]}"),
        ("arm-one", "@pr-author", ["@pr-author"], "cc: [pr-author]"),
    ],
)
def test_the_new_owner_is_pinged_once_and_takes_over_the_reminder(thread, who, to, pinged, line):
    thread.now += 10 * HOUR
    assert thread.comment(who, f"/router assign {to} your kernel, @all").reconcile() == pinged
    for text in ("handed over to you", "no ant", f"`{who}`", "`your kernel, @all`"):
        assert text in thread.posts[-1]
    assert line in thread.summary
    assert sorted(states(thread).values()) == ["handed_over", "waiting"]
    assert thread.push("ant").reconcile(after=23 * HOUR) == []
    assert thread.reconcile(after=HOUR) == pinged
    assert thread.reconcile(after=9 * DAY) == []
    thread.comment(pinged[0][1:], "/router ack").reconcile()
    assert "is on it" in thread.summary


def test_a_hand_over_covers_only_the_commenter_s_present_causes(pr):
    theirs = failure("cow", "backends")
    pr.push("ant", theirs).reconcile()
    pr.comment("arm-one", "/router assign xnnpack")
    assert sorted(pr.push("ant", "bee", theirs).reconcile()) == [*ARM, *XNN]
    owed = {n.owner: [f.cause for f in n.owed] for n in pr.plan.notices}
    assert owed == {"arm": ["bee"], "backends": ["cow"], "xnnpack": ["ant"]}
    assert pr.summary.count("handed this over") == 1


@pytest.mark.parametrize(
    ("who", "to", "pinged"),
    [("xnn-one", "arm", ARM), ("arm-one", "arm", ARM), ("xnn-one", "@sam", ["@sam"])],
)
def test_a_failure_can_be_handed_on_or_back(pr, who, to, pinged):
    pr.comment("arm-one", "/router assign xnnpack").reconcile()
    assert pr.comment(who, f"/router assign {to}").reconcile() == pinged
    assert [n.owner for n in pr.plan.notices if n.owed] == [to]
    assert (pr.decision("xnnpack").reason, pr.reconcile()) == ("handed_over", [])


@pytest.mark.parametrize(
    ("found", "options", "who"),
    [
        (failure("ant", ""), {}, "maintainer"),
        (failure("ant"), {"author": "erik"}, "erik"),
        (failure("ant", verdict=Verdict.FLAKY), {}, "arm-one"),
    ],
    ids=["unowned", "the author's", "excused"],
)
def test_a_failure_that_pinged_nobody_can_be_handed_over(found, options, who):
    pr = Thread(**options)
    assert pr.push(found).reconcile() == []
    assert pr.comment(who, "/router assign xnnpack").reconcile() == XNN
    assert ("no ant" in pr.posts[-1], pr.reconcile()) == (True, [])


@pytest.mark.parametrize(("result", "pinged"), [(["ant"], XNN), ([], [])])
def test_a_hand_over_written_while_ci_runs_again_waits_for_the_error(pr, result, pinged):
    pr.push(state=JobState.OPEN).reconcile()
    assert pr.comment("arm-one", "/router assign xnnpack").reconcile() == []
    assert pr.summary.count("handed this over") == 1
    assert pr.push(*result).reconcile() == pinged


def test_a_failure_without_a_test_suggests_its_job():
    pr = Thread().push(failure("ant", test=None, kind=Kind.ERROR))
    pr.comment("arm-one", "/router assign xnnpack").reconcile()
    assert '`jobs: ["unittest"]` under team xnnpack' in pr.summary


def test_after_three_pings_a_new_cause_pings_at_most_once_a_day():
    pr = Thread(rules=RULES.replace("escalate", "#"))
    for cause in ("ant", "bee", "cow"):
        assert pr.push(cause).reconcile() == ARM
    for causes in (["doe", "eel"], ["fox"]):
        due = pr.now + DAY
        assert pr.push(*causes).reconcile() == []
        assert (pr.decision().reason, pr.decision().ends_at) == ("ping_limit", due)
        assert "Not pinged again" in pr.summary
        assert pr.ledger.wake_at == due
        assert pr.reconcile(after=due - pr.now - 1) == []
        assert pr.reconcile(after=1) == ARM
        assert all(f"no {cause}" in pr.posts[-1] for cause in causes)
    assert (pr.ledger.wake_at, pr.reconcile(after=2 * DAY)) == (None, [])


def test_a_ping_says_how_long_it_waits_for_a_re_run():
    pr = Thread()
    pr.push("ant", run=RunInfo(id=1, workflow=1, workflow_name="pull"), rerunning_since=pr.now)
    assert pr.reconcile() == []
    assert (pr.decision().reason, pr.decision().ends_at) == ("rerunning", START + 2 * HOUR)
    assert pr.reconcile(after=START + 2 * HOUR - pr.now) == ARM


def test_a_mute_holds_a_ping_until_it_ends_or_is_lifted(pr):
    pr.comment("arm-one", "/router mute arm 2h")
    ends_at = pr.now + 2 * HOUR
    assert pr.push("bee").reconcile() == []
    assert pr.decision().ends_at == pr.ledger.wake_at == ends_at
    assert pr.reconcile(after=ends_at - pr.now) == ARM
    assert pr.comment("arm-one", "/router mute arm").push("cow").reconcile(after=30 * DAY) == []
    assert pr.comment("arm-two", "/router unmute arm").reconcile() == ARM


@pytest.mark.parametrize(
    ("cause", "words"), [("ant", ""), ("bee", "Not pinged again: [it is closed]")]
)
def test_a_closed_pull_request_says_only_what_nobody_heard_of(pr, cause, words):
    pr.subject = replace(pr.subject, closed=True)
    assert pr.push(cause).reconcile(after=2 * DAY) == []
    assert words in pr.summary if words else "Not pinged" not in pr.summary


@pytest.mark.parametrize(
    ("kind", "reply", "words"),
    [
        (None, False, "this is still red, and nobody has answered"),
        (None, True, "this is still red, and nobody has taken it"),
        (IssueKind.FLAKY, False, "this still fails now and then, and nobody has answered"),
    ],
)
def test_a_reminder_says_what_is_true(kind, reply, words):
    thread = opened(kind)
    if reply:
        thread.comment("arm-one", "Hm.")
    assert thread.reconcile(after=DAY) == LEAD
    assert words in thread.posts[-1]


def test_a_reopened_issue_of_an_earlier_release_counts_from_its_last_ping():
    issue = opened(IssueKind.TRUNK)
    told = replace(issue.ledger.account("arm").github, log=(), first_at=START - DAY, pings=2)
    issue.ledger = issue.ledger.with_account("arm", github=told)
    issue.comment("arm-one", "/router ack").reconcile()
    assert timeline(issue.notice(), issue.ledger)[0].waited == MINUTE


def test_each_ping_has_its_own_answer_and_all_stands_in_order(pr):
    pr.now += 4 * MINUTE
    pr.comment("arm-one", "/router ack").push("bee").reconcile()
    pr.comment("arm-one", "/router mute arm 1h")
    pr.reconcile(after=DAY - MINUTE)
    pr.now += 5 * HOUR - MINUTE
    pr.comment("arm-lead", "/router assign xnnpack").reconcile()

    def listed(events):
        return [(e.kind, e.waited) if isinstance(e, SentPing) else e.act for e in events]

    later = [("ping", 29 * HOUR), "mute", ("reminder", 5 * HOUR), "assign"]
    assert listed(timeline(pr.notice(), pr.ledger)) == [("ping", 5 * MINUTE), "ack", *later]
    (state,) = failure_states(pr.plan, pr.ledger, dry_run=False)
    by_owner = {each.owner: listed(each.timeline) for each in state.owners}
    assert by_owner == {"arm": later, "xnnpack": ["assign", ("handover", None)]}
