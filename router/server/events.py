"""Reads GitHub's deliveries: is it signed, and which work does it ask for?"""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated
from urllib.parse import parse_qs

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from router.model.errors import RouterError
from router.model.github import Authored, Branch, CheckRun, Job, Record, Run, Status, seconds
from router.model.marker import read_marker
from router.plan.commands import command_lines
from router.reconcile.targets import target_of_comment
from router.server.settings import REPOSITORY_NAME
from router.server.work import CheckLookup, Lookup, Reconcile, Trigger, commit_key

RepositoryName = Annotated[str, Meta(pattern=REPOSITORY_NAME)]
Number = Annotated[int, Meta(gt=0, lt=2**31)]

# The actions that can change what should be said.
ACTIONS = {
    "workflow_run": ("completed",),
    "workflow_job": ("completed",),
    "check_run": ("completed",),
    # A status event has no action.
    "status": ("",),
    "pull_request": (
        "opened",
        "reopened",
        "synchronize",
        "ready_for_review",
        "converted_to_draft",
        "closed",
    ),
    "issue_comment": ("created", "edited"),
}


class _NamedRepository(Record, frozen=True):
    full_name: RepositoryName


class _PullOrIssue(Authored, frozen=True, kw_only=True):
    number: Number
    pull_request: Record | None = None
    head: Branch | None = None
    merged_at: datetime | None = None


class _Change(Record, frozen=True):
    before: str | None = msgspec.field(default=None, name="from")


class _Changes(Record, frozen=True):
    body: _Change = _Change()


class _NamedBranch(Record, frozen=True):
    name: str


class _StatusEvent(Status, frozen=True, kw_only=True):
    sha: str
    # GitHub lists up to ten of the branches that hold the commit.
    branches: tuple[_NamedBranch, ...] = ()


class _JobEvent(Job, frozen=True, kw_only=True):
    workflow_name: str | None = None


class _Payload(Record, frozen=True):
    action: str = ""
    repository: _NamedRepository | None = None
    workflow_run: Run | None = None
    workflow_job: _JobEvent | None = None
    check_run: CheckRun | None = None
    pull_request: _PullOrIssue | None = None
    issue: _PullOrIssue | None = None
    comment: Authored | None = None
    changes: _Changes | None = None


def is_signed(secret: str, body: bytes, signature: str) -> bool:
    expected = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    return hmac.compare_digest(expected.encode(), signature.encode())


def payload_of(body: bytes) -> bytes:
    """The JSON in a body. Repository hooks and Slack send it as the form field `payload`."""
    if body.lstrip()[:1] == b"{":
        return body
    fields = parse_qs(body.decode(), max_num_fields=20)
    if "payload" not in fields:
        raise ValueError("it is neither JSON nor a form with a `payload` field")
    return fields["payload"][0].encode()


def read_event(event: str, delivery: str, body: bytes) -> Trigger | None:
    """The trigger for one of GitHub's events, or None if the event needs no work.

    Raises ValueError for a body that GitHub would not send.
    """
    if event not in ACTIONS and event != "ping":
        return None
    payload = msgspec.json.decode(payload_of(body), type=_Payload)
    if event == "ping":
        # A new repository hook says hello, which tells the sweep of the repository.
        return Trigger(delivery, payload.repository.full_name) if payload.repository else None
    if payload.action not in ACTIONS[event]:
        return None
    if payload.repository is None:
        raise ValueError("it names no `repository`")
    repo = payload.repository.full_name
    if event == "workflow_run" and payload.workflow_run:
        return run_trigger(repo, payload.workflow_run, delivery)
    if event == "workflow_job" and payload.workflow_job:
        return _job_trigger(repo, payload.workflow_job, delivery)
    if event == "check_run" and (check := payload.check_run):
        branch = check.check_suite.head_branch if check.check_suite else None
        # Each job of Actions sends this event too.
        return None if check.is_of_actions else check_trigger(repo, check, [branch], delivery)
    if event == "status":
        status = msgspec.json.decode(payload_of(body), type=_StatusEvent)
        check = status.as_check_run(status.sha)
        branches = [each.name for each in status.branches]
        return None if check.pending else check_trigger(repo, check, branches, delivery)
    if event == "pull_request" and payload.pull_request:
        return _pull_trigger(repo, payload.action, payload.pull_request, delivery)
    if event == "issue_comment" and payload.issue and payload.comment:
        return _comment_trigger(repo, payload.issue, payload.comment, payload.changes, delivery)
    raise ValueError(f"it lacks the fields of a `{event}` event")


def run_trigger(repo: str, run: Run, delivery: str | None = None) -> Trigger:
    identity = f"{repo.lower()} run {run.id} {run.run_attempt} {run.status} {run.conclusion}"
    return Trigger(identity, repo, Lookup(repo, run.id, run), delivery)


def check_trigger(
    repo: str, check: CheckRun, branches: Sequence[str | None] = (), delivery: str | None = None
) -> Trigger:
    identity = f"{repo.lower()} check {check.id} {check.conclusion} {seconds(check.completed_at)}"
    # The check's output is not stored: it can be long and hold secrets, and the reconcile reads it
    # from GitHub anyway.
    bare = CheckRun(check.id, check.name, check.head_sha, conclusion=check.conclusion)
    return Trigger(identity, repo, CheckLookup(repo, bare, tuple(filter(None, branches))), delivery)


def merge_trigger(repo: str, number: int, delivery: str | None = None) -> Trigger:
    """The trigger for a merge. The event and the sweep give it one identity, so it counts once."""
    return Trigger(f"{repo.lower()} merged {number}", repo, Reconcile(repo, number), delivery)


def _pull_trigger(repo: str, action: str, pull: _PullOrIssue, delivery: str) -> Trigger:
    commit = commit_key(repo, pull.head.sha, pull.head.ref) if pull.head else ""
    if action == "closed" and pull.merged_at:
        return replace(merge_trigger(repo, pull.number, delivery), commit=commit)
    return Trigger(delivery, repo, Reconcile(repo, pull.number), delivery, commit=commit)


def _job_trigger(repo: str, job: _JobEvent, delivery: str) -> Trigger | None:
    """The trigger for a job that has ended, or None if it was skipped.

    Hundreds of jobs pass for each push, so a pass starts work only if the job has failed before.
    """
    identity = f"{repo.lower()} job {job.id} {job.run_attempt} {job.status} {job.conclusion}"
    # The flag names the workflow, since many have a job called "build". Where `run-name:` makes
    # that name vary, the job's pass is noticed only when its run ends.
    failed_flag = f"{repo.lower()} failed {job.head_branch} {job.workflow_name} {job.name}"
    work = Lookup(repo, job.run_id, commit=commit_key(repo, job.head_sha, job.head_branch))
    # GitHub calls a job that ran out of time cancelled, and only a reconcile can tell which it was.
    # A cancelled job sets no flag: a new push cancels hundreds, and each would start work when it
    # next passed.
    if job.failed or job.conclusion == "cancelled":
        return Trigger(
            identity, repo, work, delivery, sets_flag=failed_flag if job.failed else None
        )
    if job.passed:
        # From the third attempt on, a pass needs no flag. The second proves no earlier failure,
        # since it is the first real attempt of a fork's run that needed approval.
        needs_flag = failed_flag if job.run_attempt <= 2 else None
        return Trigger(identity, repo, work, delivery, needs_flag=needs_flag)
    return None


def _comment_trigger(
    repo: str, thread: _PullOrIssue, comment: Authored, edit: _Changes | None, delivery: str
) -> Trigger | None:
    pr = thread.number if thread.pull_request is not None else None
    if pr is None and (branch := _handed_over_for(comment)):
        # `notify --commit` has reconciled the branch already. The server does so too, since only it
        # can come back when the result has waited long enough for an issue.
        return Trigger(delivery, repo, Reconcile(repo, branch=branch), delivery)
    target = target_of_comment(repo, comment, thread, pr)
    if not target:
        return None
    # An edit that removes a command takes it back.
    former = replace(comment, body=edit.body.before) if edit else comment
    commenter = "" if command_lines(comment) or command_lines(former) else comment.author
    return Trigger(
        delivery, repo, Reconcile.of(target), delivery, commenter=commenter, thread=thread.number
    )


def _handed_over_for(comment: Authored) -> str | None:
    """The branch of the result that `notify --commit` recorded in this comment, if it did.

    A stranger can copy such a comment, which only starts a reconcile that ignores it.
    """
    with suppress(RouterError):
        ledger = read_marker(comment.body, "A comment")
        return ledger.handover.branch if ledger and ledger.handover else None
    return None
