"""Keeps the CI health issue, whose marker holds the history. Only trunk's reconcile writes it."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from router.model.errors import ServiceError
from router.model.history import History
from router.model.identity import ProblemKey, key_of
from router.model.marker import write_marker
from router.plan.health import HealthItem
from router.plan.standing import told_of_fixes
from router.reconcile.services import Services
from router.reconcile.survey import Survey
from router.render.compose import ROOM
from router.render.health import TITLE, render_health
from router.triage.verdicts import UNEXCUSED

# Long enough for the Action's schedule to make the edits, a few hours' rate limit at a time.
OUTDATED_SECONDS = 6 * 3600
MAX_OUTDATED = 100
# With no other change, the issue is rewritten only to save every pull request this many comments.
WORTH_A_WRITE = 50


def outdated_pulls(survey: Survey, newly_filed: Collection[ProblemKey], now: int) -> History:
    """The history, with the pull requests that should now name a fix or link to an issue."""
    history, before = survey.history, survey.stored.history or History()
    numbers = {number for number, _, _ in told_of_fixes(history) - told_of_fixes(before)}
    for sighting in history.sightings:
        if key_of(sighting.failure) in newly_filed:
            is_excused = sighting.pull and sighting.failure.verdict not in UNEXCUSED
            numbers.update(
                [sighting.pull] if is_excused and not sighting.recovered else sighting.met_by
            )
    recent = {number: at for number, at in before.outdated.items() if at > now - OUTDATED_SECONDS}
    return replace(history, outdated=recent | dict.fromkeys(sorted(numbers)[-MAX_OUTDATED:], now))


def store_health(
    services: Services, survey: Survey, history: History, items: Sequence[HealthItem]
) -> None:
    repository, issue, stored = services.repository, survey.health, survey.stored
    is_busy = survey.comments_read >= WORTH_A_WRITE
    if not (
        services.runtime.send
        and repository.about.has_issues
        and (issue or history.sightings or is_busy)
    ):
        return
    kept = services.with_cache(stored, survey.timelines.newest_runs())
    text = render_health(items, repository.default_branch, ROOM)

    def body(history: History) -> str:
        return f"{write_marker(replace(kept, history=history))}\n{text}"

    try:
        issue = issue or (survey.closed_issues().health or (None,))[0]
        if issue is None:
            create = partial(repository.create_issue, TITLE, body(history))
            services.late_posts.create_once(TITLE, create)
            return
        # How far it has read is not worth a write, since reading again changes nothing.
        before = stored.history or history
        unread = replace(history, read_until=before.read_until, runs_read=before.runs_read)
        if issue.state != "open" or issue.body != body(history if is_busy else unread):
            repository.edit_issue(issue.number, body=body(history), state="open")
    except ServiceError as error:
        services.diagnostics.failed("the CI health issue", error)
