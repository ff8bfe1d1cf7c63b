"""A digest, for the terminal and for a chat."""

from collections.abc import Iterator, Sequence

from router.model.inert import plain, shorten
from router.plan.digest import TOPICS, Digest, Item
from router.render.markup import Markup, name
from router.render.terminal import Style, paint
from router.render.wording import counted, left_out

ITEMS_SHOWN = 8


def digest_text(digests: Sequence[Digest], days: int, *, colour: bool) -> str:
    def lines() -> Iterator[str]:
        for digest in digests:
            yield paint(plain(digest.owner), Style.TEAM, colour=colour)
            for topic, items in digest.topics.items():
                yield f"  {paint(TOPICS[topic], Style.BOLD, colour=colour)}"
                for item in items[:ITEMS_SHOWN]:
                    what = shorten(plain(": ".join(filter(None, (item.branch, item.name)))), 200)
                    yield f"    - {what}{_times(item)}  {item.url or ''}"
                    if item.error:
                        yield f"      {shorten(plain(item.error), 200)}"
                yield from left_out(items, ITEMS_SHOWN, "    ")
            yield ""

    return "\n".join(lines()).rstrip() or f"Nothing to report from the last {counted(days, 'day')}."


def digest_title(digest: Digest, repo: str, days: int, markup: Markup) -> str:
    return f"{name(digest.owner, markup)}: CI digest for the last {counted(days, 'day')} in {repo}"


def digest_drafts(digest: Digest, title: str, markup: Markup) -> Iterator[list[list[str]]]:
    """A digest's paragraphs for a chat, in ever shorter versions."""
    for most in range(ITEMS_SHOWN, -1, -1):
        topics = (
            [
                markup.bold(TOPICS[topic]),
                *(_row(i, markup) for i in items[:most]),
                *left_out(items, most),
            ]
            for topic, items in digest.topics.items()
        )
        yield [[markup.bold(title)], *topics]


def _row(item: Item, markup: Markup) -> str:
    target = "issue" if "/issues/" in (item.url or "") else "log"
    error = f": {markup.code(item.error, 100)}" if item.error not in item.name else ""
    branch = f"{markup.code(item.branch, 60)}: " if item.branch else ""
    link = markup.link(markup.code(item.name, 120), item.url, target)
    return f"• {branch}{link}{error}{_times(item)}"


def _times(item: Item) -> str:
    return f" ({item.count:,} times)" if item.count > 1 else ""
