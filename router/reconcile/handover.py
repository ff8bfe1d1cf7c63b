"""Records the result of another CI system's job on a branch.

Calls from several machines can overlap, and would overwrite each other in the CI health issue's
marker. So each result is first a comment of its own there, which any later reconcile reads.
"""

from contextlib import suppress

from msgspec.structs import replace

from router.model.errors import NotFoundError, RouterError
from router.model.failure import Problem
from router.model.github import Issue, seconds
from router.model.history import HOUR, Handover, History
from router.model.ledger import Ledger
from router.model.marker import write_marker
from router.reconcile.health import create_health
from router.reconcile.judge import branch_judge
from router.reconcile.services import Services
from router.render.compose import ROOM
from router.render.health import render_health, result_line
from router.sources import posts
from router.sources.branch import find_branch, stored_name
from router.sources.config import Config
from router.sources.local import LocalFiles, read_local
from router.triage.branches import news_of
from router.triage.sightings import peer_group, samples

# By then every call that overlapped with a result's has ended, and the history holds it.
SETTLED_SECONDS = HOUR
MAX_DELETED = 10


def hand_over(
    services: Services, config: Config, name: str, commit: str, files: LocalFiles
) -> list[Handover]:
    """Reads the files, stores each job's result in a comment, and returns the results."""
    repository, rules = services.repository, config.rules
    branch = find_branch(repository, name, rules, {})
    sha = next((c.sha for c in branch.commits if c.sha.startswith(commit.lower())), None)
    if (sha := sha or repository.merge_base(commit, commit)) is None:
        raise RouterError(f"{repository.name} has no commit {commit}. Check it, or push it first.")
    judge, found = branch_judge(services, config), []
    for result in read_local(files, sha, config.ownership, services.diagnostics):
        news = news_of([[judge(replace(result, ended_at=services.now))]], branch.name, services.now)
        failures = [sighting.failure for sighting in news.sightings]
        kept = {failure: failure for failure in samples(failures)}
        # The last sample of each cause stands for those that are not kept.
        last = {peer_group(failure): failure for failure in kept}
        for failure in failures:
            if failure not in kept and (peer := last.get(peer_group(failure))):
                kept[peer] = replace(peer, omitted=kept[peer].omitted + 1 + failure.omitted)
        sightings = tuple(
            replace(s, failure=kept[s.failure]) for s in news.sightings if s.failure in kept
        )
        found += [
            Handover(branch=branch.name, job=result.name, run=run, sightings=sightings)
            for run in news.runs
        ]
    is_kept = rules.incidents and repository.about.has_issues
    if rules.incidents and not is_kept:
        advice = "it cannot be stored, as the repository's issues are switched off. Switch them on."
        services.diagnostics.problems.append(Problem(f"the result of {files.job}", advice))
    if found and services.runtime.send and is_kept and stored_name(repository, name, rules):
        issue = _health_issue(services, config)
        for each in found:
            marker = write_marker(Ledger(role="note", handover=each))
            repository.create_comment(issue.number, f"{marker}\n{result_line(each)}")
    return found


def _health_issue(services: Services, config: Config) -> Issue:
    """Finds or opens the CI health issue, and deletes old results from its comments."""
    repository = services.repository
    with services.runtime.lock(f"{repository.name.lower()} health"):
        own = posts.own_issues(repository, config.bots, "open")
        own = own if own.health else posts.own_issues(repository, config.bots, "closed")
        if own.health is None:
            text = render_health((), repository.default_branch, ROOM)
            return create_health(services, f"{write_marker(Ledger(history=History()))}\n{text}")
    issue = own.health[0]
    notes = posts.marked(repository.comments(issue.number) if issue.comments else (), config.bots)
    settled = own.history.read_until - SETTLED_SECONDS
    old = [c for c, ledger in notes if ledger.handover and seconds(c.updated_at) < settled]
    for comment in old[:MAX_DELETED]:
        with suppress(NotFoundError):
            repository.delete_comment(comment.id)
    return issue
