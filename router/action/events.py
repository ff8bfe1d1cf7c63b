"""The work that one event asks for."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from router.action.posted import PostedOnBranch, PostedOnPull, open_issues, posted_in
from router.action.work import BRANCH_GROUP, Work, group_of
from router.model.errors import RouterError
from router.model.github import CheckRun, Comment, Issue, Label, Pull, Record, Repo, Run
from router.model.targets import DEFAULT_BRANCH, BranchTarget, Target
from router.plan.commands import command_lines
from router.reconcile.services import Services
from router.reconcile.targets import pulls_of_run, targets_of_check, targets_of_event
from router.sources import posts
from router.sources.runs import (
    Attempt,
    JobReader,
    ListedRun,
    counts_as_job,
    is_ci,
    last_attempts,
    may_hold_failures,
)


class _Payload(Record, frozen=True):
    workflow_run: Run | None = None
    comment: Comment | None = None
    issue: Issue | None = None
    repository: Repo | None = None
    check_run: CheckRun | None = None
    # The commit that was pushed.
    after: str = ""
    # A status's commit and name, and the branches that hold the commit.
    sha: str = ""
    context: str = ""
    branches: tuple[Label, ...] = ()


class Event:
    """What started the workflow."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.name, path = (environment.get(f"GITHUB_EVENT_{key}", "") for key in ("NAME", "PATH"))
        try:
            self.payload: dict[str, Any] = json.loads(Path(path).read_bytes()) if path else {}
            self.parts = msgspec.convert(self.payload, _Payload)
        except (OSError, ValueError) as error:
            raise RouterError(f"{path}: the event cannot be read ({error}).") from None

    @property
    def check(self) -> CheckRun | None:
        """The outside check or commit status that the event is about."""
        status = CheckRun(id=0, name=self.parts.context, head_sha=self.parts.sha)
        return {"check_run": self.parts.check_run, "status": status}.get(self.name)

    @property
    def is_chatter(self) -> bool:
        """Whether it is a comment without a command. A catch-up finds those that answer a ping."""
        return self.parts.comment is not None and not command_lines(self.parts.comment)


def work_of_event(services: Services, event: Event, *, only_news: bool) -> Iterator[Work]:
    """Work for the event's targets. `only_news` leaves out those to which a run adds nothing."""
    repository, run = services.repository, event.parts.workflow_run
    if event.name == "push":
        yield from _red_merges(services, event.parts.after)
    work = Work(after_green=run.passed, run_ids=(run.id,), is_screened=only_news) if run else Work()
    check = event.check
    checked = (check.head_sha,) if check else ()
    for target in _targets(services, event):
        if isinstance(target, BranchTarget):
            if not (only_news and run) or _adds_to_branch(services, target.name, run):
                yield replace(work, group=BRANCH_GROUP, branch=target.name, checked=checked)
            continue
        # A comment's event lacks the branch, and a ciflow tag's run names another.
        known = pulls_of_run(repository, run) if run and run.event == "pull_request" else []
        pull = next((p for p in known if p.number == target.number), None)
        pull = pull or repository.pull(target.number)
        if not (only_news and run) or _adds_to_pull(services, pull, run):
            yield replace(work, pr=pull.number, group=group_of(repository, pull))


def _targets(services: Services, event: Event) -> list[Target]:
    repository, parts = services.repository, event.parts
    if check := event.check:
        suite, rules = check.check_suite, services.load_config().rules
        names = (
            [suite.head_branch] if suite and suite.head_branch else [b.name for b in parts.branches]
        )
        return (
            targets_of_check(repository, check, names, rules) if counts_as_job(check, rules) else []
        )
    # A command in an issue is for that issue's branch.
    ledger = parts.issue and posts.own_ledger(parts.issue, _bots(services))
    if ledger and ledger.incident:
        return [BranchTarget(repository.name, ledger.incident.branch)]
    targets = targets_of_event(
        repository, event.name, event.payload, lambda: services.load_config().rules
    )
    if parts.issue and not repository.about.has_issues:
        # One of the pull request's comments may stand in for an issue.
        ledgers = posts.marked(repository.comments(parts.issue.number), _bots(services))
        targets += [
            BranchTarget(repository.name, x.incident.branch) for _, x in ledgers if x.incident
        ]
    return targets


def _red_merges(services: Services, commit: str) -> Iterator[Work]:
    """The pull requests that the commit merged, unless they were green."""
    repository = services.repository
    for pull in repository.pulls_of_commit(commit):
        runs = filter(is_ci, repository.runs(head_sha=pull.head.sha))
        if pull.merged_at and (
            any(map(may_hold_failures, runs)) or _posted(services, pull).ledger.is_red
        ):
            yield Work(pull.number, BRANCH_GROUP)


def _adds_to_branch(services: Services, name: str, run: Run) -> bool:
    """Whether the run may open or close an issue, and so should not wait for a catch-up."""
    if run.conclusion == "cancelled":
        return _has_failed_job(services, run)
    pattern = None if name == DEFAULT_BRANCH else services.load_config().rules.pattern_for(name)
    issues = open_issues(services.repository, _bots(services), services.runtime.clock())
    posted = PostedOnBranch(issues, name, pattern)
    if run.is_rerun or not (run.failed and posted.red_jobs):
        return bool(posted.unread([run]))
    # A new error in jobs that have an issue waits for a catch-up, which reads several runs at once.
    return not posted.red_jobs.issuperset(each.name for each in _red_jobs(services, run))


def _adds_to_pull(services: Services, pull: Pull, run: Run) -> bool:
    """Whether the run may change the summary, which catch-ups have kept up while it went on."""
    # Other events, such as the merge queue's, run on a commit that never was the head.
    if run.event == "pull_request" and run.head_sha != pull.head.sha:
        return False
    if run.is_rerun:
        return True
    posted = _posted(services, pull)
    # The green runs of small workflows start no job, so any green run is a reason to look at them.
    entries = [e for e in posted.ledger.seen if e.is_open] if run.passed else posted.open_in(run)
    if posted.awaits_end_of(run) or any(entry.commit != run.head_sha for entry in entries):
        return True
    if not entries:
        return run.failed or (not run.passed and _has_failed_job(services, run))
    if run.passed:
        return bool(posted.open_in(run))
    commit = run.head_sha
    return not all(posted.shows(commit, a.name, a.job) for a in _red_jobs(services, run))


def _bots(services: Services) -> list[str]:
    """The login of this token alone, since reading `bot_logins` would cost requests."""
    return [services.runtime.github.login(services.repository.client.retries).lower()]


def _posted(services: Services, pull: Pull) -> PostedOnPull:
    comments = services.repository.comments(pull.number)
    return posted_in(comments, _bots(services)).get(pull.number, PostedOnPull())


def _red_jobs(services: Services, run: Run) -> list[Attempt]:
    """The run's failed jobs, and its cancelled ones, which may have run out of time."""
    listed = ListedRun(run, services.ci.actions.workflow_name(run), services.ci.actions.jobs(run))
    return [a for a in last_attempts([listed]) if a.job.failed or a.job.conclusion == "cancelled"]


def _has_failed_job(services: Services, run: Run) -> bool:
    """Tells a run with a timeout or a failure from one that was only cancelled."""
    if not _red_jobs(services, run):
        return False
    attempts = JobReader(services.ci.actions, services.load_config().ownership).attempts([run])
    return any(attempt.job.failed for attempt in attempts)
