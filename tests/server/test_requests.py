"""What each route takes, and what it refuses."""

import hmac
import json
import socket
from urllib.parse import urlencode, urlsplit

import pytest

from tests.fakes import delivery, passed, pending, skipped
from tests.server.harness import (
    ARM_ON_GITHUB,
    SLACK_SECRET,
    STATUS_TOKEN,
    WEBHOOK_SECRET,
    eventually,
    failure,
)

LIMIT = 25 * 1024 * 1024


def signed(event, body, content_type="application/json"):
    signature = hmac.digest(WEBHOOK_SECRET.encode(), body, "sha256").hex()
    return body, {
        "Content-Type": content_type,
        "X-GitHub-Event": event,
        "X-Hub-Signature-256": f"sha256={signature}",
    }


def test_it_listens_on_loopback_and_is_healthy(shared):
    assert urlsplit(shared.server.url).hostname == "127.0.0.1"
    assert shared.server.get("/healthz", token=None).status_code == 200


@pytest.mark.parametrize("signature", [None, "", "sha256=", "sha256=" + "0" * 64, "sha256=é"])
def test_a_wrong_signature_is_refused_and_uses_up_nothing(shared, signature):
    _, run = shared.red_pr()
    body, headers = delivery(run.event(), WEBHOOK_SECRET)
    forged = headers | {"X-Hub-Signature-256": signature}
    assert shared.server.post("/webhook/github", body, forged).status_code == 401
    assert shared.server.post("/webhook/github", body, headers).status_code == 202


def test_the_signature_is_checked_before_the_body_is_parsed(shared):
    response = shared.server.post("/webhook/github", b"{", {"X-GitHub-Event": "workflow_run"})
    assert response.status_code == 401


def test_form_encoding_is_taken(shared):
    pr, run = shared.red_pr()
    body = urlencode({"payload": json.dumps(run.event()[1])}).encode()
    request = signed("workflow_run", body, "application/x-www-form-urlencoded")
    assert shared.server.post("/webhook/github", *request).status_code == 202
    assert eventually(lambda: pr.notified) == [ARM_ON_GITHUB]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff\xfe",
        b'{"x": ' + b"[" * 100_000,
        b'{"action": "closed"}',
        b'{"action": "closed", "repository": {"full_name": "o/r"}}',
        b'{"action": "closed", "repository": {"full_name": "o/.."}, "pull_request": {"number": 1}}',
        b'{"action": "closed", "repository": {"full_name": "o/r"}, "pull_request": {"number": 0}}',
    ],
    ids=range(9),
)
def test_a_signed_body_that_is_no_event_gets_400_with_the_cause(shared, body):
    response = shared.server.post("/webhook/github", *signed("pull_request", body))
    assert response.status_code == 400
    assert response.text.startswith("The payload cannot be read (")


def test_a_body_of_exactly_25_mb_is_taken(shared):
    _, run = shared.red_pr()
    body = json.dumps(run.event()[1]).encode().ljust(LIMIT)
    assert shared.server.post("/webhook/github", *signed("workflow_run", body)).status_code == 202


@pytest.mark.parametrize(
    "beginning",
    [
        b"Content-Length: %d\r\n\r\n" % (LIMIT + 1),
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % (2 * LIMIT) + b" " * (LIMIT + 1),
    ],
    ids=["announced", "chunked"],
)
def test_a_larger_body_is_refused_before_its_end(shared, beginning):
    address = urlsplit(shared.server.url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(b"POST /webhook/github HTTP/1.1\r\nHost: test\r\n" + beginning)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_events_that_change_nothing_get_a_polite_answer_and_no_work(shared):
    pr = shared.repo.open_pr()
    run = shared.repo.run(pr, {"a": pending(), "b": passed(), "c": skipped()})
    chat = shared.repo.open_issue("A question").comment("someone", "Any news?")
    events = [
        ("ping", {"zen": "Hello."}),
        ("installation", {"action": "created"}),
        ("event_of_the_future", {}),
        run.event(),
        *(job.event() for job in run.jobs),
        pr.event("assigned"),
        chat.event(),
    ]
    answers = [shared.server.deliver(event) for event in events]
    assert {(answer.status_code, answer.text) for answer in answers} == {(200, "ignored\n")}


def test_a_job_that_passes_after_failing_is_news(shared):
    pr = shared.repo.open_pr()
    shared.server.deliver(shared.repo.run(pr, {"unittest": failure()}).job("unittest").event())
    eventually(lambda: pr.comments)
    pr.push({"fix.py": ""})
    run = shared.repo.run(pr, {"unittest": passed(), "slow": pending()})
    assert shared.server.deliver(run.job("unittest").event()).status_code == 202
    eventually(lambda: pr.comments[0].edits)


def test_an_attempt_and_status_that_was_taken_starts_nothing(shared):
    _, run = shared.red_pr()
    assert [shared.server.deliver(run.event()).text for _ in range(2)] == ["queued\n", "repeated\n"]
    run.rerun({"unittest": failure()})
    assert shared.server.deliver(run.event()).text == "queued\n"


def test_the_bots_own_comment_starts_nothing(shared):
    pr, run = shared.red_pr()
    shared.server.deliver(run.event())
    assert shared.server.deliver(eventually(lambda: pr.comments)[0].event()).text == "ignored\n"


@pytest.mark.parametrize("path", ["/", "/metrics"])
def test_private_pages_need_the_token(shared, path):
    server = shared.server
    assert server.get(path).status_code == 200
    assert server.get(path, token=None, auth=("anyone", STATUS_TOKEN)).status_code == 200
    refused = [
        server.get(path, token=None),
        server.get(path, token=STATUS_TOKEN[:-1]),
        server.get(path, token="é"),
        server.get(path, token=None, auth=(STATUS_TOKEN, "")),
        server.get(path, headers={"Authorization": "Basic ?a"}),
        server.get(f"{path}?token={STATUS_TOKEN}", token=None),
    ]
    assert {response.status_code for response in refused} == {401}
    assert refused[0].headers["WWW-Authenticate"].startswith("Basic")


def test_a_delivery_shows_in_the_log_the_metrics_and_the_status_page(shared):
    pr, run = shared.red_pr(title="A title that no log needs")
    shared.server.deliver(pr.event(), guid="traced-delivery")
    shared.server.deliver(run.event())
    (entry,) = eventually(lambda: shared.server.logged("reconciled", delivery="traced-delivery"))
    assert (entry["work"], entry["github"]) == (f"example/project#{pr.number}", ["arm"])
    shared.settle()
    metrics = shared.server.get("/metrics").text
    assert 'owner_router_deliveries_total{result="queued",source="github"}' in metrics
    assert 'owner_router_work_total{kind="reconcile",result="done"}' in metrics
    assert "aten.add.Tensor" in shared.server.get("/").text

    output = shared.server.output
    assert all("time" in json.loads(line) for line in output.splitlines())
    assert pr.title not in output
    stored = b"".join(file.read_bytes() for file in shared.folder.glob("router.db*"))
    assert b"avatar_url" not in stored
    secrets = WEBHOOK_SECRET, SLACK_SECRET, STATUS_TOKEN, shared.github.token, shared.slack.token
    assert not [secret for secret in secrets if secret in output or secret.encode() in stored]
