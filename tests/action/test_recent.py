"""What a catch-up takes for news, from its listings alone. The last one began at minute 0."""

import msgspec
import pytest

from router.action.listings import pages_back_to
from router.action.posted import PostedOnBranch, PostedOnPull
from router.action.recent import Recent
from router.model.github import Branch, Comment, Issue, Pull, Run, User, seconds
from router.model.history import History
from router.model.incident import Incident, IssueKind
from router.model.ledger import READING, Ledger, TrackedFailure
from router.model.timeline import BranchLog
from router.rules import load_rules
from router.sources.posts import OwnIssues
from tests.action.test_turns import HOUR, at, run
from tests.notify.world import RULES

RED = {"seen": (TrackedFailure(job="pull / unittest", kind="test"),), "live": ("@arm-one",)}


def comment(minute, body="", login="arm-one"):
    times = {"created_at": at(minute), "updated_at": at(minute)}
    return Comment(id=7, body=body, user=User(login), issue_url="/1", **times)


def recent(pull=(), ledger=(), **listed):
    """At minute 15, with one red pull request whose summary is from minute 5."""
    fields = {"updated_at": at(10), **dict(pull)}
    posted = PostedOnPull(comment(5), Ledger(**{"reading": READING, **RED, **dict(ledger)}))
    return Recent(
        since=at(0),
        now=at(15),
        rules=load_rules(RULES.encode(), "owners.yaml").rules,
        pulls={1: Pull(number=1, head=Branch(), base=Branch(), **fields)},
        posts={1: posted},
        **listed,
    )


def with_history(**fields):
    return OwnIssues(health=(Issue(number=2), Ledger(history=History(**fields))))


ACK, HELD = [comment(10, "/router ack")], {"held_for_draft": True}
DUE = {
    "a reminder": recent(ledger={"wake_at": seconds(at(15))}),
    "a draft that is ready": recent(ledger=HELD),
    "an earlier release's summary, which may be a draft's": recent(ledger={"reading": 0}),
    "a command": recent(comments=ACK),
    "a red merge": recent({"merged_at": at(10)}),
}
NOT_DUE = {
    "nothing new": recent(),
    "a later reminder": recent(ledger={"wake_at": seconds(at(16))}),
    "a draft": recent({"draft": True}, HELD),
    "a draft that was ready at the last catch-up": recent({"updated_at": at(-1)}, HELD),
    "a command that was obeyed": recent(ledger={"answered": (7,)}, comments=ACK),
    "a command before the last catch-up": recent(comments=[comment(-1, "/router ack")]),
    "a green merge": recent({"merged_at": at(10)}, {"seen": ()}),
    "a merge that the summary knows": recent({"merged_at": at(2)}),
}


@pytest.mark.parametrize("case", DUE | NOT_DUE)
def test_a_pull_request_is_due_without_any_run(case):
    assert list((DUE | NOT_DUE)[case].due_pulls()) == [1] * (case in DUE)


@pytest.mark.parametrize(
    ("reply", "live", "knows_teams", "is_answer"),
    [
        (comment(10), "@arm-one", False, True),
        (comment(2), "@arm-one", False, False),
        (comment(10, login="bystander"), "@arm-one", True, False),
        (comment(10), "@acme/arm", True, True),
        (comment(10), "@acme/arm", False, False),
    ],
)
def test_a_reply_counts_if_its_author_may_have_been_pinged(reply, live, knows_teams, is_answer):
    listed = recent(ledger={"live": (live,)}, comments=[reply])
    assert listed.was_answered(1, knows_teams=knows_teams) == is_answer


@pytest.mark.parametrize(("noted", "outdated"), [(10, [1]), (2, [])])
def test_a_summary_is_outdated_until_it_is_written_again(noted, outdated):
    issues = with_history(outdated={1: seconds(at(noted))})
    assert list(recent(issues=issues).outdated_pulls()) == outdated


@pytest.mark.parametrize(("wake_at", "due"), [(15, ["nightly"]), (16, [])])
def test_a_branch_is_due_when_its_history_says(wake_at, due):
    issues = with_history(branches={"nightly": BranchLog(wake_at=seconds(at(wake_at)))})
    assert list(recent(issues=issues).due_branches()) == due


@pytest.mark.parametrize(("kept", "due"), [(b"[]", ["HEAD"]), (None, [])])
def test_a_reply_in_an_issue_wakes_its_branch_until_the_marker_has_it(kept, due):
    reply = comment(10, "Me too")
    thread = b'{"comments": %b}' % (kept or msgspec.json.encode([reply]))
    ledger = Ledger(incident=Incident(), cache={"thread/1": msgspec.Raw(thread)})
    issues = OwnIssues([(Issue(number=1, comments=1), ledger)])
    assert list(recent(issues=issues, comments=[reply]).due_branches()) == due


@pytest.mark.parametrize(("green", "due"), [(11, ["HEAD"]), (9, [])])
def test_only_a_later_green_run_may_end_a_failure_on_unrelated_pull_requests(green, due):
    seen = (TrackedFailure(job="pull / unittest", kind="test", run=10),)
    ledger = Ledger(incident=Incident(kind=IssueKind.ELSEWHERE), seen=seen)
    listed = recent(issues=OwnIssues([(Issue(number=2), ledger)]), runs=[run(1, id=green)])
    assert list(listed.due_branches()) == due


@pytest.mark.parametrize(
    ("ended", "is_red", "has_rested"),
    [
        (run(1, "failure"), True, False),
        (run(1, "cancelled"), True, False),
        (run(1), False, False),
        (run(-1, "failure"), False, False),
        (run(5 - 4 * HOUR, "failure"), False, True),
        (run(5 - 36 * HOUR, "failure"), False, True),
        (run(5 - 4 * HOUR), False, False),
        (run(-1 - 4 * HOUR, "failure"), False, False),
    ],
)
def test_a_red_run_is_news_once_and_without_issues_after_each_rest(ended, is_red, has_rested):
    assert recent().has_ended_red(ended) == is_red
    assert (recent(has_issues=False).has_rested(ended), recent().has_rested(ended)) == (
        has_rested,
        False,
    )


@pytest.mark.parametrize(("read_at", "unread"), [(10, {8}), (0, {1, 2, 8, 9})])
def test_the_runs_before_those_that_the_history_names_count_as_read(read_at, unread):
    log = BranchLog(runs_read=dict.fromkeys(range(3, 8), 1), read_at=seconds(at(read_at)))
    runs = [run(number, "failure", id=number) for number in range(1, 8)]
    runs.append(Run(id=8, workflow_id=9, conclusion="failure", updated_at=at(1)))
    runs.append(Run(id=9, workflow_id=8, conclusion="success", run_attempt=2, updated_at=at(1)))
    assert PostedOnBranch(with_history(branches={"HEAD": log}), "HEAD").unread(runs) == unread


@pytest.mark.parametrize(("start", "count"), [(-5, 100), (-99, 200), (-305, 400)])
def test_a_listing_is_read_to_the_end_of_the_page_that_reaches_the_start(start, count):
    minutes = range(0, -1000, -1)
    assert len(list(pages_back_to(at(start), minutes, at))) == count
