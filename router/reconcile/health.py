"""Keeps the CI health issue, whose marker holds the history. Only branches write it."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from router.model.errors import ServiceError
from router.model.failure import Verdict
from router.model.github import Issue
from router.model.history import HEALTH_TITLE, HOUR, History
from router.model.identity import ProblemKey
from router.model.ledger import READING, Ledger
from router.model.marker import with_note, write_marker
from router.reconcile.services import Services
from router.render.compose import ROOM
from router.render.health import render_health
from router.sources.posts import OwnIssues
from router.triage.sightings import by_problem
from router.triage.standing import StandingProblem
from router.triage.verdicts import UNEXCUSED

# Long enough for the Action to make the edits, a few hours' rate limit at a time.
OUTDATED_SECONDS = 6 * HOUR
MAX_OUTDATED = 100
# With no other change, the issue is rewritten only to save every pull request this many comments.
WORTH_A_WRITE = 50
# The pauses in which a new issue may come to show in GitHub's listing.
LISTING_PAUSES = (0, 1, 2, 4, 8)


def with_outdated_pulls(
    history: History, before: History, newly_filed: Collection[ProblemKey], now: int
) -> History:
    """Notes the pull requests whose summaries should now name a fix or link to an issue."""
    numbers = {number for number, _, _ in _told_of_fixes(history) - _told_of_fixes(before)}
    for sighting in history.sightings:
        if sighting.key in newly_filed:
            is_excused = sighting.failure.verdict not in UNEXCUSED and not sighting.recovered
            numbers.update([sighting.pull] if sighting.pull and is_excused else sighting.met_by)
    recent = {number: at for number, at in before.outdated.items() if at > now - OUTDATED_SECONDS}
    return replace(history, outdated=recent | dict.fromkeys(sorted(numbers)[-MAX_OUTDATED:], now))


def _told_of_fixes(history: History) -> set[tuple[int, ProblemKey, str]]:
    """Each pull request that has met a break which its branch has since fixed, with the fix."""
    found = set()
    for (_, key), sightings in by_problem(history.sightings).items():
        theirs = [s.pull for s in sightings if s.pull and s.failure.verdict is Verdict.ELSEWHERE]
        for sighting in sightings:
            if sighting.fix:
                found |= {(pull, key, sighting.fix.commit) for pull in (*sighting.met_by, *theirs)}
    return found


def store_health(
    services: Services,
    own: OwnIssues,
    history: History,
    problems: Sequence[StandingProblem],
    runs: Collection[int],
    *,
    comments_read: int,
) -> None:
    """Writes the CI health issue if it has changed, with what was read of `runs` as a cache."""
    issue, stored = own.health or (None, Ledger())
    is_busy = comments_read >= WORTH_A_WRITE
    has_news = (
        history.sightings or history.snoozes or any(b.jobs for b in history.branches.values())
    )
    if not (issue or has_news or is_busy):
        return
    wake_at = min((log.wake_at for log in history.branches.values() if log.wake_at), default=None)
    kept = replace(services.with_cache(stored, runs), wake_at=wake_at, reading=READING)
    text = render_health(problems, services.repository.default_branch, ROOM)

    def body(history: History) -> str:
        marker = write_marker(replace(kept, history=history))
        return with_note(f"{marker}\n{text}", issue.body if issue else None)

    try:
        if issue is None:
            create_health(services, body(history))
        elif issue.state != "open" or issue.body != body(
            history if is_busy else _without_cursors(history, own.history)
        ):
            services.repository.edit_issue(issue.number, body=body(history), state="open")
        for twin in own.twins:
            services.repository.edit_issue(twin.number, state="closed", state_reason="not_planned")
    except ServiceError as error:
        services.diagnostics.failed("the CI health issue", error)


def _without_cursors(history: History, before: History) -> History:
    """The history with its reading positions as `before` has them.

    A change in those alone is not worth a write, since reading again does no harm.
    """
    for name, log in history.branches.items():
        earlier = before.log(name)
        is_same = log.runs_read.items() <= earlier.runs_read.items()
        runs_read = earlier.runs_read if is_same else log.runs_read
        history = history.with_log(name, read_at=earlier.read_at, runs_read=runs_read)
    return replace(history, read_until=before.read_until, opened=history.opened or before.opened)


def create_health(services: Services, body: str) -> Issue:
    """Opens the CI health issue, and waits until it is listed for the next reconcile to find."""
    repository = services.repository
    issue = services.late_posts.create_once(
        HEALTH_TITLE, partial(repository.create_issue, HEALTH_TITLE, body)
    )
    for pause in LISTING_PAUSES:
        if pause and not repository.client.retries.wait(pause):
            break
        listed = repository.issues(state="open", creator=issue.author, sort="updated")
        if any(each.number == issue.number for each in listed):
            break
    return issue
