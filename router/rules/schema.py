"""The types of owners.yaml, as the loader hands them over: checked and normalised.

The loader and the JSON Schema both follow these annotations, so a new key is one entry here.
"""

from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cache
from typing import Annotated, Protocol, get_type_hints

from msgspec import Struct, field

from router.model.accounts import CHATS, Destination
from router.rules import values
from router.rules.values import ValueType

Strings = tuple[str, ...]


class Key(Struct, frozen=True):
    """How a key's value is written, and what it is for."""

    # A record stands for a mapping with that record's keys.
    kind: ValueType | type[Struct]
    description: str
    # The value is a mapping from names of the user's choice to `kind`.
    named: bool = False
    # A single value may stand for a mapping that has only this key.
    short_for: str | None = None


class ChatSettings(Protocol):
    """What every chat's key in a team provides."""

    @property
    def channel(self) -> str: ...

    @property
    def mentions(self) -> Strings: ...


class SlackSettings(Struct, frozen=True, kw_only=True):
    channel: Annotated[str, Key(values.CHANNEL, 'A channel id, or a "#name" in quotes.')]
    mentions: Annotated[
        Strings, Key(values.MENTIONS, "Ids of the Slack users and user groups to mention.")
    ] = ()


class DiscordSettings(Struct, frozen=True, kw_only=True):
    webhook: Annotated[str, Key(values.WEBHOOK, "The name of a webhook in DISCORD_WEBHOOKS.")]
    mentions: Annotated[
        Strings, Key(values.DISCORD_IDS, 'Ids of the users to mention, and of roles after an "&".')
    ] = ()

    @property
    def channel(self) -> str:
        return self.webhook


class Escalation(Struct, frozen=True, kw_only=True):
    after: Annotated[
        timedelta, Key(values.DURATION, "How long to wait for an answer, such as 90m, 24h or 2d.")
    ]
    cc: Annotated[Strings, Key(values.HANDLES, "Who the reminder mentions.")] = ()


class Team(Struct, frozen=True, kw_only=True):
    paths: Annotated[
        Strings,
        Key(values.PATHS, "The team's files and folders, as patterns from the repository's root."),
    ] = ()
    self_contained: Annotated[
        bool, Key(values.SWITCH, "A change inside the team's paths cannot break other teams.")
    ] = False
    depends_on: Annotated[
        Strings, Key(values.TEAMS, "Self-contained teams whose changes can break this one.")
    ] = ()
    author_first: Annotated[
        bool | None, Key(values.SWITCH, "The team's own value of the top-level `author_first`.")
    ] = None
    tests: Annotated[
        Strings, Key(values.WORDS, "Whole words in a test's name or parameters, for shared suites.")
    ] = ()
    errors: Annotated[
        Strings,
        Key(values.WORDS, "Whole words in an error message that add the team to its owners."),
    ] = ()
    jobs: Annotated[Strings, Key(values.WORDS, "Whole words in a job's name.")] = ()
    cc: Annotated[Strings, Key(values.HANDLES, "The GitHub users and org/teams to mention.")] = ()
    members: Annotated[
        Strings, Key(values.HANDLES, "Who else is on the team. They are never mentioned for it.")
    ] = ()
    labels: Annotated[
        Strings, Key(values.NAMES, "Labels added to the pull request with the ping.")
    ] = ()
    slack: Annotated[
        SlackSettings | None,
        Key(SlackSettings, "Where the team hears in Slack.", short_for="channel"),
    ] = None
    discord: Annotated[
        DiscordSettings | None,
        Key(DiscordSettings, "Where the team hears on Discord.", short_for="webhook"),
    ] = None
    escalate: Annotated[
        Escalation | None,
        Key(Escalation, "One reminder when a failure is still red and nobody has answered."),
    ] = None

    @property
    def answerers(self) -> Strings:
        """The handles that may answer for the team: its `cc`, `members` and `escalate.cc`."""
        return (*self.cc, *self.members, *(self.escalate.cc if self.escalate else ()))

    @property
    def chats(self) -> dict[Destination, ChatSettings]:
        """The chats in which the team has a channel."""
        return {where: settings for where in CHATS if (settings := getattr(self, where))}


class Rules(Struct, frozen=True, kw_only=True):
    version: Annotated[int, Key(values.VERSION, "The version of this format.")] = 1
    repository: Annotated[
        str | None, Key(values.REPOSITORY, "OWNER/NAME. When set, --send refuses any other.")
    ] = None
    fallback: Annotated[str | None, Key(values.NAME, "The team for what no rule covers.")] = None
    infra: Annotated[str | None, Key(values.NAME, "The team for runner and network faults.")] = None
    codeowners: Annotated[
        bool, Key(values.SWITCH, "Ask CODEOWNERS where no team's paths or tests match.")
    ] = True
    max_teams: Annotated[
        int, Key(values.COUNT, "A cause that hits more teams than this goes to the fallback alone.")
    ] = 4
    incidents: Annotated[
        bool, Key(values.SWITCH, "Open an issue when a watched branch stays red.")
    ] = True
    author_first: Annotated[
        bool,
        Key(values.SWITCH, "Leave a failure that is the author's own to the author, unpinged."),
    ] = True
    retry: Annotated[
        bool, Key(values.SWITCH, "Run a failed job again, once, where chance could explain it.")
    ] = False
    branches: Annotated[
        Strings,
        Key(values.REFS, "Shell-style patterns for more branches and tags to watch."),
    ] = ("nightly", "release/*", "release-*", "v[0-9]*")
    checks: Annotated[
        Strings,
        Key(values.WORDS, "Whole words that name other CI's check runs and statuses to read."),
    ] = ()
    bot_logins: Annotated[
        Strings, Key(values.LOGINS, "Logins that the bot posted under before.")
    ] = ()
    ignore_jobs: Annotated[
        Strings, Key(values.WORDS, "Whole words that name jobs which fail by design.")
    ] = ()
    deterministic_jobs: Annotated[
        Strings,
        Key(values.WORDS, "Whole words that name jobs no flaky rule or DISABLED issue excuses."),
    ] = ()
    digest_jobs: Annotated[
        Strings,
        Key(values.WORDS, "Whole words that name jobs which stay green when their tests fail."),
    ] = ()
    artifacts: Annotated[
        Strings,
        Key(values.NAMES, "Shell-style patterns for the artifacts that hold JUnit reports."),
    ] = ()
    pins: Annotated[
        Strings, Key(values.PATHS, "Files that pin a dependency, besides those known by name.")
    ] = ()
    flaky_rules: Annotated[
        str | None,
        Key(values.PATH, "The file of flaky rules, if it is not [.github/]flaky-rules.json."),
    ] = None
    teams: Annotated[dict[str, Team], Key(Team, "The teams, by name.", named=True)] = field(
        default_factory=dict
    )

    def chat(self, owner: str, where: Destination) -> ChatSettings | None:
        return self.teams[owner].chats.get(where) if owner in self.teams else None

    def is_former_team(self, owner: str) -> bool:
        """Whether a stored owner is a team that these rules no longer have, and no @handle."""
        return owner not in self.teams and not owner.startswith("@")

    @property
    def has_infra_chat(self) -> bool:
        return bool(self.infra and self.teams[self.infra].chats)

    def pattern_for(self, ref: str) -> str | None:
        """The pattern of `branches` that watches a branch or a tag, if one does."""
        return next((p for p in self.branches if ref == p or fnmatchcase(ref, p)), None)


@cache
def keys_of(record: type[Struct]) -> dict[str, Key]:
    hints = get_type_hints(record, include_extras=True)
    return {name: hints[name].__metadata__[0] for name in record.__struct_fields__}


def required_keys(record: type[Struct]) -> tuple[str, ...]:
    # The records above list the fields without a default first.
    names = record.__struct_fields__
    return names[: len(names) - len(record.__struct_defaults__)]
