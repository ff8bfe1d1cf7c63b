"""Discord's webhooks. An address is a secret, so no message or cache key here holds one."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import msgspec
import requests
from msgspec import Struct

from router.deliver.chat import Chat, Posted
from router.deliver.discord import messages
from router.model.accounts import Destination
from router.model.errors import NotFoundError, RateLimitError, ServiceError
from router.model.failure import Problem
from router.model.history import DAY
from router.render.messages import ChatMessage
from router.rules import Rules

TIMEOUT_SECONDS = 15
# Cloudflare may block a request whose agent has another form.
USER_AGENT = "DiscordBot (owner-router, 1)"
# Codes and limits: discord/discord-api-docs, `topics/{opcodes-and-status-codes,rate-limits}.mdx`.
UNKNOWN_MESSAGE, UNKNOWN_WEBHOOK, FORUM_CHANNEL = 10008, 10015, 220001
_REPLACE = "Check its address in DISCORD_WEBHOOKS, or make a new webhook."


class _Answer(Struct):
    id: str = ""
    content: str = ""
    code: int = 0
    retry_after: float = 0


class Discord(Chat):
    where = Destination.DISCORD
    markup = messages.DISCORD
    variable = "DISCORD_WEBHOOKS"
    noun = "webhook"
    ping_message = staticmethod(messages.ping_message)
    plain_message = staticmethod(messages.plain_message)

    def post(self, message: ChatMessage, payload: Mapping[str, str]) -> Posted:
        return Posted(message.channel, self._call("POST", message.channel, "", message.body).id)

    def update(self, channel: str, message_id: str, message: ChatMessage) -> None:
        self._call("PATCH", channel, f"/messages/{message_id}", message.body)

    def read(self, channel: str, message_id: str) -> str:
        return self._call("GET", channel, f"/messages/{message_id}").content

    def check(self, rules: Rules, warn: Callable[[str], None]) -> Iterator[Problem]:
        for team, name in self.channels(rules).items():
            try:
                self._call("GET", name)
            except ServiceError as error:
                yield Problem(f"{self.label(name)} of team {team}", str(error))

    def _call(self, method: str, name: str, path: str = "", body: object = None) -> _Answer:
        pairs = (pair.partition("=") for pair in self.environment[self.variable].split())
        address = next((address for key, _, address in pairs if key == name), "")
        if not address.startswith(("https://", "http://")):
            raise ServiceError(f"It has no address. Add `{name}=https://…` to {self.variable}.")
        request = partial(self._request, method, address, path, body)
        return self.retries.call(request, idempotent=method != "POST")

    def _request(self, method: str, address: str, path: str, body: object) -> _Answer:
        key = f"discord/{hashlib.sha256(address.encode()).hexdigest()[:16]}"
        if self._seconds_until(f"{key}/missing") > 0:
            raise ServiceError(f"Discord answered 404 earlier. {_REPLACE}", code=404)
        if (pause := self._seconds_until(f"{key}/ready")) > 0:
            raise self._rate_limit(pause)
        # The query may name a thread. Without `wait`, Discord reports neither an id nor a failure.
        base, _, query = address.partition("?")
        self.retries.hold()
        try:
            response = requests.request(
                method,
                f"{base.rstrip('/')}{path}?{query}",
                params={"wait": "true"} if method == "POST" else None,
                json=body,
                headers={"User-Agent": USER_AGENT},
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,
            )
        except (OSError, ValueError) as error:
            # The error's own text quotes the address.
            message = f"Discord did not answer ({type(error).__name__}). The next run catches up."
            raise ServiceError(message, transient=True, unsure=True) from None

        status, headers, answer, pause = response.status_code, response.headers, _Answer(), 1.0
        with suppress(ValueError, msgspec.DecodeError):
            answer = msgspec.json.decode(response.content, type=_Answer)
        if status == 429 or headers.get("X-RateLimit-Remaining") == "0":
            with suppress(ValueError):
                header = headers.get("Retry-After") or headers.get("X-RateLimit-Reset-After", "")
                pause = answer.retry_after or float(header)
            self._remember(f"{key}/ready", pause := min(DAY, pause))
        if status == 429:
            raise self._rate_limit(pause)
        if status == 404 and answer.code != UNKNOWN_MESSAGE:
            # Discord bans senders that keep at a deleted webhook. A proxy's 404 may soon pass.
            self._remember(f"{key}/missing", DAY if answer.code == UNKNOWN_WEBHOOK else 60)
        if status != 200 or not answer.id.isdecimal():
            raise _refusal(status, answer.code)
        return answer

    def _seconds_until(self, key: str) -> float:
        return float(self.cache.get(key) or 0) - self.retries.now()

    def _remember(self, key: str, seconds: float) -> None:
        self.cache.put(key, b"%.3f" % (self.retries.now() + seconds))

    def _rate_limit(self, seconds: float) -> RateLimitError:
        message = "Discord asks for a pause. The next run catches up."
        return RateLimitError(message, 429, seconds + 0.01, self.retries.now())


def _refusal(status: int, code: int) -> ServiceError:
    said = f"Discord answered {status}{f' (code {code})' if code else ''}."
    if code == UNKNOWN_MESSAGE:
        return NotFoundError(f"{said} The message was deleted.", code=status)
    if status >= 500:
        return ServiceError(
            f"{said} The next run catches up.", code=status, transient=True, unsure=True
        )
    forum = "The channel is a forum: add `?thread_id=` and a post's id to the address."
    return ServiceError(f"{said} {forum if code == FORUM_CHANNEL else _REPLACE}", code=status)


CHAT = Discord
