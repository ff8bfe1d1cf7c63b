"""The fake Discord: webhooks, with the limits and the mention rules of the real one."""

import itertools
import re
import secrets
from dataclasses import dataclass, field

from .server import Fake, Refusal, Response, locked

MAX_CONTENT = 2000
# A webhook takes 5 requests in 2 s. Its channel takes 30 posts a minute, which no header shows.
BURST, BURST_SECONDS, POSTS_A_MINUTE = 5, 2, 30


def _error(status, code, message):
    return Refusal({"code": code, "message": message}, status)


def _too_fast(seconds):
    return Refusal({"message": "You are being rate limited.", "retry_after": seconds}, 429)


def mentioned(body):
    """Who a post or an edit mentions: ids, roles with their "&", "everyone" and "here"."""
    allowed = body.get("allowed_mentions") or {"parse": ["users"]}
    kinds = allowed.get("parse", [])
    if any(kind in kinds and allowed.get(kind) for kind in ("users", "roles")):
        raise _error(400, 50035, "Invalid Form Body")
    found = re.findall("@(everyone|here)", body["content"]) if "everyone" in kinds else []
    for role, id in re.findall(r"<@!?(&?)(\d+)>", body["content"]):
        kind = "roles" if role else "users"
        found += [role + id] if kind in kinds or id in allowed.get(kind, ()) else []
    return list(dict.fromkeys(found))


@dataclass
class Message:
    id: str
    content: str
    mentions: list
    thread: str | None
    edits: int = 0


@dataclass
class Webhook:
    url: str = field(repr=False)
    forum: bool = False
    deleted: bool = False
    messages: list = field(default_factory=list)
    notified: list = field(default_factory=list)  # by posts; an edit notifies nobody
    requested_at: list = field(default_factory=list)
    posted_at: list = field(default_factory=list)


class FakeDiscord(Fake):
    def __init__(self, clock=None):
        super().__init__(clock)
        self._webhooks, self._ids = {}, itertools.count(10**18)

    @locked
    def webhook(self, **options):
        id = str(next(self._ids))
        url = f"{self.origin}/api/webhooks/{id}/{secrets.token_urlsafe(51)}"
        return self._webhooks.setdefault(id, Webhook(url, **options))

    def respond(self, request):
        if not re.fullmatch(r"DiscordBot \(\S+, \S+\)", request.headers.get("User-Agent", "")):
            raise Refusal("error code: 1010", 403)
        id, token, *rest = request.path.removeprefix("/api/webhooks/").split("/")
        hook = self._webhooks.get(id)
        if hook is None or hook.deleted:
            raise _error(404, 10015, "Unknown Webhook")
        if not hook.url.endswith(f"/{token}"):
            raise _error(401, 50027, "Invalid Webhook Token")
        now = self.clock().timestamp()
        recent = hook.requested_at = [*(t for t in hook.requested_at if t > now - BURST_SECONDS)]
        if len(recent) >= BURST:
            raise _too_fast(recent[0] + BURST_SECONDS - now)
        recent.append(now)
        if rest:
            response = self._message(request, hook, rest[1])
        elif request.method == "POST":
            response = self._post(request, hook, now)
        else:
            response = Response({"id": id, "type": 1})
        response.headers["X-RateLimit-Remaining"] = BURST - len(recent)
        response.headers["X-RateLimit-Reset-After"] = f"{recent[0] + BURST_SECONDS - now:.3f}"
        return response

    def _post(self, request, hook, now):
        body, thread = _checked(request.json), request.query.get("thread_id")
        if hook.forum and not thread:
            raise _error(400, 220001, "Webhooks posted to forum channels must have a thread")
        recent = [at for at in hook.posted_at if at > now - 60]
        if len(recent) >= POSTS_A_MINUTE:
            raise _too_fast(recent[0] + 60 - now)
        message = Message(str(next(self._ids)), body["content"], mentioned(body), thread)
        hook.posted_at.append(now)
        hook.messages.append(message)
        hook.notified += message.mentions
        return _shown(message) if request.query.get("wait") == "true" else Response(status=204)

    def _message(self, request, hook, id):
        place = (id, request.query.get("thread_id"))
        message = next((m for m in hook.messages if (m.id, m.thread) == place), None)
        if message is None:
            raise _error(404, 10008, "Unknown Message")
        if request.method == "PATCH":
            body = _checked(request.json)
            message.content, message.mentions = body["content"], mentioned(body)
            message.edits += 1
        return _shown(message)


def _checked(body):
    if not body.get("content"):
        raise _error(400, 50006, "Cannot send an empty message")
    if len(body["content"].encode("utf-16-le")) // 2 > MAX_CONTENT:
        raise _error(400, 50035, "Invalid Form Body")
    return body


def _shown(message):
    return Response({"id": message.id, "content": message.content})
