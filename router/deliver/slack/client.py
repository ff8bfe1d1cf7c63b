"""Slack's Web API, through slack-sdk."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from typing import Any, cast

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from router.deliver.chat import Posted
from router.model.errors import (
    ForbiddenError,
    GoneError,
    NotFoundError,
    RateLimitError,
    ServiceError,
    UnauthorizedError,
)
from router.model.inert import plain, shorten
from router.services.retry import RetryPolicy

EVENT_TYPE = "owner_router_ping"
TIMEOUT_SECONDS = 15

_WAIT = ("ratelimited", "rate_limited", "service_unavailable")
_MAY_HAVE_POSTED = ("fatal_error", "internal_error", "request_timeout")
# The message was deleted, or another app posted it.
_LOST = ("message_not_found", "cant_update_message")
# Errors by which a message can never be updated, or never be replied to.
_NO_UPDATE = ("edit_window_closed", "is_inactive")
_NO_REPLY = (
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
)
_BAD_TOKEN = ("invalid_auth", "not_authed", "token_revoked", "account_inactive")
_ADVICE = {
    "is_archived": "Unarchive the channel, or name another in owners.yaml.",
    "channel_not_found": "Check the channel in owners.yaml, and invite the bot if it is private.",
    "not_in_channel": "Invite the bot to the channel.",
    **dict.fromkeys(_BAD_TOKEN, "Set SLACK_BOT_TOKEN to a valid bot token with `chat:write`."),
}
_ERROR_TYPES: dict[str, type[ServiceError]] = {
    **dict.fromkeys(("missing_scope", "not_in_channel"), ForbiddenError),
    **dict.fromkeys(("channel_not_found", "thread_not_found", *_LOST), NotFoundError),
    **dict.fromkeys(_NO_UPDATE + _NO_REPLY, GoneError),
    **dict.fromkeys(_BAD_TOKEN, UnauthorizedError),
}


class SlackClient:
    def __init__(self, token: str, url: str | None, retries: RetryPolicy) -> None:
        self._retries = retries
        # The default handler resends after a dropped connection, which can post twice.
        self._client = WebClient(
            token=token,
            base_url=(url or WebClient.BASE_URL).rstrip("/") + "/",
            timeout=TIMEOUT_SECONDS,
            retry_handlers=[],
        )

    def post(
        self,
        channel: str,
        text: str,
        blocks: Sequence[Mapping[str, Any]],
        payload: Mapping[str, str],
        thread: str | None = None,
    ) -> Posted:
        reply = self._call(
            "chat_postMessage",
            channel=channel,
            text=text,
            blocks=list(blocks),
            thread_ts=thread,
            metadata={"event_type": EVENT_TYPE, "event_payload": dict(payload)},
            parse="none",
            unfurl_links=False,
            unfurl_media=False,
        )
        return Posted(str(reply["channel"]), str(reply["ts"]), payload)

    def update(self, channel: str, ts: str, text: str, blocks: Sequence[Mapping[str, Any]]) -> None:
        self._call(
            "chat_update", channel=channel, ts=ts, text=text, blocks=list(blocks), parse="none"
        )

    def text_of(self, channel: str, ts: str) -> str:
        page = self._call(
            "conversations_history", channel=channel, latest=ts, inclusive=True, limit=1
        )
        return next((str(m["text"]) for m in page["messages"] if m["ts"] == ts), "")

    def posted_since(
        self, channel: str, oldest: int, thread: str | None = None
    ) -> list[Posted] | None:
        """This product's messages in a channel or thread; None where the token may not look."""
        method = "conversations_replies" if thread else "conversations_history"
        where = {"ts": thread} if thread else {"oldest": str(oldest)}
        messages = self._pages(
            method, "messages", channel=channel, include_all_metadata=True, **where
        )
        try:
            return [
                Posted(
                    channel,
                    message["ts"],
                    metadata.get("event_payload") or {},
                    int(float(message["ts"])),
                )
                for message in messages
                if (metadata := message.get("metadata") or {}).get("event_type") == EVENT_TYPE
            ]
        except (ForbiddenError, NotFoundError) as error:
            return [] if error.code == "thread_not_found" else None

    def scopes(self) -> set[str]:
        headers = {key.lower(): value for key, value in self._call("auth_test").headers.items()}
        return set(str(headers.get("x-oauth-scopes", "")).replace(",", " ").split())

    def channel(self, name_or_id: str) -> Mapping[str, Any] | None:
        if not name_or_id.startswith("#"):
            info = self._call("conversations_info", channel=name_or_id)
            return cast(Mapping[str, Any], info["channel"])
        return self._named(name_or_id, "public_channel,private_channel")

    def channel_id(self, name_or_id: str) -> str | None:
        """The id of a "#name" too, which takes `channels:read` (`groups:read` if it is private)."""
        if not name_or_id.startswith("#"):
            return name_or_id
        # Asked apart, since Slack refuses the whole request if one of the scopes is missing.
        for kind in ("public_channel", "private_channel"):
            with suppress(ForbiddenError):
                if found := self._named(name_or_id, kind):
                    return str(found["id"])
        return None

    def _named(self, name: str, kinds: str) -> Mapping[str, Any] | None:
        listed = self._pages("conversations_list", "channels", types=kinds)
        return next((channel for channel in listed if channel["name"] == name[1:]), None)

    def _pages(self, method: str, key: str, **arguments: object) -> Iterator[Mapping[str, Any]]:
        cursor = None
        while True:
            page = self._call(method, limit=200, cursor=cursor, **arguments)
            yield from page[key] or ()
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                return

    def _call(self, method: str, **arguments: object) -> SlackResponse:
        """Repeats a request only where Slack says that it did nothing and asks to wait."""
        return self._retries.call(partial(self._call_once, method, arguments), idempotent=False)

    def _call_once(self, method: str, arguments: Mapping[str, object]) -> SlackResponse:
        self._retries.hold()
        try:
            return cast(SlackResponse, getattr(self._client, method)(**arguments))
        except SlackApiError as error:
            raise _refusal(error.response, self._retries.now()) from None
        except (OSError, HTTPException, SlackClientError, ValueError) as error:
            message = f"Slack did not answer ({type(error).__name__}). The next run catches up."
            raise ServiceError(message, transient=True, unsure=True) from None


def _refusal(response: Any, now: float) -> ServiceError:
    # For a body that is not JSON, slack-sdk hands over a plain dict.
    is_parsed = isinstance(response, SlackResponse)
    status = response.status_code if is_parsed else response.get("status", 0)
    headers = {key.lower(): value for key, value in (response.headers if is_parsed else {}).items()}
    name = str(response.get("error") or "")
    code = name if name.isidentifier() else f"HTTP {status}"
    said = f"Slack answered {shorten(plain(code), 80)}."
    later = f"{said} The next run catches up."
    if status == 429 or code in _WAIT:
        after = str(headers.get("retry-after", ""))
        return RateLimitError(later, code, float(after) if after.isdigit() else 1.0, now)
    if status >= 500 or code in _MAY_HAVE_POSTED or code != name:
        return ServiceError(later, code=code, transient=True, unsure=True)
    advice = _ADVICE.get(code, "")
    if code == "missing_scope":
        advice = f"Grant the Slack app `{plain(response.get('needed') or 'chat:write')}`."
    return _ERROR_TYPES.get(code, ServiceError)(f"{said} {advice}".strip(), code=code)
