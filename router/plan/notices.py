"""What a plan says: for each owner, what to send and why."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from router.model.failure import Failure
from router.model.ledger import Destination, Ping


class Reason(StrEnum):
    """Why a ping is sent or withheld. The value is the name in JSON, `text` the explanation."""

    text: str

    def __new__(cls, value: str, text: str = "") -> "Reason":
        member = str.__new__(cls, value)
        member._value_ = value
        member.text = text
        return member

    NEW_CAUSE = "new_cause", "a cause that they have not heard of"
    REQUESTED = "requested", "someone asked for a ping"
    ESCALATED = "escalated", "still red, and nobody has answered"
    LIKELY_CULPRIT = "likely_culprit", "their commit is the likely cause"

    ALREADY_TOLD = "already_told", "already pinged for these causes"
    TOLD_IN_STACK = "told_in_stack", "already pinged elsewhere in this stack"
    REREAD = "reread", "this job was already reported for this commit, and is only read differently"
    TOLD_TODAY = "told_today", "already told of this fault today"
    PING_LIMIT = "ping_limit", "already pinged three times here"
    CAUSE_LIMIT = "cause_limit", "already pinged for 50 causes here"
    DRAFT = "draft", "the pull request is a draft"
    CLOSED = "closed", "it is closed"
    SUPERSEDED = "superseded", "a newer commit was pushed"
    MUTED = "muted", "muted"
    NOBODY = "nobody", "the cc list holds nobody but the author or bots"
    NO_CHANNEL = "no_channel", "no Slack channel is set"
    SLACK_OFF = "slack_off", "there is no Slack token for this repository"
    UNSETTLED = "unsettled", "an earlier message may have arrived, and Slack cannot tell yet"
    TOO_FEW_RUNS = "too_few_runs", "it has not failed on enough runs of trunk in a row for an issue"
    CLOSED_BY_HAND = "closed_by_hand", "someone closed its issue, which stays closed for this break"
    ISSUE_DUE = "issue_due", "its issue is due, and is opened at a later event"
    HAS_ISSUE = "has_issue", "an open issue already speaks for it"
    NO_OWNER = "no_owner", "no rule names an owner"
    DRY_RUN = "dry_run", "a ping is due, but this is a dry run"
    UNDELIVERED = "undelivered", "a ping is due, but could not be delivered"
    LINT = "lint", "a lint failure is for the author to fix"
    FIXED = "fixed", "nothing of theirs is failing"

    BROKEN_TRUNK = "broken_trunk", "already failing on trunk"
    ELSEWHERE = "elsewhere", "also failing without this change"
    FLAKY = "flaky", "flaky"
    UNSTABLE = "unstable", "the job is marked unstable"
    INFRA = "infra", "a runner or network fault"
    GREEN_JOB = "green_job", "the job is green all the same"
    RERUNNING = "rerunning", "the job is being run again"
    AWAITS_EVIDENCE = "awaits_evidence", "the job's log on trunk could not be fetched yet"
    UNREAD = "unread", "the job's log could not be read"
    OUTSIDE_CHANGE = (
        "outside_change",
        "the change stays inside another, self-contained team's paths",
    )
    OWN_TEAM = "own_team", "the author is on this team"
    RAISED_IN_CHANGE = "raised_in_change", "it is raised in a file that the pull request changes"
    SHARED_FAULT = "shared_fault", "a shared fault that hits many teams"


# These failures may yet turn out to be someone's to fix.
UNDECIDED = (Reason.RERUNNING, Reason.AWAITS_EVIDENCE, Reason.UNREAD)
# These are the author's to fix, unless someone calls the owners with `/router ping`.
AUTHORS = (Reason.OWN_TEAM, Reason.RAISED_IN_CHANGE)


class Decision(Struct, frozen=True):
    """For one destination. `ping` is None where nothing is sent."""

    reason: Reason
    ping: Ping | None = None
    # What shows that the reason holds.
    url: str | None = None


class Ack(Struct, frozen=True):
    """An owner has said that they are on it."""

    # A GitHub login, or a Slack user's name.
    who: str
    # Seconds since the epoch.
    at: int
    note: str = ""
    # The comment, unless it was a click in Slack.
    url: str = ""


class Notice(Struct, frozen=True, kw_only=True):
    """What was decided for one owner."""

    # A team's name, or "@handle" for an owner that only CODEOWNERS names.
    owner: str
    # The failures that are theirs to fix.
    owed: tuple[Failure, ...] = ()
    # Their failures that ping nobody, each with the reason.
    spared: tuple[tuple[Reason, Failure], ...] = ()
    # Runner and network faults, for the `infra` team only, which hears of them in Slack.
    faults: tuple[Failure, ...] = ()
    # Their cc list, less the author and bots.
    cc: tuple[str, ...] = ()
    # Whom a reminder mentions instead.
    escalate_to: tuple[str, ...] = ()
    decisions: Mapping[Destination, Decision]
    # Their answer to their latest ping.
    ack: Ack | None = None
    muted: bool = False
    # Their answer to one of these causes on an earlier pull request: its number and address.
    earlier_answer: tuple[int, str] | None = None
    # They are no owner, but the author of the commit that likely broke trunk.
    is_culprit: bool = False

    def ping(self, destination: Destination) -> Ping | None:
        return self.decisions[destination].ping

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
    # The branch that it is judged against, or that is broken.
    trunk: str = ""
    is_incident: bool = False
    draft: bool = False
    closed: bool = False
    superseded: bool = False
