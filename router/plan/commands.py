"""Reads `/router` commands out of a comment."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from difflib import get_close_matches
from enum import StrEnum

from msgspec import Struct

from router.model.github import Authored, Comment
from router.model.marker import has_marker
from router.rules import Rules
from router.rules.duration import parse_duration
from router.rules.values import is_handle

MAX_COMMANDS = 10

_COMMAND = re.compile(r"(?i) {0,3}/router(?:\s+(.*))?")


class Verb(StrEnum):
    ACK = "ack"
    ASSIGN = "assign"
    SNOOZE = "snooze"
    MUTE = "mute"
    UNMUTE = "unmute"
    PING = "ping"
    RETRY = "retry"


class Command(Struct, frozen=True):
    """One `/router` line of a comment."""

    verb: Verb
    # After `assign` this is the new owner, who may be an "@handle".
    team: str | None = None
    # The rest of the line, which after `retry` names a job.
    note: str = ""
    duration: timedelta | None = None

    @property
    def speaks_for_team(self) -> bool:
        """Whether the commenter has to be on `team`, and not just on any team."""
        return self.team is not None and self.verb is not Verb.ASSIGN


class Mistake(Struct, frozen=True):
    """A command that could not be obeyed."""

    typed: str
    # Made of the product's words and the rules' team names only.
    complaint: str


def command_lines(comment: Authored) -> list[str]:
    """What follows `/router` at the start of a line, outside quotes and code fences."""
    if has_marker(comment.body) or (comment.user and comment.user.type == "Bot"):
        return []
    lines, fenced = [], False
    for line in (comment.body or "").splitlines():
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and (found := _COMMAND.fullmatch(line.rstrip())):
            lines.append(found[1] or "")
    return lines[:MAX_COMMANDS]


def commands(
    comment: Comment, rules: Rules, renamed: Mapping[str, str] | None = None
) -> Iterator[Command | Mistake]:
    """Parses a comment's commands.

    A team's former name, in `renamed`, still counts, since old comments are read again at each
    reconcile.
    """
    teams = {old.lower(): new for old, new in (renamed or {}).items() if new in rules.teams}
    teams |= {name.lower(): name for name in rules.teams}
    for line in command_lines(comment):
        parsed = _parse(line.split(), teams)
        yield Mistake(f"/router {line}", parsed) if isinstance(parsed, str) else parsed


def _parse(words: list[str], teams: Mapping[str, str]) -> Command | str:
    """The command, or what is wrong with it."""
    first, *rest = words or [""]
    if first.lower() not in list(Verb):
        return f"There is no such command.{_nearest(first, {verb: verb for verb in Verb})}"
    verb = Verb(first.lower())
    if verb is Verb.RETRY:
        return Command(verb, note=" ".join(rest).strip("`'\""))
    named = rest[0].strip("`:,.") if rest else ""
    team = teams.get(named.lower().removeprefix("@"))
    if verb is Verb.ASSIGN and team is None and is_handle(named):
        team = named
    if team is None and verb not in (Verb.ACK, Verb.SNOOZE):
        person = ", or an `@person`" if verb is Verb.ASSIGN else ""
        return f"`{verb}` needs the name of a team in owners.yaml{person}.{_nearest(named, teams)}"
    rest = rest[1:] if team else rest
    if verb is not Verb.SNOOZE and not (verb is Verb.MUTE and rest):
        return Command(verb, team, " ".join(rest))
    # The longest reading wins, as in "1h 30m" and "2 days".
    for length in range(4, 0, -1):
        if duration := parse_duration(" ".join(rest[:length]).rstrip(":,.")):
            return Command(verb, team, " ".join(rest[length:]), duration)
    return f"`{verb}` needs a duration, such as `90m`, `12h`, `2d` or `1w`."


def _nearest(typed: str, names: Mapping[str, str]) -> str:
    near = get_close_matches(typed.lower()[:100], names, n=1)
    return f" Did you mean `{names[near[0]]}`?" if near else ""
