"""Reads how trunk stands, and brings the history up to date with it and with the pull requests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from msgspec.structs import replace

from router.attribute import Ownership
from router.model.failure import Failure, Finding, Kind, Place, Verdict
from router.model.github import Commit, Issue
from router.model.history import History
from router.model.incident import IssueKind
from router.model.job_names import job_key
from router.model.ledger import Ledger
from router.plan.incidents import IncidentIssue
from router.reconcile.outcome import Prompt
from router.reconcile.services import Services
from router.render.health import TITLE
from router.services.parallel import Once
from router.sources import posts
from router.sources.actions.attempts import may_hold_failures
from router.sources.actions.results import JobReader
from router.sources.actions.timelines import Timelines
from router.sources.actions.trunk import Trunk
from router.sources.config import Config
from router.sources.history import with_comments, with_passes
from router.sources.posts import OwnIssues
from router.triage.jobs import JobResult
from router.triage.known import KnownIssues
from router.triage.sightings import by_problem, with_trunk
from router.triage.verdicts import Triage

MAX_RUNS = 300
# Ten pages, which only the first reconcile of a busy repository comes near.
MAX_COMMENTS = 1000


@dataclass(kw_only=True)
class Survey:
    """The state of trunk, of the bot's issues and of the history."""

    # Newest first.
    commits: Sequence[Commit]
    timelines: Timelines
    open_issues: OwnIssues
    closed_issues: Callable[[], OwnIssues]
    # The CI health issue, and the ledger that it holds.
    health: Issue | None
    stored: Ledger
    history: History
    comments_read: int
    # The keys of the jobs that are followed and still exist, and of those that no longer do.
    jobs: Sequence[str]
    gone: set[str]

    @property
    def damaged(self) -> list[tuple[Issue, str]]:
        return [(issue, why) for issue, why in self.open_issues.damaged if issue != self.health]

    @property
    def newest(self) -> list[JobResult]:
        return [result for key in self.jobs for result in self.timelines.newest(key)]

    @property
    def failures(self) -> list[Failure]:
        return [failure for result in self.newest if result.failed for failure in result.failures]

    @property
    def candidates(self) -> list[JobResult]:
        """The results that may begin a break: the newest, and the lost runners since."""
        lost = (r for key in self.jobs for r in self.timelines.latest(key) if r.is_unexplained)
        return list({result.job_id: result for result in (*self.newest, *lost)}.values())

    def results_for(self, issue: IncidentIssue) -> list[JobResult] | None:
        """None where they are older than what the issue has seen, as from a stale listing."""
        present = self.timelines.present_key
        seen = [e for e in issue.ledger.seen if present(e.job, e.workflow) not in self.gone]
        issue.ledger = replace(issue.ledger, seen=tuple(seen))
        by_name = issue.incident.jobs
        found = {
            k: (self.timelines.latest if k in by_name else self.timelines.newest)(k)
            for k in self.jobs
        }
        age = {commit.sha: index for index, commit in enumerate(self.commits)}
        for entry in seen:
            shards = found.get(job_key(entry.job))
            if shards and entry.is_open and age[shards[0].commit] > age.get(entry.commit, len(age)):
                return None
        return [result for shards in found.values() for result in shards]


def survey_trunk(services: Services, config: Config, prompt: Prompt) -> Survey:
    repository, now = services.repository, services.now
    own = posts.own_issues(repository, config.bots, "open")
    closed = cache(partial(posts.own_issues, repository, config.bots, "closed"))
    health, stored = own.health or (_damaged_health(own), Ledger())
    entries = [entry for _, ledger in own.incidents for entry in ledger.seen if entry.is_open]
    known = {*(stored.history or History()).runs_read, *(entry.run for entry in entries)}
    known.update(prompt.freshness.news)
    trunk = Trunk(repository, repository.default_branch, MAX_RUNS, given=prompt.runs, known=known)
    if health is None and any(map(may_hold_failures, trunk.runs)):
        health, stored = closed().health or (None, stored)
    history = stored.history or History()
    services.kept.recall(stored.cache)
    services.logs.unfinished.follow(trunk.runs, prompt.freshness, entries)

    reader = JobReader(services.logs, config.ownership)
    timelines = Timelines(reader, trunk, _trunk_judge(services, config), history.runs_read)
    breaks = (
        ledger
        for _, ledger in own.incidents
        if ledger.incident and ledger.incident.kind is IssueKind.TRUNK
    )
    watched = [(entry.job, entry.workflow) for ledger in breaks for entry in ledger.seen]
    watched += [(s.job, s.workflow) for s in history.sightings if not (s.pull or s.gone)]
    keys = timelines.follow(watched)
    gone = set(filter(timelines.is_gone, keys))
    folded = history
    for key in keys:
        folded = with_trunk(folded, timelines.unrecorded(key), trunk.commits)
    if not services.logs.interrupted:
        kept = [s for s in folded.sightings if s.pull or job_key(s.job) not in gone]
        history = replace(
            folded.with_sightings(kept), runs_read=timelines.runs_read(history.runs_read)
        )
    history, count = with_comments(history, repository, config.bots, now, MAX_COMMENTS)
    standing = [
        sighting
        for found in by_problem(history.sightings).values()
        if any(each.failure.verdict is Verdict.ELSEWHERE for each in found)
        for sighting in found
        if sighting.pull and not sighting.gone
    ]
    history = with_passes(history, reader, standing)
    sightings = [
        replace(s, failure=_with_present_owners(s.failure, config.ownership))
        for s in history.sightings
    ]
    return Survey(
        commits=trunk.commits,
        timelines=timelines,
        open_issues=own,
        closed_issues=closed,
        health=health,
        stored=stored,
        history=history.with_sightings(sightings),
        comments_read=count,
        jobs=[key for key in keys if key not in gone],
        gone=gone,
    )


def _damaged_health(own: OwnIssues) -> Issue | None:
    """It records no ping, so it is simply written anew."""
    return next((issue for issue, _ in own.damaged if issue.title == TITLE), None)


def _trunk_judge(services: Services, config: Config) -> Callable[[JobResult], JobResult]:
    once: Once[Triage] = Once()

    def read() -> Triage:
        known = KnownIssues(posts.labelled_issues(services.repository), config.flaky)
        return Triage(rules=config.rules, known=known, now=services.now)

    def judge(result: JobResult) -> JobResult:
        if not result.failures:
            return result
        triage = once.get(None, read)
        judged = triage.judged(result)
        unstable = triage.known.unstable(result.name)
        # A job that loses its runner run after run most likely causes that itself.
        job = config.ownership.attribute(
            Finding(kind=Kind.ERROR, cause="", generic=True), result.name
        )

        def owned(failure: Failure) -> Failure:
            if failure.kind is Kind.INFRA and unstable:
                return replace(failure, verdict=Verdict.UNSTABLE, evidence=unstable)
            if (
                failure.kind is Kind.INFRA
                and not (job.uncovered and failure.teams)
                and not result.unread
            ):
                return replace(failure, teams=job.teams, cc=job.cc, reason=job.reason)
            return failure

        return replace(judged, failures=tuple(map(owned, judged.failures)))

    return judge


def _with_present_owners(failure: Failure, ownership: Ownership) -> Failure:
    """A sighting can outlive its team's name."""
    if set(failure.teams) <= ownership.rules.teams.keys():
        return failure
    place = Place(failure.path) if failure.path else None
    finding = Finding(
        kind=failure.kind,
        cause=failure.cause,
        message=failure.message,
        test=failure.test,
        place=place,
    )
    present = ownership.attribute(finding, next(iter(failure.jobs), None))
    return replace(failure, teams=present.teams, cc=present.cc, reason=present.reason)
