"""`owner-router replay`: how many pings the rules would have sent, and how deserved they look."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import click
from msgspec import Struct

from router.cli import options, remote
from router.cli.output import emit, finish, use_colour, warn
from router.cli.progress import progress
from router.model.history import DAY, HOUR, WINDOW_SECONDS
from router.model.inert import plain, shorten
from router.plan.progress import label
from router.reconcile.services import Services
from router.render.json import json_document
from router.render.terminal import Style, paint
from router.render.wording import counted, distinct, moment
from router.reports.replay import Replay, replay_recent

MAX_ROWS = 30
_JUDGEMENTS = {True: "deserved", False: "needless", None: "not judged"}


class _Score(Struct, frozen=True, kw_only=True):
    owner: str
    pings: int
    pull_requests: list[int]
    issue_pings: int
    pings_a_week: float
    deserved: int
    needless: int
    unheard: int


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
    """Score the pings that recent CI results would have caused.

    It plays the newest pull requests, and the watched branches over the same time, and judges each
    ping by what happened next. It writes nothing, and needs GITHUB_TOKEN for reading only.
    """
    # `hold` is called before each request, from many threads. Appending to a list is atomic.
    requests: list[None] = []
    runtime = replace(remote.make_runtime(owners, send=False), hold=lambda: requests.append(None))
    services = Services(runtime, repo)
    config = services.load_config()
    with progress("Replaying", 100) as advance:
        found = replay_recent(services, config, last, advance)
    found.problems = list(dict.fromkeys(found.problems))
    if output_format == "json":
        emit(_json(found, len(requests)))
    else:
        emit("\n".join(_lines(found, config.rules.teams, len(requests))))
    warn(distinct(found.warnings))
    finish(found.problems)


def _scores(found: Replay) -> list[_Score]:
    """A score for each owner who was pinged or had an unheard break, the most pinged first."""
    unheard = Counter(owner for each in found.unheard for owner in each.owners)
    weeks = max(found.until - found.since, HOUR) / WINDOW_SECONDS
    scores = []
    for owner in {*unheard, *(ping.owner for ping, _ in found.pings)}:
        pings = [(ping, sequel) for ping, sequel in found.pings if ping.owner == owner]
        score = _Score(
            owner=owner,
            pings=len(pings),
            pull_requests=sorted({ping.pull for ping, _ in pings if ping.pull}),
            issue_pings=sum(not ping.pull for ping, _ in pings),
            pings_a_week=round(len(pings) / weeks, 1),
            deserved=sum(sequel.deserved is True for _, sequel in pings),
            needless=sum(sequel.deserved is False for _, sequel in pings),
            unheard=unheard[owner],
        )
        scores.append(score)
    return sorted(scores, key=lambda score: (-score.pings, score.owner))


def _json(found: Replay, requests: int) -> str:
    return json_document(
        pull_requests=found.pulls,
        with_failures=found.red_pulls,
        branches=sorted(found.branches),
        since=found.since,
        until=found.until,
        owners=_scores(found),
        pings=[
            {"owner": ping.owner, "at": ping.at, "pull_request": ping.pull, "branch": ping.branch}
            | {"failures": distinct(map(label, ping.failures)), "sequel": sequel.name.lower()}
            | {"deserved": sequel.deserved}
            for ping, sequel in found.pings
        ],
        unheard=[
            {"branch": each.branch, "test": each.failure.test, "job": each.failure.job}
            | {"owners": each.owners, "since": each.since, "until": each.until}
            | {"reason": each.reason}
            for each in found.unheard
        ],
        not_pinged=Counter(found.silences.values()),
        unowned=[
            {"pull_request": number, "test": f.test, "path": f.path, "jobs": f.jobs}
            for number, f in found.unowned.values()
        ],
        requests=requests,
        retry_at=found.retry_at,
        problems=found.problems,
    )


def _lines(found: Replay, teams: Iterable[str], requests: int) -> Iterator[str]:
    total = counted(len(found.pings), "ping")
    span = found.until - found.since
    yield f"{counted(found.pulls, 'pull request')}, {found.red_pulls:,} with failures: {total}."
    branches = shorten(plain(", ".join(sorted(found.branches))), 200) or "none had a run"
    yield f"Watched branches: {branches}."
    yield f"{_duration(span)} from {moment(found.since)}, in {counted(requests, 'request')}."
    if found.pings and span < WINDOW_SECONDS:
        yield "That is under a week, so the weekly figures are rough. A larger --last covers more."
    scores = [
        f"{s.pings:>5}  {s.pings_a_week:>7,.1f}  {s.deserved:>8}  {s.needless:>8}  {s.unheard:>7}"
        f"  {plain(s.owner):<16}  {_places(s)}".rstrip()
        for s in _scores(found)
    ]
    yield from _section("Pings   A week  Deserved  Needless  Unheard  Owner", scores, len(scores))
    if unpinged := sorted(set(teams) - {ping.owner for ping, _ in found.pings}):
        yield f"No ping for {plain(', '.join(unpinged))}."
    sequels = Counter(sequel for _, sequel in found.pings).most_common()
    rows = [f"{n:>5}  {_JUDGEMENTS[sequel.deserved]}: {sequel.text}" for sequel, n in sequels]
    yield from _section("How the pings were judged, by what happened next", rows)
    rows = [
        f"  {shorten(plain(f'{each.branch}: {each.failure.test or each.failure.job}'), 200)} "
        f"({plain(', '.join(each.owners))}), "
        f"{_duration((each.until or found.until) - each.since)}{'' if each.until else ' so far'}: "
        f"{each.reason.text}"
        for each in sorted(found.unheard, key=lambda each: each.since - (each.until or found.until))
    ]
    yield from _section("Red and unheard on a watched branch: still, or for over four hours", rows)
    rows = [f"{n:>5}  {why.text}" for why, n in Counter(found.silences.values()).most_common()]
    yield from _section("Failures that pinged nobody on their pull request", rows)
    places = (f.path or f.test or f"job {', '.join(f.jobs)}" for _, f in found.unowned.values())
    rows = [f"{n:>5}  {shorten(plain(place), 200)}" for place, n in Counter(places).most_common()]
    yield from _section("Unowned: add these to a team's `paths` or `jobs`", rows)


def _section(title: str, rows: list[str], most: int = MAX_ROWS) -> Iterator[str]:
    if rows:
        yield "\n" + paint(title, Style.TEAM, colour=use_colour())
    yield from rows[:most]
    if len(rows) > most:
        yield f"  … and {len(rows) - most:,} more; --format json lists them all"


def _places(score: _Score) -> str:
    issues = [f"{score.issue_pings:,} in issues"] if score.issue_pings else []
    pulls = shorten(" ".join(f"#{number}" for number in score.pull_requests), 30)
    return ", ".join(filter(None, [pulls, *issues]))


def _duration(seconds: int) -> str:
    return f"{seconds / DAY:.1f} days" if seconds >= DAY else f"{seconds / HOUR:.1f} hours"
