"""The work that one event asks for."""

import json
from pathlib import Path
from typing import Any

import msgspec

from router.action.posted import Posted, posted_in
from router.action.work import TRUNK_GROUP, Work, group_of
from router.model.errors import RouterError
from router.model.github import Comment, Record, Run
from router.reconcile.services import Services
from router.reconcile.targets import targets_of_event
from router.services.github.auth import ACTIONS_BOT
from router.sources import posts


class _Cause(Record, frozen=True):
    workflow_run: Run | None = None
    comment: Comment | None = None


def read_payload(path: str) -> dict[str, Any]:
    try:
        return msgspec.convert(json.loads(Path(path).read_bytes()), dict[str, Any])
    except (OSError, ValueError) as error:
        raise RouterError(f"{path}: the event cannot be read ({error}).") from None


def work_of_event(
    services: Services, event: str, payload: dict[str, Any], *, only_news: bool
) -> list[Work]:
    """With `only_news`, it leaves out what the bot has already dealt with."""
    repository, work = services.repository, []
    for target in targets_of_event(repository, event, payload):
        cause = msgspec.convert(payload, _Cause)
        if only_news and not _is_news(services, target.pr, cause):
            continue
        # A comment's event lacks the branch, and a ciflow tag's names another.
        group = group_of(repository, repository.pull(target.pr)) if target.pr else TRUNK_GROUP
        run = cause.workflow_run
        work.append(Work(target.pr, group, bool(run and run.passed), (run.id,) if run else ()))
    return work


def _is_news(services: Services, pr: int | None, cause: _Cause) -> bool:
    """In doubt it is. So the rules are not read here, and only this token's own posts count."""
    repository, run, comment = services.repository, cause.workflow_run, cause.comment
    is_first_failure = run is not None and run.failed and run.run_attempt == 1
    if not (is_first_failure or (comment and pr)):
        return True
    login = services.runtime.github.login(repository.client.retries).lower()
    if run and pr is None:
        # The schedule reconciles trunk in any case, and finds a new error in a job that was red.
        incidents = posts.own_issues(repository, [login], "open").incidents
        red = {entry.job for _, ledger in incidents for entry in ledger.seen if entry.is_open}
        return not red or not red.issuperset(_red_jobs(services, run))
    assert pr
    posted = posted_in(repository.comments(pr), [login]).get(pr)
    if posted is None:
        return True
    if run:
        return _adds_to(posted, services, run)
    assert comment
    # The Actions token cannot list a team's members, so their replies do not count.
    knows_teams = login != ACTIONS_BOT
    return posted.lacks_answer(comment) or posted.may_be_acknowledged_by(
        comment, knows_teams=knows_teams
    )


def _adds_to(posted: Posted, services: Services, run: Run) -> bool:
    """It does not if the schedule has seen all its failures while it was running."""
    entries = posted.open_in(run)
    if not entries or any(entry.commit != run.head_sha for entry in entries):
        return True
    return not all(posted.shows(run, job) for job in _red_jobs(services, run))


def _red_jobs(services: Services, run: Run) -> list[str]:
    """A cancelled job may have run out of time."""
    jobs = services.logs.jobs(run)
    return [f"{run.name} / {j.name}" for j in jobs if j.failed or j.conclusion == "cancelled"]
