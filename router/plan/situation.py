"""The inputs of a decision."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from router.model.accounts import Destination
from router.model.github import Comment, Issue, Rights
from router.model.history import History, PullFacts
from router.model.ledger import Ledger
from router.plan.notices import Subject
from router.rules import Rules
from router.triage.bumps import Bumps
from router.triage.standing import StandingProblem


class Merge(Struct, frozen=True):
    """The commit that a pull request landed as, and when, in seconds since the epoch."""

    commit: str
    at: int


class Situation(Struct, frozen=True, kw_only=True):
    """All that a plan depends on, besides the judged results of CI."""

    subject: Subject
    rules: Rules
    # Seconds since the epoch.
    now: int
    ledger: Ledger = Ledger()
    # The paths that the pull request changes, as far as they are known.
    changed: Sequence[str] = ()
    # What the pull request's sightings are stored with. None where they count for nothing.
    facts: PullFacts | None = None
    merge: Merge | None = None
    history: History = History()
    comments: Sequence[Comment] = ()
    rights: Rights = Rights()
    # The ledgers of the other pull requests of its stack.
    stack: Mapping[int, Ledger] = {}
    bots: Collection[str] = ()
    # The chats that this repository has no credentials for.
    chats_off: Collection[Destination] = ()
    # Teams with an open intent that the channel's history could not settle.
    unsettled: Collection[tuple[str, Destination]] = ()
    # Infrastructure causes that the infra team has heard of in the last day, each with the
    # pull request that told it, or 0 where that is not known, and the time.
    told_today: Mapping[Destination, Mapping[str, tuple[int, int]]] = {}

    # These decide nothing, and only appear in messages.
    problems: Sequence[StandingProblem] = ()
    sevs: Sequence[Issue] = ()
    bumps: Bumps = Bumps()
    buttons: bool = False
    repository_url: str = ""
    rules_url: str | None = None
    # The folder of this product's manual on the web, where the installation knows it.
    manual_url: str | None = None
