"""Slack's mrkdwn and blocks."""

import json
from collections.abc import Iterable, Sequence
from html import unescape
from typing import Any

from router.model.accounts import Destination
from router.model.failure import Result
from router.plan.decide import Plan
from router.plan.notices import Notice
from router.render.chat import DETAILS, ChatText, first_text, subject_label
from router.render.json import json_document
from router.render.markup import ADDRESS, Markup, one_line, quoted
from router.render.messages import ChatMessage
from router.render.preview import preview_plan
from router.rules import Rules

Block = dict[str, Any]

# Slack's limits are 3,000 characters a section and 50 blocks; about 13,000 characters in all
# has been refused too (slackapi/bolt-js#2509).
MAX_SECTION = 3000
MAX_MESSAGE = 11_000


def _for_slack(text: str) -> str:
    # Slack has no way to escape a backtick, and reads <...> inside code too.
    return text.replace("`", "'").replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


class _SlackMarkup:
    def code(self, text: str, limit: int = 200) -> str:
        return f"`{_for_slack(one_line(text, limit))}`"

    def bold(self, text: str) -> str:
        return f"*{text}*"

    def link(self, label: str, url: str | None, target: str = "log") -> str:
        if not (url and ADDRESS.fullmatch(url)):
            return label
        # Slack formats nothing inside a link's label.
        return f"{label} (<{url}|{target}>)" if "`" in label else f"<{url}|{label}>"

    def folded(self, title: str, lines: Sequence[str]) -> str:
        # Slack has no markup for a fold.
        return "```" + _for_slack("\n".join(quoted(lines))) + "```"


SLACK: Markup = _SlackMarkup()


def ping_message(text: ChatText, channel: str) -> ChatMessage:
    notice, plan = text.notice, text.plan
    settings = plan.rules.chat(notice.owner, Destination.SLACK)
    ids = settings.mentions if settings else ()
    mentions = " ".join(f"<!subteam^{id_}>" if id_.startswith("S") else f"<@{id_}>" for id_ in ids)
    top = _section([text.heading, mentions, *text.opening])
    buttons = _buttons(notice, plan) if notice.owed and not text.is_reply else []
    for detail in DETAILS:
        blocks = [*top, *_sections([*text.causes(detail), text.closing]), *buttons]
        if _fits(blocks):
            break
    # What notifications show. It holds nothing from a log, since Slack links addresses in it.
    label = subject_label(plan.subject)
    title = " ".join(filter(None, (text.state, label and f"({label})", mentions)))
    thread = plan.ledger.account(notice.owner).chat(Destination.SLACK).thread
    return _message(
        notice.owner, channel, title, blocks, thread.id if thread and text.is_reply else None
    )


def plain_message(
    team: str, channel: str, title: str, drafts: Iterable[list[list[str]]]
) -> ChatMessage:
    for paragraphs in drafts:
        blocks = _sections(paragraphs)
        if _fits(blocks) and all(_length("\n".join(lines)) <= MAX_SECTION for lines in paragraphs):
            break
    return _message(team, channel, title, blocks)


def preview_slack(result: Result, rules: Rules) -> str:
    """The messages that local results would make. A team without a channel gets an empty one."""
    plan = preview_plan(result, rules)
    messages = [
        ping_message(first_text(notice, plan, SLACK), team.slack.channel if team.slack else "")
        for notice in plan.notices
        if (team := rules.teams.get(notice.owner)) and (notice.owed or notice.faults)
    ]
    return json_document(messages=[message.as_json for message in messages])


def _message(
    team: str, channel: str, title: str, blocks: list[Block], thread_ts: str | None = None
) -> ChatMessage:
    sections = (block["text"]["text"] for block in blocks if block["type"] == "section")
    body = {"text": title, "blocks": blocks, "thread_ts": thread_ts}
    return ChatMessage(team=team, channel=channel, body=body, shown=unescape("\n".join(sections)))


def _section(lines: Sequence[str]) -> list[Block]:
    """A block of the lines that fit. They are dropped whole, as a cut could open a code span."""
    kept: list[str] = []
    for line in filter(None, lines):
        if sum(map(_length, kept)) + len(kept) + _length(line) <= MAX_SECTION:
            kept.append(line)
    text = {"type": "mrkdwn", "text": "\n".join(kept), "verbatim": True}
    return [{"type": "section", "text": text}] if kept else []


def _sections(paragraphs: Iterable[Sequence[str]]) -> list[Block]:
    return [block for lines in paragraphs for block in _section(lines)]


def _fits(blocks: Sequence[Block]) -> bool:
    return _length(json.dumps(blocks, ensure_ascii=False)) <= MAX_MESSAGE


def _length(text: str) -> int:
    # Slack does not say what it counts, so take the larger unit.
    return len(text.encode())


def _buttons(notice: Notice, plan: Plan) -> list[Block]:
    subject = plan.subject
    if not plan.situation.buttons or subject.closed:
        return []
    value = {"repo": subject.repo, "number": subject.number, "team": notice.owner}
    offered = (("ack", "Acknowledge", notice.ack is None), ("mute", "Mute", not notice.muted))
    elements = [
        {
            "type": "button",
            "action_id": action,
            "text": {"type": "plain_text", "text": label},
            "value": json.dumps({**value, "incident": subject.is_incident}),
        }
        for action, label, useful in offered
        if useful
    ]
    return [{"type": "actions", "elements": elements}] if elements else []
