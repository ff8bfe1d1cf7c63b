"""The types of owners.yaml, as the loader hands them over: checked and normalised."""

from datetime import timedelta

from msgspec import Struct, field


class Slack(Struct, frozen=True, kw_only=True):
    channel: str
    mentions: tuple[str, ...] = ()


class Escalation(Struct, frozen=True, kw_only=True):
    after: timedelta
    cc: tuple[str, ...] = ()


class Team(Struct, frozen=True, kw_only=True):
    paths: tuple[str, ...] = ()
    self_contained: bool = False
    tests: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    cc: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    slack: Slack | None = None
    escalate: Escalation | None = None


class Rules(Struct, frozen=True, kw_only=True):
    version: int = 1
    repository: str | None = None
    fallback: str | None = None
    infra: str | None = None
    codeowners: bool = True
    max_teams: int = 4
    incidents: bool = True
    bot_logins: tuple[str, ...] = ()
    # Whole-word patterns, like a team's `jobs`.
    ignore_jobs: tuple[str, ...] = ()
    # Jobs that no flaky rule or DISABLED issue excuses.
    deterministic_jobs: tuple[str, ...] = ()
    # Jobs that stay green when their tests fail; the digest reads their logs.
    digest_jobs: tuple[str, ...] = ()
    # Shell-style patterns for the names of artifacts that hold JUnit reports.
    artifacts: tuple[str, ...] = ()
    # Path patterns for files that pin a dependency, besides those known by name.
    pins: tuple[str, ...] = ()
    # The repository's file of flaky rules in Dr. CI's format; by default flaky-rules.json in
    # the root or in .github/.
    flaky_rules: str | None = None
    teams: dict[str, Team] = field(default_factory=dict)
