"""The overview of a repository's CI: what is red, what is flaky, since when, and whose it is."""

from collections.abc import Mapping

from msgspec import Struct

from router.model.failure import Failure
from router.model.history import History
from router.model.identity import ProblemKey
from router.model.incident import IssueKind
from router.plan.breaks import FLAKE_RUNS
from router.plan.standing import standing_problems, times_seen
from router.rules import Rules
from router.triage.history import flakes_among
from router.triage.sightings import by_problem


class HealthItem(Struct, frozen=True, kw_only=True):
    """One test or job that is red or flaky."""

    kind: IssueKind
    failure: Failure
    # Within the history's window.
    times: int
    # Seconds since the epoch.
    since: int
    last: int
    # Of the newest sighting.
    url: str | None
    # Its number and address, if it has one.
    issue: tuple[int, str] | None


def overview(
    history: History, issues: Mapping[ProblemKey, tuple[int, str]], rules: Rules
) -> list[HealthItem]:
    """A failure that only one pull request has shown is that pull request's, and is left out."""
    due, items = standing_problems(history, rules), []
    for key, sightings in by_problem(history.sightings).items():
        red = [sighting for sighting in sightings if not (sighting.pull or sighting.gone)]
        kind = due[key].kind if key in due else None
        if red and not (kind is IssueKind.FLAKY and red[0].runs < FLAKE_RUNS):
            kind, sightings = IssueKind.TRUNK, red
        elif kind is None and flakes_among(sightings):
            kind = IssueKind.FLAKY
        if kind:
            item = HealthItem(
                kind=kind,
                failure=sightings[0].failure,
                times=times_seen(sightings),
                since=min(sighting.since or sighting.at for sighting in sightings),
                last=sightings[0].at,
                url=sightings[0].step_url or sightings[0].url,
                issue=issues.get(key),
            )
            items.append(item)
    return sorted(items, key=lambda item: (-item.times, item.since))
