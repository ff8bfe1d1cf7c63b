"""Commands, rules and titles that messages offer for pasting.

A command or a title is offered only if the product's own parser reads it back as it was meant.
"""

import json
import re
from collections.abc import Sequence

from router.model.failure import Failure, Kind
from router.model.github import Comment, Issue, Label
from router.model.pasting import pasteable
from router.plan.commands import Command, Verb, commands
from router.rules import Rules, Team
from router.triage.known import DISABLED_LABEL, FlakyRules, KnownIssues

# GitHub's limit for an issue's title.
MAX_TITLE = 256


def ping_command(team: str, rules: Rules) -> str | None:
    """The command that pings a team, or None for a name it cannot hold, such as two words."""
    line = f"/router ping {team}"
    is_understood = list(commands(Comment(id=0, body=line), rules)) == [Command(Verb.PING, team)]
    return pasteable(line) if is_understood else None


def rule_line(owner: str, failures: Sequence[Failure], rules: Rules) -> str | None:
    """A line of owners.yaml that routes the failures to a team, or a new team for a person."""
    if all(owner in failure.teams for failure in failures):
        return None
    # For a bare traceback `jobs` decides first, and for all else a file's own pattern does.
    paths = [f.path for f in failures if f.path and (f.test or f.kind is Kind.BUILD)]
    key, added = ("paths", paths) if paths else ("jobs", [failure.job for failure in failures])
    values = dict.fromkeys([*getattr(rules.teams.get(owner, Team()), key), *filter(None, added)])
    # JSON's strings are YAML's too.
    words = (v if re.fullmatch(r"\w[\w.-]*/[\w./-]+", v) else json.dumps(v) for v in values)
    line = f"{key}: [{', '.join(words)}]"
    if owner not in rules.teams:
        login = owner.removeprefix("@")
        line = f"{login.rpartition('/')[2]}: {{{line}, cc: [{login}]}}"
    return pasteable(line) if any(added) else None


def disabled_title(failure: Failure) -> str | None:
    """The title of an issue that disables the test or, with no test, the job."""
    # A test's title is checked against no job, or a test named like its job would pass for it.
    job = "" if failure.test else next(iter(failure.jobs), "")
    title = f"DISABLED {failure.test or job}"
    parts = (failure.test or "").split("::")
    if len(parts) == 3 and parts[1].isidentifier() and " " not in parts[2]:
        # PyTorch's form, which its bots know too.
        title = f"DISABLED {parts[2]} (__main__.{parts[1]})"
    issue = Issue(number=0, title=title, labels=(Label(name=DISABLED_LABEL),))
    is_understood = KnownIssues([issue], FlakyRules()).flaky(failure, job)
    return pasteable(title, MAX_TITLE) if is_understood else None
