"""The bot's own comments and issues, and the ledger in them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from router.model.errors import NotFoundError, RouterError, ServiceError
from router.model.github import Authored, Comment, Issue, seconds
from router.model.history import HEALTH_TITLE, History
from router.model.ledger import Ledger
from router.model.marker import read_marker
from router.services.github.repository import Repository
from router.services.parallel import each
from router.triage.known import LABELS

MAX_CLOSED_ISSUES = 300
# For how long a new issue may be missing from the listing.
LAG_SECONDS = 900


class OwnIssues(Struct, frozen=True):
    """Issues that the bot has opened."""

    incidents: Sequence[tuple[Issue, Ledger]] = ()
    health: tuple[Issue, Ledger] | None = None
    # Those whose marker cannot be read, each with the reason.
    damaged: Sequence[tuple[Issue, str]] = ()
    # Those that take the posts of a locked pull request, by its number.
    stand_ins: Mapping[int, tuple[Issue, Ledger]] = {}
    # Further CI health issues, which calls from two machines can open in the same moment.
    twins: Sequence[Issue] = ()

    @property
    def history(self) -> History:
        return (self.health and self.health[1].history) or History()


def own_ledger(post: Authored, bots: Collection[str]) -> Ledger | None:
    """The post's ledger, if one of the `bots` (in lower case) wrote the post.

    Anyone can copy a marker, so only its author makes it count.
    """
    if post.author.lower() not in bots:
        return None
    return read_marker(post.body, post.html_url or "a post of the bot")


def read_posts(
    comments: Sequence[Comment], bots: Collection[str], start: Ledger | None = None
) -> tuple[Comment | None, Ledger]:
    """The summary and the ledger. `start` is an issue's ledger; its comments are all notes."""
    ours = [(c, ledger) for c in comments if (ledger := own_ledger(c, bots)) is not None]
    summary, ledger = next((pair for pair in ours if pair[1].role == "summary"), (None, Ledger()))
    ledger = start or ledger
    for _, note in ours:
        # A comment that stands in for an issue has a ledger of its own.
        ledger = ledger if note.incident else ledger.absorbing(note)
    return summary, ledger


def summaries(comments: Iterable[Comment], bots: Collection[str]) -> list[tuple[Comment, Ledger]]:
    return [pair for pair in marked(comments, bots) if pair[1].role == "summary"]


def marked(comments: Iterable[Comment], bots: Collection[str]) -> list[tuple[Comment, Ledger]]:
    """The bot's comments. A damaged marker is left to its own pull request's reconcile."""
    found = []
    for comment in comments:
        try:
            ledger = own_ledger(comment, bots)
        except RouterError:
            continue
        found += [(comment, ledger)] if ledger else []
    return found


def ledgers_of(
    repository: Repository, numbers: Sequence[int], bots: Collection[str]
) -> dict[int, Ledger]:
    """The ledgers of these pull requests. One that is gone or damaged counts as empty."""

    def ledger(number: int) -> Ledger:
        try:
            return read_posts(repository.comments(number), bots)[1]
        except RouterError as error:
            if isinstance(error, ServiceError) and not isinstance(error, NotFoundError):
                raise
            return Ledger()

    return dict(zip(numbers, each(ledger, numbers), strict=True))


def labelled_issues(repository: Repository) -> list[Issue]:
    """The open issues that may mark a job or a test as bad, or announce an outage."""
    listings = each(lambda label: list(repository.issues(state="open", labels=label)), LABELS)
    return [issue for issues in listings for issue in issues]


def own_issues(repository: Repository, bots: Collection[str], state: str) -> OwnIssues:
    """Lists the bot's issues.

    They are found by their author, since GitHub drops a label where the token may not push.
    """

    def listing() -> dict[int, Issue]:
        most = MAX_CLOSED_ISSUES if state != "open" else None
        listings = (repository.issues(state=state, creator=bot, sort="updated") for bot in bots)
        return {issue.number: issue for listed in listings for issue in islice(listed, most)}

    # GitHub has been seen to answer with an empty list at random (max-sixty/tend#345).
    return _sorted((listing() or listing()).values(), bots)


def open_issues(repository: Repository, bots: Collection[str], now: int) -> OwnIssues:
    """The bot's open issues, with any so new that GitHub's listing still lacks them."""
    own = own_issues(repository, bots, "open")
    if not own.health or seconds(own.health[0].updated_at) < now - LAG_SECONDS:
        return own
    missing = set(own.history.opened).difference(issue.number for issue, _ in own.incidents)
    late = _sorted((i for i in each(repository.issue, missing) if i and i.state == "open"), bots)
    return replace(own, incidents=[*own.incidents, *late.incidents])


def _sorted(issues: Iterable[Issue], bots: Collection[str]) -> OwnIssues:
    """Sorts the bot's issues by what their markers say they are."""
    incidents, health, damaged, stand_ins = [], [], [], {}
    for issue in sorted(issues, key=lambda issue: issue.number):
        try:
            ledger = own_ledger(issue, bots) or Ledger()
        except RouterError as error:
            if issue.title != HEALTH_TITLE:
                damaged.append((issue, str(error)))
                continue
            # It records no ping, so it is simply written anew.
            ledger = Ledger(history=History())
        if ledger.incident:
            incidents.append((issue, ledger))
        elif ledger.history is not None:
            health.append((issue, ledger))
        elif ledger.stands_in_for:
            stand_ins[ledger.stands_in_for] = issue, ledger
    return OwnIssues(
        incidents, next(iter(health), None), damaged, stand_ins, [i for i, _ in health[1:]]
    )
