"""The types of owners.yaml, as the loader hands them over: checked and normalised.

The loader and the JSON Schema both follow these annotations, so a new key is one entry here.
"""

from datetime import timedelta
from functools import cache
from typing import Annotated, get_type_hints

from msgspec import Struct, field

from router.rules import forms
from router.rules.forms import Form


class Key(Struct, frozen=True):
    """How a key's value is written, and what it is for."""

    # A record stands for a mapping with that record's keys.
    form: Form | type[Struct]
    description: str
    # The value is a mapping from names of the user's choice to `form`.
    named: bool = False
    # A single value may stand for a mapping that has only this key.
    short_for: str | None = None


class Slack(Struct, frozen=True, kw_only=True):
    channel: Annotated[str, Key(forms.CHANNEL, 'A channel id, or a "#name" in quotes.')]
    mentions: Annotated[
        tuple[str, ...], Key(forms.MENTIONS, "Ids of the Slack users and user groups to mention.")
    ] = ()


class Escalation(Struct, frozen=True, kw_only=True):
    after: Annotated[
        timedelta, Key(forms.DURATION, "How long to wait for an answer, such as 90m, 24h or 2d.")
    ]
    cc: Annotated[tuple[str, ...], Key(forms.HANDLES, "Who the reminder mentions.")] = ()


class Team(Struct, frozen=True, kw_only=True):
    paths: Annotated[
        tuple[str, ...],
        Key(forms.PATHS, "The team's files and folders, as patterns from the repository's root."),
    ] = ()
    self_contained: Annotated[
        bool, Key(forms.SWITCH, "A change inside the team's paths cannot break other teams.")
    ] = False
    depends_on: Annotated[
        tuple[str, ...],
        Key(forms.TEAMS, "Self-contained teams whose changes can break this one."),
    ] = ()
    author_first: Annotated[
        bool | None, Key(forms.SWITCH, "The team's own value of the top-level `author_first`.")
    ] = None
    tests: Annotated[
        tuple[str, ...],
        Key(forms.WORDS, "Whole words in a test's name or parameters, for shared suites."),
    ] = ()
    errors: Annotated[
        tuple[str, ...],
        Key(forms.WORDS, "Whole words in an error message that add the team to its owners."),
    ] = ()
    jobs: Annotated[tuple[str, ...], Key(forms.WORDS, "Whole words in a job's name.")] = ()
    cc: Annotated[
        tuple[str, ...], Key(forms.HANDLES, "The GitHub users and org/teams to mention.")
    ] = ()
    labels: Annotated[
        tuple[str, ...], Key(forms.NAMES, "Labels added to the pull request with the ping.")
    ] = ()
    slack: Annotated[
        Slack | None, Key(Slack, "Where the team hears in Slack.", short_for="channel")
    ] = None
    escalate: Annotated[
        Escalation | None,
        Key(Escalation, "One reminder when a failure is still red and nobody has answered."),
    ] = None


class Rules(Struct, frozen=True, kw_only=True):
    version: Annotated[int, Key(forms.VERSION, "The version of this format.")] = 1
    repository: Annotated[
        str | None, Key(forms.REPOSITORY, "OWNER/NAME. When set, --send refuses any other.")
    ] = None
    fallback: Annotated[str | None, Key(forms.NAME, "The team that gets what no rule covers.")] = (
        None
    )
    infra: Annotated[
        str | None, Key(forms.NAME, "The team that gets runner and network faults.")
    ] = None
    codeowners: Annotated[
        bool, Key(forms.SWITCH, "Ask CODEOWNERS where no team's paths or tests match.")
    ] = True
    max_teams: Annotated[
        int, Key(forms.COUNT, "A cause that hits more teams than this goes to the fallback alone.")
    ] = 4
    incidents: Annotated[
        bool, Key(forms.SWITCH, "Open an issue when the default branch stays red.")
    ] = True
    author_first: Annotated[
        bool, Key(forms.SWITCH, "Leave a failure that is the author's own to the author, unpinged.")
    ] = True
    retry: Annotated[
        bool, Key(forms.SWITCH, "Run a failed job again, once, where chance could explain it.")
    ] = False
    bot_logins: Annotated[
        tuple[str, ...], Key(forms.LOGINS, "Logins that the bot posted under before.")
    ] = ()
    ignore_jobs: Annotated[
        tuple[str, ...], Key(forms.WORDS, "Whole words that name jobs which fail by design.")
    ] = ()
    deterministic_jobs: Annotated[
        tuple[str, ...],
        Key(forms.WORDS, "Whole words that name jobs no flaky rule or DISABLED issue excuses."),
    ] = ()
    digest_jobs: Annotated[
        tuple[str, ...],
        Key(forms.WORDS, "Whole words that name jobs which stay green when their tests fail."),
    ] = ()
    artifacts: Annotated[
        tuple[str, ...],
        Key(forms.NAMES, "Shell-style patterns for the artifacts that hold JUnit reports."),
    ] = ()
    pins: Annotated[
        tuple[str, ...],
        Key(forms.PATHS, "Files that pin a dependency, besides those known by name."),
    ] = ()
    flaky_rules: Annotated[
        str | None,
        Key(
            forms.PATH,
            "The file of flaky rules in Dr. CI's format; by default flaky-rules.json in the root "
            "or in .github/.",
        ),
    ] = None
    teams: Annotated[dict[str, Team], Key(Team, "The teams, by name.", named=True)] = field(
        default_factory=dict
    )


@cache
def keys_of(record: type[Struct]) -> dict[str, Key]:
    hints = get_type_hints(record, include_extras=True)
    return {name: hints[name].__metadata__[0] for name in record.__struct_fields__}


def required_keys(record: type[Struct]) -> tuple[str, ...]:
    # A field without a default is the only kind that is listed before every field with one.
    return record.__struct_fields__[: -len(record.__struct_defaults__) or None]
