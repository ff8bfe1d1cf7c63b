"""The inputs of a decision, for a pull request or issue and for a branch."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from router.model.accounts import Destination
from router.model.github import Comment, Issue, Rights
from router.model.history import History, PullFacts, Sighting
from router.model.identity import ProblemKey
from router.model.ledger import Ledger
from router.plan.notices import Subject
from router.rules import Rules
from router.triage.branches import WatchedBranch
from router.triage.bumps import Bumps
from router.triage.sightings import by_problem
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


class BranchState(Struct, frozen=True, kw_only=True, dict=True):
    """All that a branch's plan depends on."""

    branch: WatchedBranch
    # With the branch's results in it.
    history: History
    # The bot's issues of every branch. Closed ones matter only before an issue is opened.
    issues: Sequence[tuple[Issue, Ledger]] = ()
    # The workflow and the commit of each run that has yet to end.
    unfinished: Collection[tuple[int, str]] = ()
    # The texts of issues with a damaged marker. A second issue for their tests would ping again.
    damaged: Sequence[str] = ()
    # The jobs whose results came with this call, from another CI system.
    handed: Collection[str] = ()
    rules: Rules
    now: int

    @cached_property
    def of_pulls(self) -> dict[tuple[str, ProblemKey], list[Sighting]]:
        return by_problem(sighting for sighting in self.history.sightings if sighting.pull)
