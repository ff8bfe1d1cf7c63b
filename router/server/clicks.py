"""Reads a press of a Slack button."""

import msgspec

from router.model.github import Record
from router.model.inert import plain, shorten
from router.model.ledger import Click
from router.server.events import Number, RepositoryName, payload_of
from router.server.work import Reconcile, Trigger

_LONGEST_NAME = 80


class _Value(Record, frozen=True):
    repo: RepositoryName
    number: Number
    team: str
    incident: bool = False


class _Action(Record, frozen=True):
    action_id: str = ""
    value: str = ""


class _Party(Record, frozen=True):
    id: str = ""
    username: str = ""
    name: str = ""


class _Interaction(Record, frozen=True):
    type: str = ""
    user: _Party = _Party()
    channel: _Party | None = None
    actions: tuple[_Action, ...] = ()


def read_click(signature: str, body: bytes, now: float) -> Trigger:
    """The trigger for a Slack interaction. Only an ack or a mute button gives it any work.

    Raises ValueError for a body that Slack would not send.
    """
    # The signature covers the time and the body, so a request that repeats one is a replay.
    identity = f"slack {signature}"
    sent = msgspec.json.decode(payload_of(body), type=_Interaction)
    if sent.type != "block_actions" or not sent.actions or sent.channel is None:
        return Trigger(identity)
    action = sent.actions[0]
    if action.action_id not in ("ack", "mute"):
        return Trigger(identity)
    value = msgspec.json.decode(action.value, type=_Value)
    click = Click(
        action="ack" if action.action_id == "ack" else "mute",
        number=value.number,
        team=value.team,
        user=shorten(plain(sent.user.username or sent.user.name or sent.user.id), _LONGEST_NAME),
        channel=sent.channel.id,
        at=int(now),
    )
    work = Reconcile(value.repo, None if value.incident else value.number)
    return Trigger(identity, work=work, click=click, thread=value.number)
