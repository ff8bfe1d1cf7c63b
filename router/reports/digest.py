"""Gathers, per team, what never earned a ping."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import islice
from typing import TypeVar

from router.deliver import slack as threads
from router.model.errors import ServiceError
from router.model.github import Run
from router.plan.digest import Digest, digests
from router.reconcile.session import Session
from router.render.messages import SlackMessage
from router.rules.words import matches_words
from router.services.github.repository import timestamp
from router.services.parallel import each
from router.sources.actions import posts
from router.sources.actions.attempts import is_ci
from router.sources.actions.results import Reader
from router.sources.actions.trunk import TRUNK_EVENTS, is_trunk_run
from router.triage.jobs import JobResult
from router.triage.known import Known
from router.triage.verdicts import TrunkEvidence, triage

T = TypeVar("T")

# These keep a digest well inside the Actions token's 1,000 requests an hour.
MAX_LISTED = 1000
MAX_RUNS = 60
MAX_LOGS = 200
MAX_GREEN_LOGS = 100


def gather(session: Session, days: int) -> list[Digest]:
    """Reads re-run runs, trunk's red runs, and the green jobs of trunk's newest runs."""
    repository, setup = session.repository, session.setup()
    branch, reader = repository.default_branch, Reader(session.source, setup.ownership)
    since = f">={timestamp(session.runtime.clock() - timedelta(days=days))}"
    queries = [{"event": "pull_request"}, *({"branch": branch, "event": e} for e in TRUNK_EVENTS)]
    listings = each(
        lambda q: list(islice(repository.runs(created=since, **q), MAX_LISTED)), queries
    )
    runs = sorted(
        {r.id: r for rs in listings for r in rs if is_ci(r)}.values(), key=lambda r: -r.id
    )
    trunk = [run for run in runs if is_trunk_run(run, repository.name, branch)]

    on_trunk = {run.id for run in trunk}
    telling = [run for run in runs if run.run_attempt > 1 or (run.failed and run.id in on_trunk)]
    telling = _first(telling, MAX_RUNS, "red or re-run runs", session)
    attempts = [
        attempt
        for found in each(lambda run: reader.attempts([run]), telling)
        for attempt in found
        if attempt.retried or (attempt.job.failed and attempt.run.id in on_trunk)
    ]
    results = reader.results(
        _first(attempts, MAX_LOGS, "logs of failed jobs", session), retries=True
    )
    results += _green_results(session, reader, trunk)

    known = Known(session.known_issues(), setup.flaky)
    judged = [triage(result, setup.rules, known, TrunkEvidence()) for result in results]
    return digests(judged, posts.incidents(repository, session.bots(), "open"), setup.rules)


def send(session: Session, messages: Iterable[SlackMessage], days: int) -> None:
    """Once a day at most, where the channel's history can tell."""
    assert session.slack
    day = session.runtime.clock().date()
    for message in messages:
        key = f"digest/{session.repository.name}/{message.team}/{day}/{days}"
        try:
            earlier = session.slack.posted_since(message.channel, session.now - threads.DAY_SECONDS)
            if not any(posted.payload.get("key") == key for posted in earlier):
                session.slack.post(message.channel, message.text, message.blocks, {"key": key})
        except ServiceError as error:
            session.problems.append(threads.problem(message.team, message.channel, error))


def _green_results(session: Session, reader: Reader, trunk: Sequence[Run]) -> list[JobResult]:
    newest = {run.name: run for run in reversed(trunk) if run.passed or run.failed}
    patterns = session.rules.digest_jobs
    green = [
        attempt
        for attempt in reader.attempts(list(newest.values()))
        if attempt.job.passed and (not patterns or matches_words(patterns, attempt.name))
    ]
    what = "logs of green jobs (`digest_jobs` picks the ones to read)"
    return reader.results(_first(green, MAX_GREEN_LOGS, what, session), green=True)


def _first(items: list[T], most: int, what: str, session: Session) -> list[T]:
    if len(items) > most:
        session.warnings.append(f"The digest rests on the first {most} of {len(items)} {what}.")
    return items[:most]
