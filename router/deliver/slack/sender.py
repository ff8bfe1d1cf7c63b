"""Slack's part in sending: a bot token, threads, and a history that can be read back."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial

from router.deliver.chat import Chat, Posted
from router.deliver.slack import messages
from router.deliver.slack.client import SlackClient
from router.model.accounts import Destination
from router.model.errors import GoneError, NotFoundError, ServiceError
from router.model.failure import Problem
from router.render.messages import ChatMessage
from router.rules import Rules

_HISTORY_SCOPES = {"channels:history", "groups:history"}


class Slack(Chat):
    where = Destination.SLACK
    markup = messages.SLACK
    variable = "SLACK_BOT_TOKEN"
    history_advice = "Grant the Slack app `channels:read` and `channels:history`."
    ping_message = staticmethod(messages.ping_message)
    plain_message = staticmethod(messages.plain_message)

    @cached_property
    def client(self) -> SlackClient:
        token = self.environment[self.variable].strip()
        return SlackClient(token, self.environment.get("SLACK_API_URL"), self.retries)

    def post(self, message: ChatMessage, payload: Mapping[str, str]) -> Posted:
        body = message.body
        post = partial(self.client.post, message.channel, body["text"], body["blocks"], payload)
        try:
            return post(body["thread_ts"])
        except (GoneError, NotFoundError):
            if body["thread_ts"] is None:
                raise
            return post(None)

    def update(self, channel: str, message_id: str, message: ChatMessage) -> None:
        self.client.update(channel, message_id, message.body["text"], message.body["blocks"])

    def read(self, channel: str, message_id: str) -> str:
        return self.client.text_of(channel, message_id)

    def history(
        self, channel: str, since: int, thread: str | None = None
    ) -> Iterable[Posted] | None:
        found = self.client.channel_id(channel)
        return self.client.posted_since(found, since, thread) if found else None

    def check(self, rules: Rules, warn: Callable[[str], None]) -> Iterator[Problem]:
        try:
            scopes = self.client.scopes()
        except ServiceError as error:
            yield Problem("Slack", str(error))
            return
        if scopes and "chat:write" not in scopes:
            yield Problem("Slack", "Grant the Slack app `chat:write`.")
        if scopes and not scopes & _HISTORY_SCOPES:
            warn("Without the Slack scope `channels:history`, a crash can repeat a message.")
        for name, team in rules.teams.items():
            if team.slack is None:
                continue
            source = f"Slack channel {team.slack.channel} of team {name}"
            try:
                channel = self.client.channel(team.slack.channel)
            except ServiceError as error:
                if error.code == "missing_scope":
                    warn(f"{source} was not checked. {error}")
                else:
                    yield Problem(source, str(error))
                continue
            if channel is None:
                yield Problem(source, "not found. Correct it, or invite the bot if it is private.")
            elif channel.get("is_archived"):
                yield Problem(source, "it is archived. Unarchive it, or name another.")
            elif not channel.get("is_member"):
                yield Problem(source, "the bot is not in it. Invite the bot there.")


CHAT = Slack
