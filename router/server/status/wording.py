"""How the page words states, verdicts and times."""

from router.model.failure import Verdict
from router.model.history import DAY, HOUR
from router.model.incident import IssueKind
from router.plan.answers import Act
from router.plan.status import State
from router.plan.timeline import PingKind
from router.server.status.activity import MINUTE

STATES = {
    State.WAITING: "Waiting",
    State.ACKNOWLEDGED: "Acknowledged",
    State.REPLIED: "Replied",
    State.SNOOZED: "Snoozed",
    State.HANDED_OVER: "Handed over",
    State.MUTED: "Muted",
    State.INFORMED: "Informed",
    State.NOT_PINGED: "Not pinged",
    State.NOT_RUN_AGAIN: "Not run again",
}
PINGS: dict[PingKind, str] = {
    "ping": "Pinged",
    "reminder": "Reminded",
    "handover": "Pinged for the hand-over",
    "snooze_end": "Pinged at the end of the snooze",
    "request": "Pinged on request",
}
ANSWERS = {
    Act.ACK: "Acknowledged",
    Act.REPLY: "Replied",
    Act.ASSIGN: "Handed over",
    Act.SNOOZE: "Snoozed",
    Act.MUTE: "Muted",
    Act.UNMUTE: "Unmuted",
}
STANDING = {
    IssueKind.TRUNK: "Red",
    IssueKind.ELSEWHERE: "Broken for everyone",
    IssueKind.FLAKY: "Flaky",
}
VERDICTS = {
    Verdict.NEW: "New",
    Verdict.UNKNOWN: "No baseline",
    Verdict.BROKEN_TRUNK: "Broken on trunk",
    Verdict.ELSEWHERE: "Failing elsewhere",
    Verdict.UNSTABLE: "Unstable job",
    Verdict.FLAKY: "Flaky",
    Verdict.INFRA: "Infrastructure",
}
FILTERS = {
    "q": "Search",
    "repo": "Repository",
    "branch": "Branch",
    "team": "Team",
    "state": "State",
    "verdict": "Verdict",
    "operator": "Operator",
    "backend": "Backend",
}


def duration(seconds: float) -> str:
    """The two largest units, such as "2d 4h"."""
    days, rest = divmod(max(0, int(seconds)), DAY)
    hours, minutes = rest // HOUR, rest % HOUR // MINUTE
    parts = ((days, "d"), (hours, "h")) if days else ((hours, "h"), (minutes, "m"))
    return " ".join(f"{amount}{unit}" for amount, unit in parts if amount) or "<1m"


def number(value: int) -> str:
    return f"{value:,}"
