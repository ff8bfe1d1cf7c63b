"""Rendered messages, ready to be sent or shown."""

from typing import Any

from msgspec import Struct


class Post(Struct, frozen=True, kw_only=True):
    """Markdown for GitHub, without its marker."""

    text: str
    # The owners whose ping this completes.
    pinged: tuple[str, ...] = ()
    live: tuple[str, ...] = ()
    # The command comments that this answers.
    answers: tuple[int, ...] = ()


class SlackMessage(Struct, frozen=True, kw_only=True):
    team: str
    channel: str
    text: str
    blocks: tuple[dict[str, Any], ...]
    # Set for a reply in the team's thread.
    thread_ts: str | None = None


class Messages(Struct, frozen=True, kw_only=True):
    # The first comment, or an incident's issue, as it should read now.
    summary: Post | None = None
    # An incident's.
    title: str = ""
    comments: tuple[Post, ...] = ()
    slack_posts: tuple[SlackMessage, ...] = ()
    # Each team's first message, as it should read now.
    slack_updates: tuple[SlackMessage, ...] = ()
