"""The fakes answer the real clients, and enforce what the real services do."""

import hmac
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from github import Auth, Github, GithubException, GithubIntegration, RateLimitExceededException
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from tests.fakes import (
    Clock,
    FakeGitHub,
    FakeSlack,
    delivery,
    expired,
    failed,
    live_mentions,
    passed,
    pending,
    skipped,
)

UNHURRIED = {"retry": None, "seconds_between_requests": 0, "seconds_between_writes": 0}


@pytest.fixture
def github():
    with FakeGitHub(Clock()) as fake:
        yield fake


@pytest.fixture
def repo(github):
    return github.repo("o/r", files={"a/b.py": "one\ntwo\n", "old.txt": "moved"})


@pytest.fixture
def api(repo):
    return client(repo.github).get_repo("o/r")


@pytest.fixture
def slack():
    with FakeSlack(Clock()) as fake:
        yield fake


@pytest.fixture
def web(slack):
    return WebClient(slack.token, slack.url, retry_handlers=[])


def client(github, token=None):
    auth = Auth.Token(token or github.token)
    return Github(auth=auth, base_url=github.url, per_page=100, **UNHURRIED)


def refusal(call, *args, **kwargs):
    with pytest.raises(GithubException) as caught:
        call(*args, **kwargs)
    return caught.value


def slack_error(call, **kwargs):
    with pytest.raises(SlackApiError) as caught:
        call(**kwargs)
    return caught.value.response["error"]


def section(text):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


@pytest.mark.parametrize(
    ("markdown", "handles"),
    [
        ("cc @a, @org/team and @A.", ["@a", "@org/team"]),
        ("`@a`\n```\n@b\n```\n<!-- @c -->\n\n[x](http://h/@d) http://h/@e f@g.com", []),
        ("<details><summary>@a</summary>\n\n<code>@b</code> &#64;c @\u200bd", ["@a", "@c"]),
        ("| h |\n|-|\n| `x \\| @a` |\n| `@b | x` |", ["@b"]),
        (" ".join(f"@u{n}" for n in range(60)), [f"@u{n}" for n in range(50)]),
    ],
)
def test_only_rendered_mentions_are_live(markdown, handles):
    assert live_mentions(markdown) == handles


def test_a_pull_request_has_a_diff_a_merge_base_and_a_merge(repo, api):
    base = repo.head
    pr = repo.open_pr(files={"a/b.py": "one\n2\n", "old.txt": None, "new.txt": "moved"})
    newer = repo.commit({"c": "x"})
    edited, moved = api.get_pull(pr.number).get_files()
    assert edited.patch == "@@ -1,2 +1,2 @@\n one\n-two\n+2"
    assert (moved.status, moved.previous_filename) == ("renamed", "old.txt")
    comparison = api.compare("main", pr.head)
    assert (comparison.status, comparison.merge_base_commit.sha) == ("diverged", base)
    assert [commit.sha for commit in comparison.commits] == [pr.head]
    pr.push(rebase=True)
    assert api.compare("main", pr.head).merge_base_commit.sha == newer
    assert api.get_pull(pr.number).changed_files == 2
    merge = pr.close(merged=True)
    assert [commit.sha for commit in api.get_commits(sha="main")] == [merge, newer, base]
    assert [pull.merged for pull in api.get_commit(merge).get_pulls()] == [True]


def test_big_files_need_the_blob_route_and_big_trees_are_truncated(repo, api):
    first = repo.head
    repo.commit({"big": "x" * 2**21, "a/b.py": None})
    assert api.get_contents("a/b.py", ref=first).decoded_content == b"one\ntwo\n"
    assert refusal(api.get_contents, "a/b.py").status == 404
    assert [entry.path for entry in api.get_contents("a", ref=first)] == ["a/b.py"]
    big = api.get_contents("big")
    assert (big.content, api.get_git_blob(big.sha).size) == ("", 2**21)
    repo.tree_limit = 2
    tree = api.get_git_tree(first, recursive=True)
    assert ([entry.path for entry in tree.tree], tree.truncated) == (["a", "a/b.py"], True)


def test_a_run_does_not_name_a_forks_pull_request(repo, api):
    own, forked = repo.open_pr(), repo.open_pr(fork="outsider", branch="main")
    runs = [api.get_workflow_run(repo.run(pr, {"t": passed()}).id) for pr in (own, forked)]
    assert [[pr.number for pr in run.pull_requests] for run in runs] == [[own.number], []]
    assert runs[1].head_repository.owner.login == "outsider"
    assert list(api.get_commit(forked.head).get_pulls()) == []
    assert [pr.number for pr in api.get_pulls(head="outsider:main")] == [forked.number]


def test_runs_are_filtered(github, repo, api):
    old = repo.run(repo.head, {"t": passed(), "s": skipped()})
    github.clock.advance(days=1)
    tag = repo.run(repo.open_pr(), {"t": pending()}, "trunk", branch="ciflow/trunk/1")

    def ids(**filters):
        return [run.id for run in api.get_workflow_runs(**filters)]

    assert ids(event="push") == [tag.id, old.id]
    assert ids(branch="main") == ids(status="success") == ids(created="*..2026-01-05") == [old.id]
    assert ids(created=">=2026-01-05T09:00:01Z") == ids(status="in_progress") == [tag.id]
    assert [run.id for run in api.get_workflow("trunk.yml").get_runs()] == [tag.id]


def test_a_partial_rerun_lists_the_other_jobs_again_or_at_times_omits_them(repo, api):
    run = repo.run(repo.head, {f"j{n}": passed() for n in range(150)} | {"t": failed("no")})
    assert api.get_workflow_run(run.id).rerun_failed_jobs()
    run.finish("t", passed())
    seen = api.get_workflow_run(run.id)
    assert (seen.run_attempt, seen.conclusion) == (2, "success")
    assert (len(list(seen.jobs())), len(list(seen.jobs("all")))) == (151, 302)
    run.rerun({"t": passed()}, copies=False)
    assert [job.name for job in seen.jobs()] == ["t"]


def test_logs_come_from_storage_briefly_and_without_the_token(github, repo, api):
    run = repo.run(repo.head, {"a": failed("the log"), "b": failed(None), "c": failed(expired)})
    present, missing, gone = api.get_workflow_run(run.id).jobs()
    url = present.logs_url()
    assert requests.get(url).text == "the log"
    assert requests.get(url, headers={"Authorization": "token x"}).status_code == 401
    assert "BlobNotFound" in requests.get(missing.logs_url()).text
    assert refusal(gone.logs_url).status == 410
    github.cut_download()
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        requests.get(url)
    github.clock.advance(61)
    assert requests.get(url).status_code == 403
    assert len(github.downloads) == 5


def test_an_artifact_is_a_zip(repo, api):
    run = repo.run(repo.head, {"t": passed()}, artifacts={"reports": {"r.xml": b"<x/>"}})
    [artifact] = api.get_workflow_run(run.id).get_artifacts()
    headers, _ = api.requester.requestJsonAndCheck("GET", artifact.archive_download_url)
    archive = zipfile.ZipFile(io.BytesIO(requests.get(headers["location"]).content))
    assert archive.read("r.xml") == b"<x/>"


def test_an_edit_notifies_those_that_it_adds(repo, api):
    pr = repo.open_pr()
    comment = api.get_pull(pr.number).create_issue_comment("@a")
    comment.edit("@a @b")
    comment.create_reaction("eyes")
    pr.comment("someone", "@a").delete()
    assert (pr.notified, pr.comments[0].edit_mentions) == (["@a", "@b", "@a"], ["@b"])
    assert [each.reactions["eyes"] for each in api.get_issues_comments()] == [1]
    assert refusal(comment.edit, "x" * 65_537).status == 422


def test_issues_have_limits_and_their_labels_need_push_access(repo, api):
    repo.open_pr()
    api.create_issue("kept", labels=["x"]).edit(state="closed", state_reason="not_planned")
    del repo.permissions["router-bot"]
    assert api.create_issue("dropped", labels=["x"]).labels == []
    [closed] = api.get_issues(state="all", labels=["x"])
    assert (closed.state_reason, closed.closed_by.login) == ("not_planned", "router-bot")
    assert [bool(issue.pull_request) for issue in api.get_issues()] == [False, True]
    assert refusal(api.create_issue, "x" * 257).status == 422
    repo.has_issues = False
    assert refusal(api.create_issue, "x").status == 410


def test_tokens_differ_in_what_they_may_do(github, repo, api):
    pr = repo.open_pr()
    github.team("o/team", ["member"])
    team = client(github).get_organization("o").get_team_by_slug("team")
    assert [member.login for member in team.get_members()] == ["member"]
    assert api.get_collaborator_permission("member") == "read"
    actions = client(github, github.add_token(kind="actions", permissions={"issues": "write"}))
    posted = actions.get_repo("o/r").get_issue(pr.number).create_comment("@o/team @a")
    assert (posted.user.login, pr.notified) == ("github-actions[bot]", ["@a"])
    assert refusal(lambda: actions.get_user().login).status == 403
    denied = refusal(actions.get_repo("o/r").get_contents, "old.txt")
    assert denied.headers["x-accepted-github-permissions"] == "contents=read"
    assert refusal(client(github, "wrong").get_repo, "o/r").status == 401


def test_an_app_signs_in_with_its_own_key_and_sees_only_its_repositories(github, repo):
    def app_auth(key):
        form = (serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return Auth.AppAuth(app.id, key.private_bytes(serialization.Encoding.PEM, *form).decode())

    key, other = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    app = github.add_app(key.public_key(), slug="my-app")
    installation = app.install(repo)
    github.repo("o/other")
    stranger = GithubIntegration(auth=app_auth(other), base_url=github.url, **UNHURRIED)
    assert refusal(stranger.get_app).status == 401
    integration = GithubIntegration(auth=app_auth(key), base_url=github.url, **UNHURRIED)
    assert integration.get_repo_installation("o", "r").id == installation.id
    assert [each.full_name for each in integration.get_installations()[0].get_repos()] == ["o/r"]
    installed = integration.get_github_for_installation(installation.id)
    assert installed.get_repo("o/r").create_issue("x").user.login == "my-app[bot]"
    assert refusal(installed.get_repo, "o/other").status == 404
    assert repo.open_pr().event()[1]["installation"] == {"id": installation.id}


def test_a_fault_can_come_before_or_after_the_write(github, repo, api):
    issue = repo.open_issue("x")
    post = api.get_issue(issue.number).create_comment
    stored = []
    github.after_request = lambda request: stored.append(len(issue.comments))
    github.fail("POST", "/comments$")
    github.fail("POST", "/comments$", after=True)
    github.fail("POST", "/comments$", drop=True, times=None)
    assert [refusal(post, "x").status for _ in range(2)] == [502, 502]
    with pytest.raises(requests.ConnectionError):
        post("x")
    github.heal()
    post("x")
    assert stored == [0, 1, 1, 2]


def test_rate_limits_pass_with_the_clock(github, api):
    github.rate_limit("POST", "/issues", retry_after=7)
    assert refusal(api.create_issue, "x").headers["retry-after"] == "7"
    github.creation_limits, github.budget = {60: 1}, 2
    api.create_issue("x")
    assert refusal(api.create_issue, "x").headers["retry-after"] == "60"
    spent = refusal(api.get_issue, 1)
    assert isinstance(spent, RateLimitExceededException)
    assert spent.headers["x-ratelimit-remaining"] == "0"
    github.clock.advance(hours=1)
    assert api.create_issue("x").number == 2


def test_parallel_writers_lose_nothing(github, repo):
    def write(title):
        return client(github).get_repo("o/r").create_issue(title).number

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(write, "abcdefghijklmnop")) == list(range(1, 17))


def test_a_crash_in_a_hook_is_not_hidden_as_a_server_error():
    with pytest.raises(ZeroDivisionError), FakeGitHub() as github:
        github.before_request = lambda request: 1 / 0
        requests.get(github.url)


def test_events_are_signed_payloads(repo):
    pr = repo.open_pr()
    before, after = pr.head, pr.push()
    run = repo.run(pr, {"t": failed("x")})
    _, pushed = pr.event("synchronize")
    assert (pushed["before"], pushed["after"]) == (before, after)
    assert run.job("t").event()[1]["workflow_job"]["head_sha"] == after
    assert "pull_request" in pr.comment("a", "hi").event()[1]["issue"]
    body, headers = delivery(run.event(), "secret")
    assert (headers["X-GitHub-Event"], json.loads(body)["action"]) == ("workflow_run", "completed")
    assert headers["X-Hub-Signature-256"][7:] == hmac.new(b"secret", body, "sha256").hexdigest()


def test_slack_keeps_threads_and_metadata(slack, web):
    channel = slack.channel("arm")
    metadata = {"event_type": "ping", "event_payload": {"key": "k"}}
    blocks = [section("<@U1> <!subteam^S1> @here")]
    ts = web.chat_postMessage(channel="#arm", text="<@U1>", blocks=blocks, metadata=metadata)["ts"]
    dotted = metadata | {"event_type": "a.b"}
    web.chat_postMessage(channel=channel.id, text="<@U1>", thread_ts=ts, metadata=dotted)
    web.chat_update(channel=channel.id, ts=ts, text="<@U2>")
    assert channel.notified == ["U1", "S1", "!here", "U1"]
    first, reply = channel.messages
    assert (first.blocks, first.edits, reply.metadata) == (None, 1, None)
    [shown] = web.conversations_history(channel=channel.id, include_all_metadata=True)["messages"]
    assert shown["metadata"] == metadata
    assert web.conversations_history(channel=channel.id, oldest=ts)["messages"] == []
    pages = web.conversations_replies(channel=channel.id, ts=ts, limit=1)
    assert [page["messages"][0]["ts"] for page in pages] == [ts, reply.ts]
    assert slack_error(web.chat_update, channel="#arm", ts=ts, text="x") == "channel_not_found"
    assert (
        slack_error(web.chat_update, channel=channel.id, ts=ts, text="x" * 4001) == "msg_too_long"
    )


@pytest.mark.parametrize(
    ("channel", "blocks", "code"),
    [
        ({"archived": True}, None, "is_archived"),
        ({"member": False}, None, "not_in_channel"),
        ({"member": False, "private": True}, None, "channel_not_found"),
        ({}, [section("x")] * 51, "invalid_blocks"),
        ({}, [section("x" * 3001)], "invalid_blocks"),
        ({}, [section("")], "invalid_blocks"),
        ({}, [section("x" * 3000)] * 5, "msg_blocks_too_long"),
    ],
)
def test_slack_refuses_a_post(slack, web, channel, blocks, code):
    slack.channel("c", **channel)
    assert slack_error(web.chat_postMessage, channel="#c", text="x", blocks=blocks) == code


def test_slack_paces_posts_and_can_fail_after_posting(slack, web):
    channel = slack.channel("c")
    post = {"channel": channel.id, "text": "x"}
    for _ in range(slack.burst):
        web.chat_postMessage(**post)
    with pytest.raises(SlackApiError) as caught:
        web.chat_postMessage(**post)
    assert (caught.value.response.status_code, caught.value.response.headers["Retry-After"]) == (
        429,
        "1",
    )
    slack.clock.advance(1)
    slack.fail_with("chat.postMessage", "internal_error", after=True)
    assert slack_error(web.chat_postMessage, **post) == "internal_error"
    assert len(channel.messages) == slack.burst + 1


def test_slack_lookups_need_their_scopes(slack, web):
    channel = slack.channel("c")
    slack.usergroup("S1")
    assert web.conversations_list()["channels"] == [
        web.conversations_info(channel=channel.id)["channel"]
    ]
    assert [group["id"] for group in web.usergroups_list()["usergroups"]] == ["S1"]
    assert slack_error(web.users_info, user="U9") == "user_not_found"
    slack.scopes = ["chat:write"]
    assert web.auth_test().headers["x-oauth-scopes"] == "chat:write"
    assert slack_error(web.conversations_history, channel=channel.id) == "missing_scope"
    web.chat_postEphemeral(channel=channel.id, user="U1", text="psst")
    assert (channel.ephemerals, channel.messages) == ([("U1", "psst")], [])
