"""Keeps this process's own secrets out of everything that it writes."""

import os
from collections.abc import Iterator

from router.model.inert import MASK

_VARIABLES = (
    "GITHUB_TOKEN",
    "GITHUB_APP_PRIVATE_KEY",
    "GITHUB_WEBHOOK_SECRET",
    "SLACK_BOT_TOKEN",
    "SLACK_SIGNING_SECRET",
    "STATUS_TOKEN",
)
# A shorter value is a placeholder, and masking it would eat ordinary words.
_SHORTEST = 8


def own_secrets() -> list[str]:
    """The credentials that the environment holds. The longest is first, as it may hold another."""
    secrets = [os.environ.get(name, "").strip() for name in _VARIABLES]
    secrets += _webhook_secrets(os.environ.get("DISCORD_WEBHOOKS", ""))
    return sorted((each for each in secrets if len(each) >= _SHORTEST), key=len, reverse=True)


def redact(text: str, secrets: list[str] | None = None) -> str:
    """The text with `MASK` for each of `own_secrets`, which a caller in a loop may pass in."""
    for secret in own_secrets() if secrets is None else secrets:
        text = text.replace(secret, MASK)
    return text


def _webhook_secrets(pairs: str) -> Iterator[str]:
    """Each address of the `name=address` pairs, and the token that ends its path.

    An HTTP client's error may quote the path without the host. A pair that lacks its name is a
    mistake that gets reported, so its address counts too.
    """
    for pair in pairs.split():
        name, _, address = pair.partition("=")
        address = pair if "/" in name else address
        without_query = address.partition("?")[0].rstrip("/")
        yield from (address, without_query, without_query.rpartition("/")[2])
