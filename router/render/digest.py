"""A digest, for the terminal and for Slack."""

from collections.abc import Iterator, Sequence

from router.model.inert import plain, shorten
from router.plan.digest import TOPICS, Digest, Item
from router.render.blocks import MAX_SECTION, fits, section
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
                    if item.error:
                        yield f"      {shorten(plain(item.error), 200)}"
                yield from (f"    {line}" for line in _rest(items, MAX_ITEMS))
            yield ""

    return "\n".join(lines()).rstrip() or f"Nothing to report from the last {counted(days, 'day')}."


def digest_message(digest: Digest, repo: str, days: int, channel: str) -> SlackMessage:
    """It mentions nobody: none of this earned a ping."""
    period = f"the last {counted(days, 'day')}"
    text = f"{name(digest.owner, SLACK)}: CI digest for {period} in {repo}"
    for most in range(MAX_ITEMS, -1, -1):
        topics = [
            [SLACK.bold(TOPICS[topic]), *map(_row, items[:most]), *_rest(items, most)]
            for topic, items in digest.topics.items()
        ]
        blocks = [block for lines in ([SLACK.bold(text)], *topics) for block in section(lines)]
        if fits(blocks) and all(len("\n".join(lines).encode()) <= MAX_SECTION for lines in topics):
            break
    return SlackMessage(team=digest.owner, channel=channel, text=text, blocks=tuple(blocks))


def _row(item: Item) -> str:
    target = "issue" if "/issues/" in (item.url or "") else "log"
    error = f": {SLACK.code(item.error, 100)}" if item.error not in item.name else ""
    return f"• {SLACK.link(SLACK.code(item.name, 120), item.url, target)}{error}{_times(item)}"


def _times(item: Item) -> str:
    return f" ({item.count:,} times)" if item.count > 1 else ""


def _rest(items: Sequence[Item], shown: int) -> list[str]:
    return [f"… and {len(items) - shown:,} more"] if len(items) > shown else []
