"""Discord's Markdown. A message is plain `content`, since a reader can switch embeds off."""

from collections.abc import Iterable, Sequence

from router.model.accounts import Destination
from router.render.chat import ChatText
from router.render.facts import Detail
from router.render.markup import ADDRESS, Markup, one_line, quoted
from router.render.messages import ChatMessage

# Limits and flags: discord/discord-api-docs, `resources/webhook.mdx` and `resources/message.mdx`.
MAX_CONTENT = 2000
NO_LINK_PREVIEWS = 4
DETAILS = (
    Detail(4, 3, 300, excerpts=1),
    Detail(4, 3, 300),
    *(Detail(causes, 1, 200) for causes in (4, 3, 2, 1)),
)


def _inert(text: str) -> str:
    # Discord cannot escape a backtick in code, and a "](" there could end an earlier link's label.
    return text.replace("`", "'").replace("](", "] (")


class _DiscordMarkup:
    def code(self, text: str, limit: int = 200) -> str:
        return f"`{_inert(one_line(text, limit))}`"

    def bold(self, text: str) -> str:
        return f"**{text}**"

    def link(self, label: str, url: str | None, target: str = "log") -> str:
        if not (url and ADDRESS.fullmatch(url)):
            return label
        # A bracket in a label ends it even inside code, so untrusted text stays outside.
        return f"{label} ([{target}]({url}))" if "`" in label else f"[{label}]({url})"

    def folded(self, title: str, lines: Sequence[str]) -> str:
        return "```\n" + _inert("\n".join(quoted(lines))) + "\n```"


DISCORD: Markup = _DiscordMarkup()


def ping_message(text: ChatText, channel: str) -> ChatMessage:
    settings = text.plan.rules.chat(text.notice.owner, Destination.DISCORD)
    ids = settings.mentions if settings else ()
    top = [text.heading, " ".join(f"<@{id_}>" for id_ in ids)]
    drafts = ([top, text.opening, *text.causes(detail), text.closing] for detail in DETAILS)
    return _message(text.notice.owner, channel, drafts, ids)


def plain_message(
    team: str, channel: str, title: str, drafts: Iterable[list[list[str]]]
) -> ChatMessage:
    return _message(team, channel, drafts, ())


def _message(
    team: str, channel: str, drafts: Iterable[Sequence[Sequence[str]]], ids: Sequence[str]
) -> ChatMessage:
    """The first draft that fits. Failing that, the last one loses its longest lines, whole."""
    for paragraphs in drafts:
        lines = [line for paragraph in paragraphs for line in paragraph if line]
        if _fits(lines):
            break
    # The heading and the mentions go last, and before them each paragraph's lead, such as an error.
    top, leads = paragraphs[0], {paragraph[0] for paragraph in paragraphs if paragraph}
    while not _fits(lines):
        lines.remove(max(lines, key=lambda line: (line not in top, line not in leads, len(line))))
    content = "\n".join(lines)
    # An edit must repeat this, or Discord goes back to notifying every user that the text names.
    allowed = {
        "parse": [],
        "users": [id_ for id_ in ids if not id_.startswith("&")],
        "roles": [id_[1:] for id_ in ids if id_.startswith("&")],
    }
    body = {"content": content, "allowed_mentions": allowed, "flags": NO_LINK_PREVIEWS}
    return ChatMessage(team=team, channel=channel, body=body, shown=content)


def _fits(lines: Sequence[str]) -> bool:
    # Discord does not say what a character is, so an emoji counts as two, as in JavaScript.
    return len("\n".join(lines).encode("utf-16-le")) // 2 <= MAX_CONTENT
