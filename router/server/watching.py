"""The open pull requests and issues with failures, where a missed comment or change matters."""

from typing import Any

import sqlalchemy as sa

from router.model.targets import DEFAULT_BRANCH
from router.reconcile.outcome import Outcome
from router.server.database import Database
from router.server.tables import issue_branches, watched
from router.server.work import Reconcile


def watched_in(repo: str) -> sa.Select[Any]:
    """The query for a repository's rows, each with its `branch`."""
    branch = sa.func.coalesce(issue_branches.c.branch, DEFAULT_BRANCH).label("branch")
    same = sa.and_(*(watched.c[key] == issue_branches.c[key] for key in ("repository", "number")))
    rows = sa.select(watched, branch).outerjoin(issue_branches, same)
    return rows.where(watched.c.repository == repo.lower())


def work_of(repo: str, row: Any) -> Reconcile:
    """The reconcile that covers a row of `watched_in`: its pull request's, or its branch's."""
    return Reconcile(repo, branch=row.branch) if row.incident else Reconcile(repo, row.number)


def work_of_issue(connection: sa.Connection, repo: str, number: int) -> Reconcile:
    """The reconcile of the branch that an issue is about."""
    branch = sa.select(issue_branches.c.branch).filter_by(repository=repo.lower(), number=number)
    return Reconcile(repo, branch=connection.scalar(branch) or DEFAULT_BRANCH)


def watch(
    database: Database, connection: sa.Connection, work: Reconcile, outcome: Outcome, at: float
) -> None:
    """Replaces the rows of one pull request, or of one branch's issues, with what is red now."""
    repo = work.repo.lower()
    before = [work.pr] if work.pr else _issues_of(connection, work)
    before += [report.subject.number for report in outcome.reports if report.subject.number]
    stale = watched.delete().filter_by(repository=repo).where(watched.c.number.in_(before))
    connection.execute(stale)
    for report in outcome.reports:
        subject = report.subject
        incident = report.ledger.incident
        if not subject.number or subject.closed or not (report.failures or report.ledger.is_red):
            continue
        key = {"repository": repo, "number": subject.number}
        row = {"incident": subject.is_incident, "draft": subject.draft, "at": at}
        connection.execute(database.upsert(watched, **key, **row))
        if incident and incident.branch != DEFAULT_BRANCH:
            connection.execute(database.upsert(issue_branches, **key, branch=incident.branch))


def _issues_of(connection: sa.Connection, work: Reconcile) -> list[int]:
    rows = connection.execute(watched_in(work.repo))
    return [row.number for row in rows if work_of(work.repo, row) == work]
