"""Rendered messages, ready to be sent or shown."""

from typing import Any

from msgspec import Struct

from router.model.accounts import Destination


class Post(Struct, frozen=True, kw_only=True):
    """Markdown for GitHub, without its marker."""

    text: str
    # The owners whose ping this completes.
    pinged: tuple[str, ...] = ()
    # The handles that it really mentions. All others are written as code.
    live: tuple[str, ...] = ()
    # The command comments that this answers.
    answers: tuple[int, ...] = ()


class ChatMessage(Struct, frozen=True, kw_only=True):
    team: str
    # As owners.yaml names it, or the channel's id. Never a secret.
    channel: str
    # The fields of the request, in the service's own format.
    body: dict[str, Any]
    # The text as a reader of the channel sees it, for a dry run.
    shown: str = ""

    @property
    def as_json(self) -> dict[str, Any]:
        return {"team": self.team, "channel": self.channel, **self.body}


class Messages(Struct, frozen=True, kw_only=True):
    # The first comment, or an incident's issue, as it should read now.
    summary: Post | None = None
    # The title of an incident's issue.
    title: str = ""
    comments: tuple[Post, ...] = ()
    # The new messages for each chat.
    chats: dict[Destination, tuple[ChatMessage, ...]] = {}
