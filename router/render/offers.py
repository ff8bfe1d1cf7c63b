"""What a reader is offered to paste into GitHub. Each is read back as the product would read it."""

from router.model.failure import Failure
from router.model.github import Comment, Issue, Label
from router.model.pasting import pasteable
from router.plan.commands import Command, commands
from router.rules import Rules
from router.triage.known import DISABLED_LABEL, FlakyRules, KnownIssues

# GitHub's limit for an issue's title.
MAX_TITLE = 256


def ping_command(team: str, rules: Rules) -> str | None:
    """None for a name that a command cannot hold, such as one of two words."""
    line = f"/router ping {team}"
    is_understood = list(commands(Comment(id=0, body=line), rules)) == [Command("ping", team)]
    return pasteable(line) if is_understood else None


def disabled_title(failure: Failure) -> str | None:
    """The title of an issue that disables the test or, with no test, the job."""
    # With no job to match, a test that is named like one cannot get that whole job disabled.
    job = "" if failure.test else next(iter(failure.jobs), "")
    title = f"DISABLED {failure.test or job}"
    parts = (failure.test or "").split("::")
    if len(parts) == 3 and parts[1].isidentifier() and " " not in parts[2]:
        # PyTorch's form, which its bots know too.
        title = f"DISABLED {parts[2]} (__main__.{parts[1]})"
    issue = Issue(number=0, title=title, labels=(Label(name=DISABLED_LABEL),))
    is_understood = KnownIssues([issue], FlakyRules()).flaky(failure, job)
    return pasteable(title, MAX_TITLE) if is_understood else None
