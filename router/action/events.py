"""The work that one event asks for."""

import json
from pathlib import Path
from typing import Any

import msgspec

from router.action.posted import posted_in
from router.action.work import TRUNK_GROUP, Work
from router.model.errors import RouterError
from router.model.github import Comment, Pull, Record, Repo, Run
from router.model.marker import has_marker
from router.model.targets import PullTarget
from router.reconcile.services import Services
from router.reconcile.targets import pulls_of_run, targets_of_event
from router.services.github.auth import ACTIONS_BOT
from router.services.github.repository import Repository
from router.sources import posts
from router.sources.actions.attempts import Attempt, ListedRun, last_attempts
from router.sources.stacks import Stack


class _EventPayload(Record, frozen=True):
    workflow_run: Run | None = None
    comment: Comment | None = None
    repository: Repo | None = None


def read_payload(path: str) -> dict[str, Any]:
    try:
        return msgspec.convert(json.loads(Path(path).read_bytes()), dict[str, Any])
    except (OSError, ValueError) as error:
        raise RouterError(f"{path}: the event cannot be read ({error}).") from None


def run_of_event(payload: dict[str, Any]) -> Run | None:
    return _decoded(payload).workflow_run


def work_of_event(
    services: Services, event: str, payload: dict[str, Any], *, only_news: bool
) -> list[Work]:
    """With `only_news`, it leaves out what the bot has already dealt with."""
    repository, parts, work = services.repository, _decoded(payload), []
    repository.learn(parts.repository)
    for target in targets_of_event(repository, event, payload):
        pr = target.number if isinstance(target, PullTarget) else None
        if only_news and not _is_news(services, pr, parts):
            continue
        run = parts.workflow_run
        pull = _pull(repository, pr, run) if pr else None
        if only_news and run and pull and _is_superseded(run, pull):
            continue
        group = Stack(repository, pull).name if pull else TRUNK_GROUP
        work.append(Work(pr, group, bool(run and run.passed), (run.id,) if run else ()))
    return work


def _decoded(payload: dict[str, Any]) -> _EventPayload:
    try:
        return msgspec.convert(payload, _EventPayload)
    except msgspec.ValidationError as error:
        raise RouterError(f"The event is not in GitHub's shape: {error}.") from None


def _pull(repository: Repository, number: int, run: Run | None) -> Pull:
    """A comment's event lacks the branch, and a ciflow tag's names another."""
    known = pulls_of_run(repository, run) if run and run.event == "pull_request" else []
    return next((pull for pull in known if pull.number == number), None) or repository.pull(number)


def _is_superseded(run: Run, pull: Pull) -> bool:
    """Other events, such as the merge queue's, run on a commit that never was the head."""
    return run.event == "pull_request" and run.head_sha != pull.head.sha


def _is_news(services: Services, pr: int | None, parts: _EventPayload) -> bool:
    """In doubt it is. So the rules are not read here, and only this token's own posts count."""
    repository, run, comment = services.repository, parts.workflow_run, parts.comment
    login = services.runtime.github.login(repository.client.retries).lower()
    if run and run.run_attempt == 1 and pr:
        return _adds_to_pull(services, pr, run, login)
    if run and run.run_attempt == 1 and run.failed:
        # The schedule reconciles trunk in any case, and finds a new error in a job that was red.
        incidents = posts.own_issues(repository, [login], "open").incidents
        red = {entry.job for _, ledger in incidents for entry in ledger.seen if entry.is_open}
        return not red or not red.issuperset(each.name for each in _red_jobs(services, run))
    if comment and pr and (posted := posted_in(repository.comments(pr), [login]).get(pr)):
        # The Actions token cannot list a team's members, so their replies do not count.
        return posted.lacks_answer(comment) or posted.may_be_acknowledged_by(
            comment, knows_teams=login != ACTIONS_BOT
        )
    return True


def _adds_to_pull(services: Services, pr: int, run: Run, login: str) -> bool:
    """A red run does not if the schedule has seen all its failures while it was running."""
    comments = services.repository.comments(pr)
    posted = posted_in(comments, [login]).get(pr)
    if run.passed:
        return any(has_marker(comment.body) for comment in comments)
    entries = posted.open_in(run) if posted else []
    if not (posted and entries) or posted.awaits_end_of(run):
        return True
    is_outdated = any(entry.commit != run.head_sha for entry in entries)
    return is_outdated or not all(map(posted.shows, _red_jobs(services, run)))


def _red_jobs(services: Services, run: Run) -> list[Attempt]:
    """A cancelled job may have run out of time."""
    listed = ListedRun(run, services.logs.workflow_name(run), services.logs.jobs(run))
    return [a for a in last_attempts([listed]) if a.job.failed or a.job.conclusion == "cancelled"]
