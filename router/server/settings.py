"""What the operator sets, and the intervals that only tests change."""

import re
from collections.abc import Mapping

from msgspec import Struct

from router.model.errors import RouterError

REPOSITORY_NAME = r"\A[\w-]{1,100}/(?!\.\.?\Z)[\w.-]{1,100}\Z"


class Timings(Struct, frozen=True, kw_only=True):
    """The server's intervals, in seconds."""

    poll: float = 0.25
    heartbeat: float = 2.0
    # A replica that has not reached the database for this long sends no further request.
    lease: float = 10.0
    # The lease, plus the 30 s for which its last request to GitHub may be under way.
    adopt_after: float = 45.0
    # The pause after each failed try.
    retries: tuple[float, ...] = (5, 15, 45, 135, 405, 1215, 3645)
    # The pause once those are used up.
    slow_retry: float = 3600.0
    # The least pause of work that is asked to come back later. It doubles each time, up to `sweep`.
    postponement: float = 1.0
    sweep: float = 600.0
    # Keeps a wake-up that stays due from making a tight loop.
    soonest_wake: float = 60.0
    drain: float = 20.0


class Settings(Struct, frozen=True, kw_only=True):
    webhook_secret: str
    database_url: str
    group_wait: float
    # Each of these two is empty where its routes are off.
    slack_secret: str
    status_token: str
    # In lower case; None where the variable is not set.
    slack_repositories: frozenset[str] | None
    timings: Timings = Timings()


def read_settings(environment: Mapping[str, str], group_wait: float, timings: Timings) -> Settings:
    def value(name: str) -> str:
        return environment.get(name, "").strip()

    if not value("GITHUB_WEBHOOK_SECRET"):
        raise RouterError(
            "GITHUB_WEBHOOK_SECRET is not set, so anybody could send events. Make a secret with "
            "`openssl rand -hex 32`, and set it here and in the webhook's settings on GitHub."
        )
    return Settings(
        webhook_secret=value("GITHUB_WEBHOOK_SECRET"),
        database_url=value("DATABASE_URL") or "sqlite:///owner-router.db",
        group_wait=group_wait,
        slack_secret=value("SLACK_SIGNING_SECRET"),
        status_token=value("STATUS_TOKEN"),
        slack_repositories=_repositories(value("SLACK_REPOSITORIES")),
        timings=timings,
    )


def _repositories(listed: str) -> frozenset[str] | None:
    names = listed.replace(",", " ").split()
    for name in names:
        if not re.match(REPOSITORY_NAME, name):
            raise RouterError(
                f"SLACK_REPOSITORIES holds {name!r}, which is not OWNER/NAME. "
                "List whole names, with commas or spaces between them."
            )
    return frozenset(map(str.lower, names)) or None
