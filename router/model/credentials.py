"""Keeps this process's own secrets out of everything that it writes."""

import os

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


def redact(text: str) -> str:
    for name in _VARIABLES:
        secret = os.environ.get(name, "").strip()
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, MASK)
    return text
