"""A fake GitHub, Slack and Discord: real HTTP on loopback, with the real services' limits.

with FakeGitHub() as github, FakeSlack() as slack:
    repo = github.repo("o/r", files={"owners.yaml": RULES})
    pr = repo.open_pr(files={"a.py": "x = 1"})
    repo.run(pr, {"unittest": failed(LOG), "lint": passed()})
    channel = slack.channel("arm-backend")
    ...  # run the product against github.url and slack.url
    assert pr.notified == ["@arm-owner"]
    assert channel.notified == ["S0ARM"]
"""

from .discord import FakeDiscord
from .github.actions import cancelled, expired, failed, passed, pending, skipped, timed_out
from .github.service import FakeGitHub
from .github.webhooks import delivery
from .markdown import live_mentions
from .server import Clock
from .slack import FakeSlack

__all__ = [
    "Clock",
    "FakeDiscord",
    "FakeGitHub",
    "FakeSlack",
    "cancelled",
    "delivery",
    "expired",
    "failed",
    "live_mentions",
    "passed",
    "pending",
    "skipped",
    "timed_out",
]
