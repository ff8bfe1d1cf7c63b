"""`owner-router replay`: how much noise the rules would have made."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from router.cli import options, remote
from router.cli.output import emit, finish, use_colour
from router.cli.progress import progress
from router.model.inert import plain, shorten
from router.reconcile.services import Services
from router.render.json import json_document
from router.render.terminal import Style, paint
from router.render.wording import counted
from router.reports.replay import Replay, recent_pulls, replay_pulls

MAX_ROWS = 30


@click.command()
@remote.repo_option
@click.option(
    "--last",
    type=click.IntRange(1, 1000),
    default=20,
    show_default=True,
    metavar="N",
    help="How many of the newest pull requests to replay.",
)
@options.format_option("text", "json")
@remote.owners_option
def replay(repo: str, last: int, output_format: str, owners: Path | None) -> None:
    """Count the pings that recent pull requests would have caused.

    A dry run, to make before you switch --send on. Needs GITHUB_TOKEN, for reading only.
    """
    services = Services(remote.make_runtime(owners, send=False), repo)
    config = services.load_config()
    pulls = recent_pulls(services, last)
    with progress("Replaying", len(pulls)) as advance:
        found = replay_pulls(services, config, pulls, advance)
    emit(_json(found) if output_format == "json" else "\n".join(_lines(found)))
    finish(found.problems)


def _json(found: Replay) -> str:
    return json_document(
        pull_requests=found.pulls,
        with_failures=found.red_pulls,
        owners=[
            {"owner": owner, "pings": len(numbers), "pull_requests": sorted(set(numbers))}
            for owner, numbers in _by_noise(found)
        ],
        not_pinged=dict(found.spared),
        unowned=[
            {"pull_request": number, "test": f.test, "path": f.path, "jobs": f.jobs}
            for number, f in found.unowned
        ],
        problems=found.problems,
    )


def _by_noise(found: Replay) -> list[tuple[str, list[int]]]:
    return sorted(found.pings.items(), key=lambda pair: (-len(pair[1]), pair[0]))


def _lines(found: Replay) -> Iterator[str]:
    def title(text: str) -> str:
        return "\n" + paint(text, Style.TEAM, colour=use_colour())

    total = counted(sum(map(len, found.pings.values())), "ping")
    yield f"{counted(found.pulls, 'pull request')}, {found.red_pulls:,} with failures: {total}."
    if found.pings:
        yield title("Pings")
    for owner, numbers in _by_noise(found):
        pulls = " ".join(f"#{number}" for number in sorted(set(numbers)))
        yield f"  {len(numbers):>5}  {plain(owner):<20}  {shorten(pulls, 60)}"
    if found.spared:
        yield title("Failures that pinged nobody")
    yield from (f"  {count:>5}  {reason.text}" for reason, count in found.spared.most_common())
    places = Counter(f.path or f.test or f"job {', '.join(f.jobs)}" for _, f in found.unowned)
    if places:
        yield title("Unowned: add these to a team's `paths` or `jobs`")
    for place, count in places.most_common(MAX_ROWS):
        yield f"  {count:>5}  {shorten(plain(place), 200)}"
    if len(places) > MAX_ROWS:
        yield f"  … and {len(places) - MAX_ROWS:,} more; --format json lists them all"
