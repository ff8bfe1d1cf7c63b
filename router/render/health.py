"""The CI health issue. It mentions nobody."""

from collections.abc import Iterator, Sequence

from router.model.incident import IssueKind
from router.plan.health import HealthItem
from router.render.facts import error_line
from router.render.markup import GITHUB, name, some
from router.render.wording import counted, moment

TITLE = "CI health"
MAX_ROWS = 25
_HEADINGS = {
    IssueKind.TRUNK: "Red on {trunk}",
    IssueKind.ELSEWHERE: "Failing on unrelated pull requests",
    IssueKind.FLAKY: "Flaky",
}
_INTRODUCTION = "What has failed in the last seven days through no single pull request's fault."
_FOOTER = (
    "<sub>owner-router keeps this issue up to date and stores those days' results in it, so please "
    "leave it open. `incidents: false` in owners.yaml turns it off.</sub>"
)


def render_health(items: Sequence[HealthItem], trunk: str, room: int) -> str:
    """`room` is in bytes."""
    for rows in (MAX_ROWS, 10, 3, 0):
        text = "\n\n".join([_INTRODUCTION, *_sections(items, trunk, rows), _FOOTER])
        if len(text.encode()) <= room:
            break
    return text


def _sections(items: Sequence[HealthItem], trunk: str, rows: int) -> Iterator[str]:
    if not items:
        yield "✅ Nothing is red or flaky."
    for kind, heading in _HEADINGS.items():
        if found := [item for item in items if item.kind is kind]:
            yield f"### {heading.format(trunk=GITHUB.code(trunk))} ({len(found):,})"
            rest = [f"- … and {len(found) - rows:,} more"] if len(found) > rows else []
            yield "\n".join([*map(_row, found[:rows]), *rest])


def _row(item: HealthItem) -> str:
    failure = item.failure
    owners = some(failure.teams or failure.cc, 3, lambda owner: name(owner, GITHUB))
    what = GITHUB.code(failure.test or next(iter(failure.jobs), ""), 160)
    parts = (
        f"Failed {counted(item.times, 'time')} since {moment(item.since)}",
        f"Owned by {owners}" if owners else "No owner",
        GITHUB.link(f"Issue {item.issue[0]}", item.issue[1]) if item.issue else "",
    )
    heading = f"{GITHUB.link(what, item.url)}: {error_line(failure, GITHUB, 120)}"
    return f"- {heading}\n  - {' · '.join(filter(None, parts))}"
