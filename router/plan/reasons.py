"""Every reason for a ping or for silence. Each silence has to name what ends it."""

from enum import Enum, StrEnum
from typing import NamedTuple


class Basis(Enum):
    """What a silence rests on."""

    # The owners have had a ping: here, in the stack or in an issue.
    PING = "ping"
    # A person has asked for it.
    PERSON = "person"
    # Nobody has heard, and an event or a time ends it.
    END = "end"


class Silence(NamedTuple):
    basis: Basis
    # Completes "until …".
    until: str


def _heard(until: str) -> Silence:
    return Silence(Basis.PING, until)


def _asked(until: str) -> Silence:
    return Silence(Basis.PERSON, until)


def _until(event: str) -> Silence:
    return Silence(Basis.END, event)


_PING = None
_NEW_CAUSE = _heard("a new cause shows")
_MERGED = _until("someone calls them, or it is merged red")
_RULES = _asked("owners.yaml names someone")


class Reason(StrEnum):
    """Why a ping is sent or withheld. The value is the name in JSON, `text` the explanation."""

    text: str
    # None for the reasons that send a ping.
    silence: Silence | None

    def __new__(cls, value: str, text: str, silence: Silence | None) -> "Reason":
        member = str.__new__(cls, value)
        member._value_ = value
        member.text, member.silence = text, silence
        return member

    NEW_CAUSE = "new_cause", "a cause that they have not heard of", _PING
    REQUESTED = "requested", "someone asked for a ping", _PING
    ESCALATED = "escalated", "still red, and nobody has answered", _PING
    ASSIGNED = "assigned", "someone handed it over to them", _PING
    SNOOZE_ENDED = "snooze_ended", "their snooze has ended, and it still fails", _PING
    LIKELY_CULPRIT = "likely_culprit", "their commit is the likely cause", _PING

    ALREADY_TOLD = "already_told", "already pinged for these causes", _NEW_CAUSE
    TOLD_IN_STACK = "told_in_stack", "already pinged elsewhere in this stack", _NEW_CAUSE
    REREAD = (
        "reread",
        "this job was already reported for this commit, and is only read differently",
        _until("the next push, or the merge"),
    )
    TOLD_TODAY = "told_today", "already told of this fault today", _heard("a day has passed")
    PING_LIMIT = (
        "ping_limit",
        "already pinged three times here, and once in the last day",
        _until("a day has passed since their last ping"),
    )
    CAUSE_LIMIT = "cause_limit", "already pinged for 50 causes here", _heard("it is merged red")
    DRAFT = "draft", "the pull request is a draft", _until("it is ready for review")
    CLOSED = "closed", "it is closed", _until("it is reopened or, if merged red, its issue opens")
    SUPERSEDED = "superseded", "a newer commit was pushed", _until("that commit fails too")
    MUTED = "muted", "muted", _asked("the mute ends")
    SNOOZED = "snoozed", "snoozed", _asked("the snooze ends")
    TOLD_AFTER_SNOOZE = (
        "told_after_snooze",
        "already pinged elsewhere when their snooze ended",
        _NEW_CAUSE,
    )
    HANDED_OVER = "handed_over", "handed over to another owner", _asked("it is handed back")
    NOBODY = "nobody", "the cc list holds nobody but the author or bots", _RULES
    NO_CHANNEL = "no_channel", "no channel is set", _asked("owners.yaml names a channel")
    CHAT_OFF = "chat_off", "there are no credentials for this repository", _asked("they are set")
    UNSETTLED = (
        "unsettled",
        "an earlier message may have arrived, and the chat cannot tell yet",
        _until("the channel can be read again"),
    )
    NO_OWNER = "no_owner", "no rule names an owner", _RULES
    DRY_RUN = "dry_run", "a ping is due, but this is a dry run", _asked("sending is switched on")
    UNDELIVERED = "undelivered", "a ping is due, but could not be delivered", _until("the next try")
    LINT = "lint", "a lint failure is for the author to fix", _until("it is merged red")
    FIXED = "fixed", "nothing of theirs is failing", _until("something fails")

    TOO_FEW_RUNS = (
        "too_few_runs",
        "it has not failed on enough runs in a row for an issue",
        _until("enough runs fail, or the job rests while red"),
    )
    CLOSED_BY_HAND = (
        "closed_by_hand",
        "someone closed its issue",
        _asked("it fails a day later or, if closed as not planned, passes and breaks again"),
    )
    ISSUE_DUE = "issue_due", "its issue is due", _until("the next reconcile opens it")
    STILL_RUNNING = (
        "still_running",
        "it was merged red, and the branch's own run is still going",
        _until("that run ends without a pass"),
    )
    MARKED_FLAKY = "marked_flaky", "it is marked as flaky", _asked("the mark is removed")
    HAS_ISSUE = "has_issue", "an open issue already speaks for it", _heard("that issue closes")
    NOT_WATCHED = "not_watched", "its branch is not watched", _asked("`branches` names it")
    INCIDENTS_OFF = "incidents_off", "`incidents: false` is set", _asked("that line is removed")
    LISTED = "listed", "it is in their list of flaky tests", _heard("it fails four times running")
    LIST_PINGED = (
        "list_pinged",
        "their list of flaky tests has pinged this week",
        _until("a week has passed since"),
    )

    BROKEN_TRUNK = (
        "broken_trunk",
        "already failing on trunk",
        _until("trunk's issue pings them or, once trunk is fixed, it is rebased or merged"),
    )
    ELSEWHERE = (
        "elsewhere",
        "also failing without this change",
        _until("its issue pings them, or it fails here twice running"),
    )
    FLAKY = (
        "flaky",
        "flaky",
        _until("it fails here twice running, or anywhere four times, or is listed at its third"),
    )
    UNSTABLE = "unstable", "the job is marked unstable", _asked("the mark is removed")
    INFRA = (
        "infra",
        "a runner or network fault",
        _until("the job runs again, or is red on three runs of a branch or three pull requests"),
    )
    GREEN_JOB = "green_job", "the job is green all the same", _until("the job turns red")
    RERUNNING = "rerunning", "the job is being run again", _until("that ends, or two hours pass")
    AWAITS_EVIDENCE = (
        "awaits_evidence",
        "the job's log on trunk could not be fetched yet",
        _until("it can be, or an hour passes"),
    )
    UNREAD = "unread", "the job's log could not be read", _until("it can be, or an hour passes")
    OUTSIDE_CHANGE = (
        "outside_change",
        "the change stays inside another, self-contained team's paths",
        _until("it is merged red"),
    )
    OWN_TEAM = "own_team", "the author is on this team", _MERGED
    INSIDE_PATHS = "inside_paths", "the change lies wholly inside this team's paths", _MERGED
    RAISED_IN_CHANGE = (
        "raised_in_change",
        "it is raised in a file that the pull request changes",
        _MERGED,
    )
    SHARED_FAULT = (
        "shared_fault",
        "a shared fault that hits many teams",
        _heard("a cause of their own shows, or the other teams' jobs pass"),
    )


# These failures may yet turn out to be someone's to fix.
UNDECIDED = (Reason.RERUNNING, Reason.AWAITS_EVIDENCE, Reason.UNREAD)
# These are the author's to fix, unless someone calls the owners with `/router ping`.
AUTHORS = (Reason.OWN_TEAM, Reason.INSIDE_PATHS, Reason.RAISED_IN_CHANGE)
