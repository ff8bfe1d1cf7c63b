"""Gathers, per team, what never earned a ping."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import islice
from typing import TypeVar

from router.model.github import Run
from router.model.history import DAY
from router.model.incident import IssueKind
from router.plan.continuity import with_present_names
from router.plan.digest import Digest, digests
from router.reconcile.services import Services
from router.rules.words import matches_words
from router.services.github.repository import timestamp
from router.services.parallel import each
from router.sources import posts
from router.sources.config import Config
from router.sources.runs import TRUNK_EVENTS, JobReader, is_branch_run, is_ci
from router.triage.jobs import JobResult
from router.triage.known import KnownIssues
from router.triage.sightings import with_present_owners
from router.triage.standing import standing_problems
from router.triage.verdicts import Triage

T = TypeVar("T")

# These keep a digest well inside the Actions token's 1,000 requests an hour.
MAX_LISTED = 1000
MAX_RUNS = 60
MAX_LOGS = 200
MAX_GREEN_LOGS = 100


def gather(services: Services, config: Config, days: int) -> list[Digest]:
    """Each team's digest of the last `days`.

    It reads the runs that were run again, trunk's red runs, the green jobs of trunk's newest runs,
    and the bot's open issues.
    """
    repository = services.repository
    branch = repository.default_branch
    reader = JobReader(services.ci.actions, config.ownership)
    since = f">={timestamp(services.runtime.clock() - timedelta(days=days))}"
    queries = [{"event": "pull_request"}, *({"branch": branch, "event": e} for e in TRUNK_EVENTS)]
    listings = each(
        lambda q: list(islice(repository.runs(created=since, **q), MAX_LISTED)), queries
    )
    runs = sorted(
        {r.id: r for rs in listings for r in rs if is_ci(r)}.values(), key=lambda r: -r.id
    )
    trunk = [
        run for run in runs if run.head_branch == branch and is_branch_run(run, repository.name)
    ]

    on_trunk = {run.id for run in trunk}
    wanted = [run for run in runs if run.run_attempt > 1 or (run.failed and run.id in on_trunk)]
    wanted = _first(wanted, MAX_RUNS, "red or re-run runs", services)
    attempts = [
        attempt
        for found in each(lambda run: reader.attempts([run]), wanted)
        for attempt in found
        if (attempt.previous and attempt.job.passed)
        or (attempt.job.failed and attempt.run.id in on_trunk)
    ]
    results = reader.results(
        _first(attempts, MAX_LOGS, "logs of failed jobs", services), retries=True
    )
    results += _green_results(services, reader, trunk, config.rules.digest_jobs)

    known = KnownIssues(posts.labelled_issues(repository), config.flaky)
    judged = list(map(Triage(rules=config.rules, known=known, now=services.now).judged, results))
    own = posts.own_issues(repository, config.bots, "open")
    history = with_present_owners(own.history, config.ownership)
    problems = standing_problems(history, config.rules, services.now)
    # A break lasts until its job passes, however long ago that job last ran.
    start = services.now - days * DAY
    recent = [p for p in problems if p.kind is IssueKind.TRUNK or p.newest.at >= start]
    failures = [problem.failure for problem in problems]
    issues = [
        (i, with_present_names(ledger, failures, config.rules)) for i, ledger in own.incidents
    ]
    return digests(judged, issues, recent, config.rules, branch)


def _green_results(
    services: Services, reader: JobReader, trunk: Sequence[Run], patterns: Sequence[str]
) -> list[JobResult]:
    """The results of the passed jobs in each workflow's newest run, whose tests may have failed."""
    newest = {run.workflow_id: run for run in reversed(trunk) if run.passed or run.failed}
    green = [
        attempt
        for attempt in reader.attempts(list(newest.values()))
        if attempt.job.passed and (not patterns or matches_words(patterns, attempt.name))
    ]
    what = "logs of green jobs (`digest_jobs` picks the ones to read)"
    return reader.results(_first(green, MAX_GREEN_LOGS, what, services), green=True)


def _first(items: list[T], most: int, what: str, services: Services) -> list[T]:
    """The first `most` items. If any are left out, a warning says so and calls them `what`."""
    if len(items) > most:
        services.diagnostics.warnings.append(
            f"The digest rests on the first {most} of {len(items)} {what}."
        )
    return items[:most]
