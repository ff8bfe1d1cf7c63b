"""Gives the failures of a pull request their verdicts, and fetches only the evidence they need."""

from collections.abc import Sequence

from router.model.github import ChangedFile, Issue, Pull
from router.model.ledger import Ledger
from router.reconcile.services import Services
from router.services.parallel import pool
from router.sources import posts
from router.sources.config import Config
from router.sources.source import Source
from router.triage.jobs import JobResult, JobState
from router.triage.known import KnownIssues
from router.triage.verdicts import triage


def judge(
    services: Services,
    config: Config,
    pull: Pull,
    files: Sequence[ChangedFile],
    source: Source,
    ledger: Ledger,
) -> tuple[list[JobResult], Sequence[Issue]]:
    """The judged results, and the open issues that announce an outage of CI."""
    repository, rules = services.repository, config.rules
    added = (file.filename for file in files if file.status in ("added", "renamed", "copied"))
    found = source.results(config.ownership.with_files(added), ledger)
    if not any(result.state == JobState.FAILED for result in found.jobs):
        return list(found.jobs), ()
    with pool() as threads:
        labelled = threads.submit(posts.labelled_issues, repository)
        incidents = posts.incidents(repository, config.bots, "open") if rules.incidents else []
    known = KnownIssues(labelled.result(), config.flaky, pull)
    return triage(found, rules, known, incidents), known.sevs
