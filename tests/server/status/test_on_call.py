"""What an on-call sees in a real browser, after GitHub's events have reached the real server."""

import pytest

from tests.fakes import failed, passed, pending
from tests.notify.world import EXIT, LOST_RUNNER, log, raised
from tests.server.harness import RULES, eventually, failure
from tests.server.status.on_call import GREEN, RED, OnCall

TEST = "backends/arm/test/test_ops.py::test_add"
WITH_INFRA = RULES.replace("teams:\n", "fallback: dev-infra\ninfra: dev-infra\nteams:\n") + (
    "  dev-infra:\n    cc: [infra-owner]\n    slack: {channel: C0000000INF}\n"
)


@pytest.fixture
def on_call(shared, page):
    shared.slack.channel("infra", "C0000000INF")
    return OnCall(shared, shared.server, page, shared.new_repo(f"ci/r{len(shared.github.repos)}"))


def test_a_rerun_that_turns_it_green_leaves_nothing_open(on_call):
    pr = on_call.pull()
    assert len(on_call.look()) == 1
    on_call.tell(pr.run.rerun(GREEN).event())
    assert on_call.look() == []
    assert on_call.texts("#open") == ["0"]


def test_a_team_that_mutes_itself_is_muted(on_call):
    pr = on_call.pull()
    on_call.tell(pr.comment("arm-owner", "/router mute arm").event())
    assert "arm Muted" in on_call.open(state="muted")
    assert on_call.look(state="acknowledged") == []


def test_a_failure_stays_listed_while_a_push_is_pending(on_call):
    pr = on_call.pull()
    on_call.open()
    address = on_call.page.url
    pr.push()
    run = on_call.repo.run(pr, {"unittest": pending()})
    on_call.tell(pr.event("synchronize"))
    shown = on_call.open(state="not_run_again")
    assert on_call.page.url.endswith(address.rpartition("&")[2])
    for text in ("Unknown operator", "arm Not run again", "GitHub Pinged"):
        assert text in shown

    run.finish("unittest", passed())
    on_call.tell(run.event())
    assert on_call.look() == []


def test_an_incident_links_to_its_job_and_commit_and_outlasts_a_job_that_dies_early(on_call):
    run = on_call.trunk(GREEN, RED, RED)
    assert "arm Waiting" in on_call.open(q=f"#{on_call.issue.number}")
    assert on_call.link("unittest").startswith(run.jobs[0].html_url)
    assert on_call.link(run.commit.sha[:12]) == f"{on_call.repo.html_url}/commit/{run.commit.sha}"
    assert on_call.link(f"#{on_call.issue.number}") == on_call.issue.html_url

    on_call.trunk({"unittest": failed(EXIT, step="Install")})
    assert on_call.issue.state == "open"
    assert "test_add" in on_call.open(team="arm", state="waiting")
    assert on_call.link(f"#{on_call.issue.number}") == on_call.issue.html_url


def test_one_red_run_of_trunk_says_why_it_has_no_issue(on_call):
    run = on_call.trunk(GREEN, RED)
    assert "too_few_runs" in on_call.open(state="not_pinged")
    assert on_call.link("enough runs") == run.jobs[0].html_url
    assert on_call.link("unittest").startswith(run.jobs[0].html_url)
    assert on_call.link(run.commit.sha[:12]).endswith(f"/commit/{run.commit.sha}")


def test_an_incident_closed_by_hand_shows_its_issue_and_the_earlier_ping(on_call):
    on_call.trunk(GREEN, RED, RED)
    on_call.issue.close(by="arm-owner")
    on_call.trunk(RED)
    shown = on_call.open(state="informed")
    assert "closed_by_hand" in shown
    assert "GitHub Pinged 20" in shown
    assert on_call.link("someone closed its issue") == on_call.issue.html_url


def test_a_shared_fault_on_trunk_says_who_heard_in_each_team_s_place(on_call):
    on_call.rules(f"max_teams: 1\n{WITH_INFRA}")
    both = {"unittest": failure(), "xnnpack": failure("xnnpack")}
    on_call.trunk(dict.fromkeys(both, passed()), both, both)
    shown = on_call.open(team="arm")
    assert "dev-infra Waiting GitHub Pinged" in shown
    assert "arm Not pinged Earns no ping a shared fault that hits many teams shared_fault" in shown
    assert on_call.link("a shared fault") == on_call.issue.html_url


def test_a_fault_that_infra_heard_of_today_links_to_where_they_did(on_call):
    on_call.rules(WITH_INFRA)
    first, second = (on_call.pull({"unittest": failed(LOST_RUNNER)}) for _ in range(2))
    assert "dev-infra Informed" in on_call.open(q=f"#{first.number}")
    shown = on_call.open(q=f"#{second.number}")
    assert "Slack Not pinged: already told of this fault today told_today" in shown
    assert on_call.link("already told") == first.html_url


def test_an_archived_channel_shows_the_cause_and_its_fix(on_call):
    channel = on_call.world.slack.channel("old", "C0000000OLD", archived=True)
    on_call.rules(RULES.replace("C00000000A1", channel.id))
    pr = on_call.pull()
    advice = "Slack answered is_archived. Unarchive the channel, or name another in owners.yaml."
    assert "not delivered to Slack" in on_call.look()[0]
    assert advice in on_call.texts("#undelivered")[0]
    assert advice in on_call.open(state="waiting")

    channel.archived = False
    on_call.tell(pr.event("reopened"))
    assert "Slack Pinged" in on_call.open()
    on_call.look()
    assert on_call.texts("#undelivered, #dry-run") == []


def test_a_new_dry_server_says_so_and_how_to_connect_it(world, page):
    on_call = OnCall(world, world.serve(send=False), page, world.repo)
    on_call.server.post("/webhook/github", "{}", {"X-GitHub-Event": "ping"})
    page.goto(on_call.server.url)
    assert "--send" in on_call.texts("#dry-run")[0]
    for text in ("No event has arrived yet", "/webhook/github", "GITHUB_WEBHOOK_SECRET"):
        assert text in on_call.texts("#connect")[0]
    assert "Nothing is failing" not in on_call.texts("main")[0]

    on_call.pull()
    assert "GitHub Not pinged: a ping is due, but this is a dry run" in on_call.open()
    assert on_call.texts("#dry-run")
    eventually(lambda: on_call.look() and on_call.texts("#last-event"))
    assert on_call.texts("#last-event")[0] in ("Last event <1m ago", "Last event 1m ago")
    assert on_call.texts("#connect, #undelivered") == []


def test_a_pull_request_that_is_merged_while_the_rules_are_broken_is_gone(on_call):
    merged, still_open = on_call.pull(), on_call.pull({"other": failure("xnnpack")})
    on_call.rules("teems:")
    merged.close(merged=True)
    # This work is tried again and again, so it never settles.
    on_call.server.deliver(still_open.event("reopened"))
    eventually(lambda: on_call.server.logged("broken rules"))
    on_call.server.deliver(merged.event("closed"))
    eventually(lambda: len(on_call.look()) < 2)
    (row,) = on_call.look()
    assert f"#{still_open.number} " in row
    assert "teems" in on_call.texts("#failed-work")[0]
    on_call.rules(RULES)
    on_call.world.settle()


def test_what_goes_to_the_fallback_team_counts_as_unowned(on_call):
    on_call.rules(WITH_INFRA, **{"backends/new/test/test_ops.py": ""})
    on_call.pull({"new": failure("new"), "unittest": failure(operator="aten.mul.Tensor")})
    assert len(on_call.look()) == 2
    assert on_call.texts("#unowned") == ["1"]
    assert on_call.texts(".matrix thead th") == ["Operator", "arm", "Unowned"]
    assert "dev-infra Waiting" in on_call.open(team="(unowned)")


@pytest.mark.parametrize("size", [(1280, 720), (390, 664)], ids=["desktop", "phone"])
def test_a_search_shows_its_results_in_view_and_a_number_finds_only_itself(on_call, size):
    on_call.pull(number=1)
    on_call.pull({"other": failure("xnnpack")}, number=12, title="Follow up on #1 again")
    page = on_call.page
    page.set_viewport_size({"width": size[0], "height": size[1]})
    assert len(on_call.look()) == 2
    page.fill("#q", "#1")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    (row,) = on_call.texts("#failures tbody tr")
    assert f"{on_call.repo.full_name}#1 " in row
    for selector in ("#q", "#failures tbody tr"):
        box = page.locator(selector).bounding_box()
        assert 0 <= box["y"] <= size[1] - box["height"]


def test_a_codeowners_line_is_one_column(on_call):
    files = {"CODEOWNERS": "/backends/new @one @two @three\n", "backends/new/test/test_ops.py": ""}
    on_call.rules(RULES, **files)
    on_call.pull({"unittest": failure("new")})
    assert len(on_call.look(team="@two")) == 1
    assert on_call.texts(".matrix thead th") == ["Operator", "@one @two @three"]
    on_call.look()
    with on_call.page.expect_navigation():
        on_call.page.click("a.heat")
    assert len(on_call.texts("#failures tbody tr")) == 1


def test_a_green_team_can_be_chosen(on_call):
    on_call.rules(f"{RULES}  evergreen:\n    paths: [docs]\n    cc: [writer]\n")
    on_call.pull()
    on_call.look()
    on_call.page.select_option("#team", "evergreen")
    with on_call.page.expect_navigation():
        on_call.page.click("button")
    assert on_call.texts("#failures .empty") == ["No open failure matches these filters."]


def test_the_line_that_raised_links_to_the_file_at_that_commit(on_call):
    on_call.rules(RULES, **{"backends/arm/ops.py": ""})
    pr = on_call.pull({"unittest": failed(raised(TEST, "backends/arm/ops.py"))})
    assert "Raised at backends/arm/ops.py:9" in on_call.open()
    file = f"{on_call.repo.html_url}/blob/{pr.head}/backends/arm/ops.py#L9"
    assert on_call.link("ops.py:9", "#raised-at") == file


def test_standing_problems_are_listed_with_their_issues(on_call):
    def rows(**query):
        on_call.look(**query)
        return on_call.texts("#standing tbody tr")

    flake = {"flaky": failed(log((TEST, "AssertionError: outputs differ by 0.5")))}
    for _ in range(3):
        on_call.tell(on_call.pull(flake).run.rerun({"flaky": passed()}).event())
    (flaky,) = rows()
    assert all(text in flaky for text in ("test_add", "Flaky 3 times", "arm Waiting"))
    assert on_call.link(f"#{on_call.issue.number}", "#standing") == on_call.issue.html_url
    assert on_call.look() == []

    _, second = (on_call.pull({"docs": failure("xnnpack", "aten.cat.default")}) for _ in range(2))
    on_call.trunk(GREEN, *[{"unittest": failure(operator="aten.mul.Tensor")}] * 2)
    _, elsewhere, trunk = (i for i in on_call.repo.issues if i.title != "CI health")
    red, broken, _ = rows()
    assert all(text in red for text in ("test_mul", "Red on trunk", f"#{trunk.number}"))
    assert all(text in broken for text in ("Broken for everyone", f"#{elsewhere.number}"))
    assert len(rows(team="xnnpack")) == len(rows(q=f"#{trunk.number}")) == 1

    assert "elsewhere" in on_call.open(q=f"#{second.number}")
    assert on_call.link("also failing without this change") == elsewhere.html_url
