"""`notify`, `replay`, `digest` and `check --online`, as processes."""

import json

import pytest

from router.model.targets import BranchTarget
from router.reconcile import reconcile
from tests.fakes import failed, passed, pending
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    LOST_RUNNER,
    NAME,
    QNN_TEST,
    RULES,
    XNN_LOG,
    XNN_TEST,
    log,
    said,
    summary,
)

RED = {"unittest": failed(ARM_LOG)}


@pytest.fixture
def write(tmp_path):
    def make(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return make


def test_a_dry_run_shows_every_message_and_every_reason(world):
    pr = world.pull({**RED, "other (unstable)": failed(XNN_LOG)})
    done = world.cli("notify", "--pr", pr.number)
    for text in ("would ping @arm-one @arm-two", "no ping: the job is marked unstable", "Dry run"):
        assert text in done.stdout
    assert "Summary comment" in done.stdout
    assert "Slack message to C00000ARM" in done.stdout
    notices = json.loads(world.cli("notify", "--pr", pr.number, "--format", "json").stdout)[
        "notices"
    ]
    assert [(n["owner"], n["github"]["ping"], n["github"]["reason"]) for n in notices] == [
        ("arm", True, "new_cause"),
        ("xnnpack", False, "unstable"),
    ]
    assert (done.returncode, world.writes()) == (0, [])


def test_local_files_ping_once_and_resolve_only_their_own_job(world, write):
    pr = world.pull()
    send = ("notify", "--pr", pr.number, "--send", "--job")
    for _ in range(2):
        assert world.cli(*send, "linux", write("a.log", ARM_LOG)).returncode == 0
    assert (pr.notified, len(world.arm.messages)) == (ARM, 1)
    pr.push()
    green = write("b.log", "=== 3 passed in 0.1s ===\n")
    world.cli(*send, "mac", green)
    assert "Resolved" not in summary(pr)
    world.cli(*send, "linux", green)
    assert "Resolved" in summary(pr)


def test_local_files_take_a_baseline_and_survive_a_missing_file(world, write):
    pr = world.pull()
    files = (write("a.log", ARM_LOG), write("x.log", XNN_LOG), "absent.log")
    done = world.cli("notify", "--pr", pr.number, "--send", "--baseline", files[0], *files)
    assert (done.returncode, pr.notified) == (1, ["@xnn-one"])
    assert "absent.log" in done.stderr


@pytest.mark.parametrize(
    ("options", "branch"),
    [
        ({"fork": "someone"}, None),
        ({"fork": "someone", "branch": "main"}, None),
        ({"branch": "gh/someone/41/head", "base": "gh/someone/41/base"}, None),
        ({"fork": "someone"}, "ciflow/trunk/77"),
    ],
)
def test_a_run_finds_its_pull_request(world, options, branch):
    world.pull(fork="other", branch=options.get("branch"))
    pr = world.pull(number=77, **options)
    run = world.repo.run(pr, RED, branch=branch)
    assert world.cli("notify", "--run", run.id, "--send").returncode == 0
    assert pr.notified == ARM


def test_a_superseded_commit_s_run_pings_nobody(world):
    pr = world.pull(RED)
    old = pr.run
    world.push(pr, {"unittest": pending()})
    assert world.cli("notify", "--run", old.id, "--send").returncode == 0
    assert world.writes() == []


def test_a_green_run_costs_five_requests_however_much_else_is_running(world):
    pr = world.pull({"unittest": passed()})
    for number in range(10):
        world.repo.run(pr, {"slow": pending()}, workflow=f"other {number}")
    assert world.cli("notify", "--run", pr.run.id, "--send").returncode == 0
    assert len(world.github.requests) == 5


def test_rules_for_another_repository_refuse_to_send(world, write):
    pr = world.pull(RED)
    owners = write("owners.yaml", f"repository: other/place\n{RULES}")
    assert world.cli("notify", "--pr", pr.number, "--owners", owners).returncode == 0
    done = world.cli("notify", "--pr", pr.number, "--owners", owners, "--send")
    assert (done.returncode, world.writes()) == (2, [])
    assert "other/place" in done.stderr


@pytest.mark.parametrize(
    ("lacking", "advice"),
    [
        ({"actions": None}, "`actions: read`"),
        ({"contents": None}, "`contents: read`"),
        ({"pull_requests": "read", "issues": "read"}, "`pull-requests: write`"),
    ],
)
def test_a_missing_permission_is_named(world, lacking, advice):
    granted = {"actions": "read", "contents": "read", "pull_requests": "write", "issues": "write"}
    permissions = {name: level for name, level in {**granted, **lacking}.items() if level}
    token = world.github.add_token(kind="actions", permissions=permissions)
    done = world.cli("notify", "--pr", world.pull(RED).number, "--send", GITHUB_TOKEN=token)
    assert done.returncode == 2
    assert advice in done.stderr
    assert world.arm.messages == []


@pytest.mark.parametrize(
    ("environment", "status", "advice"),
    [
        ({"GITHUB_TOKEN": ""}, 2, "Set GITHUB_TOKEN"),
        ({"GITHUB_TOKEN": "wrong-secret-value"}, 2, "`actions: read`"),
        ({"GITHUB_TOKEN": "wrong-secret\nvalue"}, 2, "line break"),
        ({"GITHUB_APP_ID": "1", "GITHUB_APP_PRIVATE_KEY": "wrong-secret-value"}, 2, ".pem"),
        ({"SLACK_BOT_TOKEN": "wrong-secret-value"}, 1, "`chat:write`"),
        ({"SLACK_BOT_TOKEN": ""}, 0, "Slack channel, but there are no credentials"),
    ],
)
def test_bad_credentials_are_explained_and_never_shown(world, environment, status, advice):
    done = world.cli("notify", "--pr", world.pull(RED).number, "--send", **environment)
    assert done.returncode == status
    assert advice in done.stderr
    assert "wrong-secret" not in done.stdout + done.stderr


def test_the_process_s_own_secret_in_a_log_reaches_no_output(world):
    secret = "plainwordsonly"
    pr = world.pull({"unittest": failed(log((ARM_TEST, f"ValueError: saw {secret}")))})
    done = world.cli("notify", "--pr", pr.number, "--send", GITHUB_WEBHOOK_SECRET=secret)
    assert "saw ***" in summary(pr)
    assert secret not in done.stdout + summary(pr) + said(world.arm.messages[0])


@pytest.mark.parametrize(
    ("files", "advice"),
    [({"owners.yaml": None}, "owner-router init"), ({"owners.yaml": "teems: {}"}, "owners.yaml:1")],
)
def test_missing_or_broken_rules_are_explained(world, files, advice):
    world.repo.commit(files)
    done = world.cli("notify", "--pr", world.pull(RED).number)
    assert done.returncode == 2
    assert advice in done.stderr


def test_an_app_posts_under_its_own_name(world):
    app, credentials = world.github.new_app(slug="pinger")
    app.install(world.repo)
    pr = world.pull(RED)
    for _ in range(2):
        assert world.cli("notify", "--pr", pr.number, "--send", **credentials).returncode == 0
    assert ([comment.author for comment in pr.comments], pr.notified) == (["pinger[bot]"], ARM)


def test_replay_counts_the_pings_of_every_push_and_lists_the_unowned(world):
    world.pull({"unittest": failed(XNN_LOG)})
    merged = world.pull(RED)
    world.push(merged, RED)
    world.push(merged, {"unittest": failed(log((ARM_TEST, "KeyError: 'b'")))})
    world.push(merged, {"unittest": passed()})
    merged.close(merged=True)
    stray = world.pull({"unittest": failed(log(("tools/test_x.py::test_x", "KeyError: 'c'")))})
    world.pull(RED, base=RED)

    found = json.loads(world.cli("replay", "--last", 3, "--format", "json").stdout)
    assert {row["owner"]: row["pings"] for row in found["owners"]} == {"arm": 3, "dev-infra": 1}
    assert found["owners"][0]["issue_pings"] == 1
    assert [(u["pull_request"], u["path"]) for u in found["unowned"]] == [
        (stray.number, "tools/test_x.py")
    ]
    assert found["not_pinged"] == {"broken_trunk": 1}
    assert "4 pull requests, 4 with failures: 5 pings." in world.cli("replay").stdout
    assert world.writes() == []


def test_a_digest_lists_the_flakes_of_the_health_issue_though_none_was_run_again(world):
    world.catch_up_with_real_time()
    world.play(*({"unit": job} for job in (passed(), failed(XNN_LOG), passed())))
    (digest,) = json.loads(world.cli("digest", "--format", "json").stdout)["digests"]
    assert [(item["name"], item["count"]) for item in digest["topics"]["flaky"]] == [(XNN_TEST, 1)]


def test_a_digest_lists_what_never_earned_a_ping_and_is_sent_once_a_day(world):
    world.catch_up_with_real_time()
    for _ in range(2):
        world.pull({"flaky": failed(XNN_LOG)}).run.rerun({"flaky": passed()})
    suite = passed(log((f"{ARM_TEST}_suite", "KeyError: 'hidden'")))
    for _ in range(2):
        qnn = failed(log((QNN_TEST, "KeyError: 'q'")))
        world.trunk({**RED, "suite": suite, "qnn (unstable)": qnn})
    world.notify()

    found = json.loads(world.cli("digest", "--format", "json").stdout)["digests"]
    counts = {
        (digest["owner"], topic, item["name"]): item["count"]
        for digest in found
        for topic, items in digest["topics"].items()
        for item in items
    }
    (issue,) = world.issues
    assert counts == {
        ("arm", "incidents", f"#{issue.number} {issue.title}"): 1,
        ("arm", "red", ARM_TEST): 2,
        ("arm", "green_jobs", f"{ARM_TEST}_suite"): 1,
        ("qualcomm", "unstable", "pull / qnn (unstable)"): 2,
        ("xnnpack", "flaky", XNN_TEST): 2,
    }
    for _ in range(2):
        assert f"{XNN_TEST} (2 times)" in world.cli("digest", "--send").stdout
    assert (len(world.xnn.messages), world.xnn.notified) == (1, [])


def test_a_digest_names_each_watched_branch_and_counts_a_list_of_flakes_as_one_issue(world):
    world.catch_up_with_real_time()
    sha = world.trunk(RED).commit.sha
    world.repo.branches["release/1.0"] = world.repo.tags["v1.0"] = world.repo.commits[sha]
    for ref in ("release/1.0", "release/1.0", "v1.0"):
        world.repo.run(sha, RED, branch=ref)
        reconcile(world.runtime(), BranchTarget(NAME, ref))
    flakes = failed(log(*((f"{XNN_TEST}_{end}", "AssertionError: off") for end in "ab")))
    for _ in range(3):
        world.trunk({"xnn": flakes}, workflow="other").rerun({"xnn": passed()})
    world.notify()

    arm, xnn = json.loads(world.cli("digest", "--format", "json").stdout)["digests"]
    assert [item["branch"] for item in arm["topics"]["incidents"]] == ["release/1.0"]
    red = {item["branch"]: item["count"] for item in arm["topics"]["red"]}
    assert red == {"main": 1, "release/1.0": 2, "v[0-9]*": 1}
    assert {topic: len(items) for topic, items in xnn["topics"].items()} == {
        "flaky": 2,
        "standing": 1,
    }
    assert f"v[0-9]*: {ARM_TEST}" in world.cli("digest", "--send").stdout
    assert "`v[0-9]*`" in said(world.arm.messages[-1])


def test_a_digest_follows_a_team_to_its_new_name(world):
    world.catch_up_with_real_time()
    flake = failed(log((f"{ARM_TEST}_other", "AssertionError: off")))
    green = passed("=== 3 passed in 0.1s ===\n")
    world.play(*({**RED, "b": job} for job in (green, flake, green)))
    world.repo.commit({"owners.yaml": RULES.replace("  arm:", "  ethos:")})
    done = world.cli("digest", "--format", "json")
    assert (done.returncode, done.stderr) == (0, "")
    (digest,) = json.loads(done.stdout)["digests"]
    assert (digest["owner"], list(digest["topics"])) == ("ethos", ["flaky", "incidents", "red"])


def test_check_online_names_each_handle_and_channel_that_would_fail(world, write):
    for login in ("arm-one", "xnn-one", "qnn-one", "infra-one"):
        world.github.user(login)
    world.slack.scopes = [*world.slack.scopes, "channels:read", "groups:read"]
    rules = RULES.replace("C00000ARM", '"#arm"')
    check = (
        "--online",
        "--owners",
        write("owners.yaml", rules.replace("arm-two", "arm-two, acme/gone")),
    )
    world.xnn.member, world.infra.archived = False, True
    done = world.cli("check", *check)
    errors = [line for line in done.stderr.splitlines() if line.startswith("error")]
    expected = ("@arm-two of team arm", "@acme/gone", "the bot is not in it", "archived")
    assert [text in line for text, line in zip(expected, errors, strict=True)] == [True] * 4
    assert done.returncode == 1

    world.github.user("arm-two")
    world.github.team("acme/gone", ["someone"])
    world.xnn.member, world.infra.archived = True, False
    assert world.cli("check", *check).returncode == 0
    token = world.github.add_token(kind="actions", permissions={"contents": "read"})
    assert "`actions: read`" in world.cli("check", *check, GITHUB_TOKEN=token).stderr
    assert world.writes() == []


def test_one_job_s_files_do_not_wipe_another_s_from_the_summary(world, write):
    pr = world.pull()
    for job, text in (("linux", ARM_LOG), ("docs", "=== 3 passed in 0.1s ===\n"), ("mac", XNN_LOG)):
        world.cli("notify", "--pr", pr.number, "--send", "--job", job, write("job.log", text))
        assert "Operator `aten.abs.default`" in summary(pr)
    assert "2 failing jobs" in summary(pr)
    assert pr.notified == [*ARM, "@xnn-one"]


def test_replay_counts_a_stack_s_shared_cause_once(world):
    lower = world.pull(RED, branch="gh/a/1/head")
    body = f"Stack from [ghstack](x):\n* __->__ #2\n* #{lower.number}\n"
    world.pull(RED, branch="gh/a/2/head", body=body)
    assert "2 with failures: 1 ping." in world.cli("replay").stdout


def test_replay_counts_what_notify_sent_for_retried_flakes_an_outage_and_a_standing_problem(world):
    world.catch_up_with_real_time()
    world.slack.burst = None
    world.trunk({"unittest": passed()})
    for number in (0, 1, 2, 3, 4, 4, 4):
        pr = world.stranger(
            {"unittest": failed(log((f"{ARM_TEST}[{number}]", "AssertionError: off")))}
        )
        pr.run.rerun({"unittest": passed()})
        world.follow(pr)
    for _ in range(4):
        world.stranger({"unittest": failed(LOST_RUNNER)})
    sent = {"arm": len(world.arm.messages), "dev-infra": len(world.infra.messages)}
    found = json.loads(world.cli("replay", "--format", "json").stdout)
    assert (
        {row["owner"]: row["pings"] for row in found["owners"]}
        == sent
        == {"arm": 6, "dev-infra": 1}
    )
    topics = json.loads(world.cli("digest", "--format", "json").stdout)["digests"][0]["topics"]
    assert [item["url"] for item in topics["standing"]] == [
        issue.html_url for issue in world.issues
    ]
