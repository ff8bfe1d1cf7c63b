"""Reads `/router` commands out of a comment."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from difflib import get_close_matches

from msgspec import Struct

from router.model.github import Authored, Comment
from router.model.marker import has_marker
from router.rules import Rules
from router.rules.duration import parse_duration

VERBS = ("ack", "mute", "unmute", "ping", "retry")
MAX_COMMANDS = 10

_COMMAND = re.compile(r"(?i) {0,3}/router(?:\s+(.*))?")


class Command(Struct, frozen=True):
    """One `/router` line of a comment."""

    verb: str
    team: str | None = None
    # What follows `ack`, or the job that `retry` names.
    note: str = ""
    duration: timedelta | None = None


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
    """A team's former name, in `renamed`, still counts: old comments are read again each time."""
    teams = {old.lower(): new for old, new in (renamed or {}).items() if new in rules.teams}
    teams |= {name.lower(): name for name in rules.teams}
    for line in command_lines(comment):
        parsed = _parse(line.split(), teams)
        yield Mistake(f"/router {line}", parsed) if isinstance(parsed, str) else parsed


def _parse(words: list[str], teams: Mapping[str, str]) -> Command | str:
    verb, *rest = words or [""]
    verb = verb.lower()
    if verb not in VERBS:
        return "There is no such command."
    if verb == "retry":
        return Command(verb, note=" ".join(rest).strip("`'\""))
    team = teams.get(rest[0].lower().strip("@`:,.")) if rest else None
    if verb == "ack":
        return Command(verb, team, " ".join(rest[bool(team) :]))
    if team is None:
        near = get_close_matches(rest[0].lower()[:100], teams, n=1) if rest else []
        hint = f" Did you mean `{teams[near[0]]}`?" if near else ""
        return f"`{verb}` needs the name of a team in owners.yaml.{hint}"
    if verb != "mute" or len(rest) == 1:
        return Command(verb, team)
    duration = parse_duration(rest[1]) or parse_duration(" ".join(rest[1:3]))
    if not duration:
        return "A duration looks like `90m`, `12h` or `2d`."
    return Command(verb, team, duration=duration)
