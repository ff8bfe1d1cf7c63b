"""Where a repository has its issues switched off, comments on pull requests stand in for them."""

from collections.abc import Collection, Iterable
from itertools import islice

from router.model.github import Comment, Issue
from router.model.incident import Incident
from router.model.ledger import Ledger
from router.services.github.repository import Repository
from router.sources.posts import marked
from router.triage.branches import WatchedBranch


class CommentAsIssue(Issue, frozen=True, kw_only=True):
    """Its number is its pull request's."""

    comment: Comment


def host_of(incident: Incident, branch: WatchedBranch, repository: Repository) -> int | None:
    """The pull request that was merged last before the break, or else the newest one."""
    earlier = branch.commits[branch.age.get(incident.first_red, 0) :]
    merged = next((commit.pull for commit in earlier if commit.pull), None)
    return merged or next((pull.number for pull in islice(repository.pulls(state="all"), 1)), None)


def as_issues(comments: Iterable[Comment], bots: Collection[str]) -> list[tuple[Issue, Ledger]]:
    found: list[tuple[Issue, Ledger]] = []
    for comment, ledger in marked({comment.id: comment for comment in comments}.values(), bots):
        if ledger.incident:
            issue = CommentAsIssue(
                comment=comment,
                number=comment.number,
                body=comment.body,
                user=comment.user,
                html_url=comment.html_url,
                state="closed" if ledger.incident.resolved else "open",
                created_at=comment.created_at,
                updated_at=comment.updated_at,
                closed_at=comment.updated_at,
            )
            found.append((issue, ledger))
    return found
