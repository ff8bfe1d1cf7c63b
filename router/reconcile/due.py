"""Finds the work that no event will bring."""

from datetime import UTC, datetime

from router.model.github import seconds
from router.model.history import WINDOW_SECONDS, History
from router.model.ledger import Ledger
from router.plan.breaks import runs_needed
from router.plan.standing import standing_problems
from router.reconcile.judge import Judgement
from router.reconcile.services import Services
from router.rules import Rules
from router.sources import posts
from router.sources.config import Config
from router.triage.incidents import OpenIssues
from router.triage.sightings import by_problem, key_of, with_pulls

# A schedule looks at the summaries that changed within this, plus the longest escalation delay.
WAKE_SECONDS = WINDOW_SECONDS + 24 * 3600


def awaits_issue(ledger: Ledger, number: int, judged: Judgement, rules: Rules, now: int) -> bool:
    """Whether a failure here is due for an issue, which only trunk's reconcile opens."""
    if not (rules.incidents and ledger.pull and judged.history.sightings):
        return False
    history = with_pulls(judged.history, [(number, ledger.pull, ledger.sightings)], now)
    due, sightings = standing_problems(history, rules), by_problem(history.sightings)
    issues = OpenIssues(judged.issues.incidents)
    return any(
        key_of(failure) in due or runs_needed(failure, sightings.get(key_of(failure), ())) == 1
        for result in judged.results
        for failure in (sighting.failure for sighting in result.sightings)
        if not issues.listing(failure)
    )


def due_pulls(services: Services, config: Config) -> list[int]:
    """For a schedule: the pull requests whose `wake_at` has come, or that are outdated."""
    repository, now = services.repository, services.now
    delays = (team.escalate.after for team in config.rules.teams.values() if team.escalate)
    since = now - WAKE_SECONDS - max((delay.total_seconds() for delay in delays), default=0)
    health = (
        posts.own_issues(repository, config.bots, "open").health if config.rules.incidents else None
    )
    outdated = ((health and health[1].history) or History()).outdated
    comments = repository.comments_since(datetime.fromtimestamp(since, UTC))
    return [
        comment.number
        for comment, ledger in posts.summaries(comments, config.bots)
        if (ledger.wake_at and ledger.wake_at <= now)
        or seconds(comment.updated_at) <= outdated.get(comment.number, 0)
    ]
