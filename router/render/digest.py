"""A digest, for the terminal and for Slack."""

from collections.abc import Iterator, Sequence

from router.model.inert import plain, shorten
from router.plan.digest import TOPICS, Digest, Item
from router.render.blocks import section
from router.render.markup import SLACK, name
from router.render.messages import SlackMessage
from router.render.terminal import Style, paint
from router.render.wording import counted

MAX_ITEMS = 8


def digest_text(digests: Sequence[Digest], days: int, *, colour: bool) -> str:
    def lines() -> Iterator[str]:
        for digest in digests:
            yield paint(plain(digest.owner), Style.TEAM, colour=colour)
            for topic, items in digest.topics.items():
                yield f"  {paint(TOPICS[topic], Style.BOLD, colour=colour)}"
                for item in items[:MAX_ITEMS]:
                    yield f"    - {shorten(plain(item.name), 200)}{_times(item)}  {item.url or ''}"
                yield from (f"    {line}" for line in _rest(items))
            yield ""

    return "\n".join(lines()).rstrip() or f"Nothing to report from the last {counted(days, 'day')}."


def digest_message(digest: Digest, repo: str, days: int, channel: str) -> SlackMessage:
    """It mentions nobody: none of this earned a ping."""
    text = f"{name(digest.owner, SLACK)}: the last {counted(days, 'day')} in {repo}"
    blocks = section([SLACK.bold(text)])
    for topic, items in digest.topics.items():
        rows = (
            f"• {SLACK.code(item.name, 120)}{_times(item)} {SLACK.link('open', item.url)}"
            for item in items[:MAX_ITEMS]
        )
        blocks += section([SLACK.bold(TOPICS[topic]), *rows, *_rest(items)])
    return SlackMessage(team=digest.owner, channel=channel, text=text, blocks=tuple(blocks))


def _times(item: Item) -> str:
    return f" ({item.count:,} times)" if item.count > 1 else ""


def _rest(items: Sequence[Item]) -> list[str]:
    return [f"… and {len(items) - MAX_ITEMS:,} more"] if len(items) > MAX_ITEMS else []
