"""What a plan says: for each owner, what to send and why."""

from collections.abc import Mapping

from msgspec import Struct

from router.model.accounts import Destination, Ping
from router.model.failure import Failure
from router.model.snoozes import Snooze
from router.plan.answers import Answer
from router.plan.reasons import Reason


class Decision(Struct, frozen=True):
    """For one destination. `ping` is None where nothing is sent."""

    reason: Reason
    ping: Ping | None = None
    # What shows that the reason holds.
    url: str | None = None
    # When the silence ends at the latest, in seconds since the epoch, if it ends by the clock.
    ends_at: int | None = None
    # What the ping is about.
    failures: tuple[Failure, ...] = ()


class Notice(Struct, frozen=True, kw_only=True):
    """What was decided for one owner."""

    # A team's name, or "@handle" for an owner that only CODEOWNERS names.
    owner: str
    # The failures that are theirs to fix.
    owed: tuple[Failure, ...] = ()
    # Their failures that ping nobody, each with the reason.
    spared: tuple[tuple[Reason, Failure], ...] = ()
    # Runner and network faults, for the `infra` team only, which hears of them in chat.
    faults: tuple[Failure, ...] = ()
    # Their cc list, less the author and bots.
    cc: tuple[str, ...] = ()
    # Whom a reminder mentions instead.
    escalate_to: tuple[str, ...] = ()
    # Those in `cc` who are only asked to pass the ping on. See `with_deputies`.
    deputies: tuple[str, ...] = ()
    # For GitHub, and for each chat that any team uses.
    decisions: Mapping[Destination, Decision]
    # All that was said for them, and the hand-overs to them, oldest first.
    answers: tuple[Answer, ...] = ()
    # Those of the answers that say where their present causes stand.
    standing: tuple[Answer, ...] = ()
    # Set only while someone is on each of their present causes.
    ack: Answer | None = None
    mute: Answer | None = None
    # Those that hold any of their present causes back, wherever they were given.
    snoozes: tuple[Snooze, ...] = ()
    # The silence of each cause that a snooze keeps from them, now or since its end.
    snoozed: Mapping[str, Decision] = {}
    # Their answer to one of these causes on an earlier pull request: its number and address.
    earlier_answer: tuple[int, str] | None = None
    # They are no owner, but the author of the commit that likely broke trunk.
    is_culprit: bool = False

    def ping(self, destination: Destination) -> Ping | None:
        return self.decisions[destination].ping if destination in self.decisions else None

    @property
    def muted(self) -> bool:
        return self.mute is not None

    @property
    def mentions(self) -> tuple[str, ...]:
        return self.escalate_to or self.cc


class Subject(Struct, frozen=True, kw_only=True):
    """The pull request, or the issue of a trunk incident, that a plan is about."""

    repo: str
    # None for an issue that has yet to be opened.
    number: int | None
    # Empty for an issue that is to get a new one.
    title: str = ""
    url: str = ""
    commit: str = ""
    author: str = ""
    author_is_bot: bool = False
    # The branch that it is judged against, or that is broken.
    trunk: str = ""
    is_incident: bool = False
    draft: bool = False
    closed: bool = False
    merged: bool = False
    superseded: bool = False
