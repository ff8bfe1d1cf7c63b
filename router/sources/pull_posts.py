"""A pull request's comments and ledger, with those of the issue that stands in if it is locked."""

from collections.abc import Collection
from typing import NamedTuple

from router.model.github import Comment, Issue, Pull
from router.model.ledger import Ledger
from router.services.github.repository import Repository
from router.sources import posts


class PullPosts(NamedTuple):
    comments: list[Comment]
    # The post that holds the ledger, once there is one.
    summary: Comment | Issue | None
    ledger: Ledger
    stand_in: Issue | None = None


def read_pull_posts(
    repository: Repository,
    pull: Pull,
    comments: list[Comment],
    bots: Collection[str],
    known: posts.OwnIssues,
) -> PullPosts:
    """Reads the summary and the ledger, wherever they are.

    Only a locked pull request costs a search for its issue. Once it is unlocked, that issue counts
    if it is in `known`.
    """
    own = posts.own_issues(repository, bots, "all") if pull.locked else known
    if pull.number not in own.stand_ins:
        return PullPosts(comments, *posts.read_posts(comments, bots))
    issue, stored = own.stand_ins[pull.number]
    comments = sorted([*comments, *repository.comments(issue.number)], key=lambda c: c.id)
    summary, ledger = posts.read_posts(comments, bots)
    if summary or stored.role == "note":
        return PullPosts(comments, summary, ledger.absorbing(stored), issue)
    # Once it is unlocked, the summary moves to the pull request.
    ledger = posts.read_posts(comments, bots, stored)[1]
    return PullPosts(comments, issue if pull.locked else None, ledger, issue)
