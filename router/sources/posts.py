"""The bot's own comments and issues, and the ledger in them."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from router.model.errors import ServiceError
from router.model.github import Authored, Comment, Issue, Pull
from router.model.ledger import Ledger, read_marker
from router.services.github.repository import Repository
from router.services.parallel import each
from router.sources.actions.baselines import GHSTACK_BRANCH
from router.triage.known import LABELS

MAX_STACK = 20
MAX_CLOSED_INCIDENTS = 300

_STACK_ROW = re.compile(r"(?m)^\* (__->__ )?#(\d{1,9})\s*$")


def own_ledger(post: Authored, bots: Collection[str]) -> Ledger | None:
    """`bots` are in lower case. Anyone can copy a marker, so only its author makes it count."""
    if post.author.lower() not in bots:
        return None
    return read_marker(post.body, post.html_url or "a post of the bot")


def read_posts(
    comments: Sequence[Comment], bots: Collection[str], start: Ledger | None = None
) -> tuple[Comment | None, Ledger]:
    """The summary and the ledger. `start` is an issue's ledger; its comments are all notes."""
    marked = [(c, ledger) for c in comments if (ledger := own_ledger(c, bots)) is not None]
    summary, ledger = next((pair for pair in marked if pair[1].role == "summary"), (None, Ledger()))
    ledger = start or ledger
    for _, note in marked:
        ledger = ledger.absorbing(note)
    return summary, ledger


def labelled_issues(repository: Repository) -> list[Issue]:
    """The open issues that may mark a job or a test as bad, or announce an outage."""
    listings = each(lambda label: list(repository.issues(state="open", labels=label)), LABELS)
    return [issue for issues in listings for issue in issues]


def incidents(
    repository: Repository, bots: Collection[str], state: str
) -> list[tuple[Issue, Ledger]]:
    """Found by author, since a label vanishes where the token may not push."""

    def by(login: str) -> Iterator[Issue]:
        listed = repository.issues(state=state, creator=login, sort="updated")
        return islice(listed, MAX_CLOSED_INCIDENTS if state == "closed" else None)

    found = {issue.number: issue for login in sorted(bots) for issue in by(login)}
    ledgers = ((issue, own_ledger(issue, bots)) for issue in found.values())
    return [(issue, ledger) for issue, ledger in ledgers if ledger and ledger.incident]


def numbers_below(pull: Pull, comments: Sequence[Comment] = ()) -> list[int]:
    """The pull requests that ghstack lists below this one."""
    if not GHSTACK_BRANCH.fullmatch(pull.head.ref):
        return []
    # In ghstack's direct mode the list is a comment of the author's.
    texts = (post.body or "" for post in (pull, *comments) if post.author == pull.author)
    rows = _STACK_ROW.findall(next((t for t in texts if "Stack from [ghstack]" in t), ""))
    here = next((index for index, (arrow, _) in enumerate(rows) if arrow), len(rows))
    return [int(number) for _, number in rows[here + 1 :][:MAX_STACK]]


def stack_below(
    repository: Repository, pull: Pull, comments: Sequence[Comment], bots: Collection[str]
) -> list[Ledger]:
    def ledger(number: int) -> Ledger:
        try:
            return read_posts(repository.comments(number), bots)[1]
        except ServiceError as error:
            if error.code == 404:
                return Ledger()
            raise

    return each(ledger, numbers_below(pull, comments))
