"""Finds the outside checks whose events may have been lost. GitHub lists them only by commit."""

from collections.abc import Collection, Iterator
from itertools import islice, takewhile

from msgspec.structs import replace

from router.model.errors import BrokenRulesError, MissingRulesError
from router.model.github import seconds
from router.reconcile.services import Services
from router.server.events import check_trigger
from router.server.work import Reconcile, Trigger

# A pull request that was changed this long before the last sweep may still have had checks running.
LONGEST_CHECK_SECONDS = 12 * 3600
# Each commit costs two requests or more.
MAX_PULLS = 50
BRANCH_COMMITS = 5


def missed_checks(services: Services, red: Collection[Reconcile], since: int) -> Iterator[Trigger]:
    """Yields a trigger for each outside check that has ended at or after `since`.

    It looks at recently changed pull requests, and at the newest commits of trunk and of the
    branches in `red`. The intake drops the triggers that an event has already brought.
    """
    try:
        rules = services.rules_with_checks()
    except (BrokenRulesError, MissingRulesError):
        return
    if rules is None:
        return
    repository = services.repository
    repo = repository.name
    listed = repository.pulls(state="all", sort="updated", direction="desc")
    recent = takewhile(lambda p: seconds(p.updated_at) >= since - LONGEST_CHECK_SECONDS, listed)
    # A check that fails on a merged pull request is a break of its base branch.
    pulls = islice((pull for pull in recent if pull.state == "open" or pull.merged_at), MAX_PULLS)
    commits = [(pull.head.sha, Reconcile(repo, pull.number)) for pull in pulls]
    for work in {Reconcile(repo), *(work for work in red if not work.pr)}:
        commits += [(c.sha, work) for c in repository.history(work.branch)[:BRANCH_COMMITS]]
    for sha, work in commits:
        for check in services.ci.checks.on(sha, rules):
            if not check.pending and seconds(check.completed_at) >= since:
                yield replace(check_trigger(repo, check), work=work)
