"""The fake Slack: channels, messages and the Web API methods that a bot uses."""

import json
import math
import secrets
from dataclasses import dataclass, field
from decimal import Decimal
from urllib.parse import parse_qsl

from .server import Fake, Refusal, Response, locked
from .slack_messages import blocks_error, is_metadata, mentions

MAX_POSTED_TEXT = 40_000  # Slack cuts the rest off
MAX_UPDATED_TEXT = 4000
SCOPES = (
    "chat:write",
    "channels:history",
    "groups:history",
    "channels:read",
    "groups:read",
    "users:read",
    "usergroups:read",
)


def _error(code, status=200, headers=None, **more):
    return Refusal({"ok": False, "error": code, **more}, status, headers)


def _is_set(value):
    return str(value).lower() in ("1", "true")


def _structure(value):
    """Forms carry blocks and metadata as JSON text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


@dataclass
class Message:
    ts: str
    user: str
    text: str
    blocks: list | None = None
    thread_ts: str | None = None
    metadata: dict | None = None
    edits: int = 0
    arguments: dict = field(default_factory=dict, repr=False)  # of the last post or update


class Channel:
    def __init__(self, slack, name, id, member, archived, private):
        self.slack, self.lock, self.name, self.id = slack, slack.lock, name, id
        self.member, self.archived, self.private = member, archived, private
        self.messages = []  # oldest first, replies included
        self.ephemerals = []  # (user, text)
        self.notified = []  # by the bot's posts; an update notifies nobody
        self.busy_until = 0

    @locked
    def say(self, user, text, thread_ts=None):
        """Add a message, as a person would."""
        self.messages.append(Message(self.slack.next_ts(), user, text, thread_ts=thread_ts))
        return self.messages[-1]

    def find(self, ts):
        return next((message for message in self.messages if message.ts == ts), None)

    def describe(self):
        flags = {"is_member": self.member, "is_archived": self.archived, "is_private": self.private}
        return {"id": self.id, "name": self.name, "is_channel": True, **flags}


class FakeSlack(Fake):
    """A channel takes `burst` posts at once (None: any number), then one a second by the clock.

    With `distributed`, history is rationed as for an app outside the Marketplace.
    """

    team_id, user_id, bot_id = "T0TEAM0001", "U0ROUTER01", "B0ROUTER01"

    def __init__(self, clock=None):
        super().__init__(clock)
        self.url = f"{self.origin}/api/"
        self.token = f"xoxb-{secrets.token_hex(12)}"
        self.scopes = list(SCOPES)
        self.burst = 5
        self.distributed = False
        self.channels, self.users, self.usergroups = {}, {}, {}
        self._last_ts = self._next_read = 0
        self.user(self.user_id, "owner-router")

    @locked
    def channel(self, name, id=None, member=True, archived=False, private=False):
        id = id or f"C{len(self.channels) + 1:010}"
        self.channels[id] = Channel(self, name.removeprefix("#"), id, member, archived, private)
        return self.channels[id]

    @locked
    def user(self, id, name=None, email=None, deleted=False):
        profile = {"email": email}
        self.users[id] = {"id": id, "name": name or id, "deleted": deleted, "profile": profile}
        return id

    @locked
    def usergroup(self, id, handle=None):
        self.usergroups[id] = {"id": id, "handle": handle or id, "name": handle or id}
        return id

    def fail_with(self, method, error, times=1, after=False, skip=0, retry_after=1):
        """Answer an API method with `ok: false`. "ratelimited" comes as a 429, as on Slack."""
        status, headers = (
            (429, {"retry-after": retry_after}) if error == "ratelimited" else (200, {})
        )
        body = {"ok": False, "error": error}
        return self.fail("*", f"/{method}$", status, times, after, headers, body, skip=skip)

    def next_ts(self):
        self._last_ts = max(self._last_ts + 1, int(self.clock().timestamp() * 1e6))
        return "{}.{:06}".format(*divmod(self._last_ts, 10**6))

    def standard_headers(self):
        return {"x-oauth-scopes": ",".join(self.scopes)}

    def respond(self, request):
        is_json = request.headers.get_content_type() == "application/json"
        args = request.query | (request.json if is_json else dict(parse_qsl(request.body.decode())))
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or args.get(
            "token"
        )
        if token != self.token:
            raise _error("invalid_auth" if token else "not_authed")
        method = self._METHODS.get(request.path.removeprefix("/api/"))
        if not method:
            raise _error("unknown_method")
        return Response({"ok": True, **method(self, args)})

    def _require(self, scope):
        if scope not in self.scopes:
            raise _error("missing_scope", needed=scope, provided=",".join(self.scopes))

    def _channel(self, args, by_name=False):
        key = args.get("channel", "")
        named = (each for each in self.channels.values() if each.name == key.removeprefix("#"))
        channel = self.channels.get(key) or (by_name and next(named, None))
        if not channel or (channel.private and not channel.member):
            raise _error("channel_not_found")
        return channel

    def _writable(self, args, by_name):
        self._require("chat:write")
        channel = self._channel(args, by_name)
        if channel.archived:
            raise _error("is_archived")
        if not channel.member and "chat:write.public" not in self.scopes:
            raise _error("not_in_channel")
        return channel

    def _readable(self, args):
        channel = self._channel(args)
        self._require("groups:history" if channel.private else "channels:history")
        if not channel.member:
            raise _error("not_in_channel")
        if self.distributed:
            self._wait_for(self._next_read)
            self._next_read = self.clock().timestamp() + 60
            args["limit"] = min(int(args.get("limit", 15)), 15)
        return channel

    def _wait_for(self, time):
        if (wait := time - self.clock().timestamp()) > 0:
            raise _error("ratelimited", 429, {"retry-after": math.ceil(wait)})

    def _pace(self, channel):
        if self.burst is not None:
            self._wait_for(channel.busy_until - self.burst + 1)
            channel.busy_until = max(channel.busy_until, self.clock().timestamp()) + 1

    def _content(self, args):
        text, blocks = args.get("text") or "", _structure(args.get("blocks"))
        if blocks and (code := blocks_error(blocks)):
            raise _error(code)
        if not text and not blocks:
            raise _error("no_text")
        return text, blocks or None

    def _store(self, channel, message, args):
        """Keep good metadata, drop bad with only a warning, and answer."""
        message.arguments = args
        metadata, warning = _structure(args.get("metadata")), {}
        if is_metadata(metadata):
            message.metadata = metadata
        elif metadata:
            warning = {"warning": "invalid_metadata_format"}
        shown = self._shape(channel, message, all_metadata=True)
        return {"channel": channel.id, "ts": message.ts, "message": shown, **warning}

    def _shape(self, channel, message, all_metadata):
        replies = sum(each.thread_ts == message.ts for each in channel.messages)
        metadata = message.metadata
        if metadata and not all_metadata:
            metadata = {"event_type": metadata["event_type"]}
        optional = {
            "bot_id": message.user == self.user_id and self.bot_id,
            "blocks": message.blocks,
            "thread_ts": message.ts if replies else message.thread_ts,
            "reply_count": replies,
            "metadata": metadata,
        }
        shown = {"type": "message", "ts": message.ts, "user": message.user, "text": message.text}
        return shown | {key: value for key, value in optional.items() if value}

    def _page(self, args, key, items, shape):
        start = int(args.get("cursor") or 0)
        end = start + min(int(args.get("limit") or 100), 999)
        more = end < len(items)
        return {
            key: [shape(item) for item in items[start:end]],
            "has_more": more,
            "response_metadata": {"next_cursor": str(end) if more else ""},
        }

    def _message_page(self, args, channel, messages):
        low, high = Decimal(args.get("oldest") or 0), Decimal(args.get("latest") or "inf")
        ends = (low, high) if _is_set(args.get("inclusive")) else ()
        within = [m for m in messages if low < Decimal(m.ts) < high or Decimal(m.ts) in ends]
        everything = _is_set(args.get("include_all_metadata"))
        return self._page(args, "messages", within, lambda m: self._shape(channel, m, everything))

    def _auth_test(self, args):
        ids = {"team_id": self.team_id, "user_id": self.user_id, "bot_id": self.bot_id}
        return {"url": "https://slack.example/", "team": "Example", "user": "owner-router", **ids}

    def _post(self, args):
        channel = self._writable(args, by_name=True)
        text, blocks = self._content(args)
        self._pace(channel)
        parent = channel.find(args.get("thread_ts"))  # without one, it lands in the channel
        thread_ts = parent and (parent.thread_ts or parent.ts)
        message = channel.say(self.user_id, text[:MAX_POSTED_TEXT], thread_ts)
        message.blocks = blocks
        link_names = _is_set(args.get("link_names")) or args.get("parse") == "full"
        channel.notified += mentions(message.text, blocks, link_names)
        return self._store(channel, message, args)

    def _update(self, args):
        channel = self._writable(args, by_name=False)
        message = channel.find(args.get("ts"))
        if not message:
            raise _error("message_not_found")
        if message.user != self.user_id:
            raise _error("cant_update_message")
        text, blocks = self._content(args)
        if len(text) > MAX_UPDATED_TEXT:
            raise _error("msg_too_long")
        message.text, message.blocks = text or message.text, blocks
        message.edits += 1
        return self._store(channel, message, args) | {"text": message.text}

    def _post_ephemeral(self, args):
        channel = self._writable(args, by_name=True)
        if not args.get("user"):
            raise _error("user_not_in_channel")
        channel.ephemerals.append((args["user"], self._content(args)[0]))
        return {"message_ts": self.next_ts()}

    def _history(self, args):
        channel = self._readable(args)
        top = [message for message in reversed(channel.messages) if not message.thread_ts]
        return self._message_page(args, channel, top)

    def _replies(self, args):
        channel, ts = self._readable(args), args.get("ts")
        if not channel.find(ts):
            raise _error("thread_not_found")
        thread = [message for message in channel.messages if ts in (message.ts, message.thread_ts)]
        return self._message_page(args, channel, thread)

    def _channel_info(self, args):
        channel = self._channel(args)
        self._require("groups:read" if channel.private else "channels:read")
        return {"channel": channel.describe()}

    def _list_channels(self, args):
        kinds = {kind == "private_channel" for kind in args.get("types", "").split(",")}
        for private in kinds:
            self._require("groups:read" if private else "channels:read")
        channels = [
            each
            for each in self.channels.values()
            if each.private in kinds
            and (each.member or not each.private)
            and not (each.archived and _is_set(args.get("exclude_archived")))
        ]
        return self._page(args, "channels", channels, Channel.describe)

    def _user_info(self, args):
        self._require("users:read")
        if args.get("user") not in self.users:
            raise _error("user_not_found")
        return {"user": self.users[args["user"]]}

    def _user_by_email(self, args):
        self._require("users:read.email")
        for user in self.users.values():
            if user["profile"]["email"] == args.get("email", ""):
                return {"user": user}
        raise _error("users_not_found")

    def _list_usergroups(self, args):
        self._require("usergroups:read")
        return {"usergroups": list(self.usergroups.values())}

    _METHODS = {  # noqa: RUF012 (never changed)
        "auth.test": _auth_test,
        "chat.postMessage": _post,
        "chat.update": _update,
        "chat.postEphemeral": _post_ephemeral,
        "conversations.history": _history,
        "conversations.replies": _replies,
        "conversations.info": _channel_info,
        "conversations.list": _list_channels,
        "users.info": _user_info,
        "users.lookupByEmail": _user_by_email,
        "usergroups.list": _list_usergroups,
    }
