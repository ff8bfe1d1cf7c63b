"""Reads one branch's results, and brings the history up to date with them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from router.model.github import Comment
from router.model.history import Handover, History
from router.model.incident import IssueKind
from router.model.job_names import job_key
from router.model.ledger import READING
from router.reconcile.judge import branch_judge
from router.reconcile.outcome import Prompt
from router.reconcile.services import Services
from router.sources.branch import BranchReading, find_branch
from router.sources.config import Config
from router.sources.history import read_history, with_passes, with_present_causes
from router.sources.posts import OwnIssues
from router.sources.runs import JobReader
from router.triage.branches import JobNews, WatchedBranch, news_of, to_store, with_news
from router.triage.jobs import JobResult
from router.triage.sightings import lasting_on_pulls

# Ten pages, which only the first reconcile of a busy repository comes near.
MAX_COMMENTS = 1000


class Survey(Struct, frozen=True, kw_only=True):
    """What has been read of one branch."""

    history: History
    # The newest result of each job that was read, and all results that may yet change.
    newest: Sequence[JobResult]
    wake_times: Sequence[int]
    # The repository's comments that changed lately.
    comments: Sequence[Comment]
    # See `BranchReading`.
    unfinished: Collection[tuple[int, str]]
    runs_to_keep: Collection[int]


def survey_branch(
    services: Services,
    config: Config,
    prompt: Prompt,
    branch: WatchedBranch,
    own: OwnIssues,
    handed: Sequence[Handover],
) -> Survey:
    """Reads a branch's new results, and folds them and the `handed` ones into the history."""
    repository, ownership, now = services.repository, config.ownership, services.now
    services.kept.recall(own.health[1].cache if own.health else {})
    recent = read_history(repository, own, config.bots, ownership, now, MAX_COMMENTS)
    reader = JobReader(services.ci.actions, ownership)
    history = with_present_causes(recent.history, reader)
    history = with_passes(history, reader, lasting_on_pulls(history, branch.name))
    if own.health and own.health[1].reading < READING:
        history = _to_read_again(history)
    readings = _read(services, config, prompt, branch, own, history, has_files=bool(handed))

    judge = branch_judge(services, config)
    news: dict[str, dict[str, JobNews]] = defaultdict(dict)
    newest: list[JobResult] = []
    wake_times: list[int] = []
    for key, job in (item for reading in readings for item in reading.jobs.items()):
        results = [list(map(judge, shards)) for shards in job.results]
        found = news_of(results, branch.name, now)
        news[branch.name][key] = replace(found, workflow=job.workflow, events=job.events)
        newest += results[-1] if results else ()
        wake_times += (at for shards in results for shard in shards for at in shard.wake_times)
    for each in (*recent.handovers, *handed):
        if each.branch == branch.name or not _holds(history, each):
            before = news[each.branch].get(each.job, JobNews())
            runs, sightings = [*before.runs, each.run], [*before.sightings, *each.sightings]
            news[each.branch][each.job] = JobNews(runs, sightings)

    history = with_news(history, branch, news.pop(branch.name, {}), ownership, now)
    # These would be lost with the comments that have been read. Their branches' turn comes next.
    for name, its in news.items():
        other = find_branch(repository, name, config.rules, history.branches)
        history = to_store(with_news(history, other, its, ownership, now), name, now)
        history = history.with_log(name, wake_at=now)
    runs_read = {run: n for reading in readings for run, n in reading.runs_read.items()}
    tag = branch.ref if branch.tags else ""
    return Survey(
        history=history.with_log(branch.name, runs_read=runs_read, read_at=now, tag=tag),
        newest=newest,
        wake_times=wake_times,
        comments=recent.comments,
        unfinished={run for reading in readings for run in reading.unfinished},
        runs_to_keep={run for reading in readings for run in reading.runs_to_keep},
    )


def _read(
    services: Services,
    config: Config,
    prompt: Prompt,
    branch: WatchedBranch,
    own: OwnIssues,
    history: History,
    *,
    has_files: bool,
) -> list[BranchReading]:
    log = history.log(branch.name)
    entries = [
        entry
        for _, ledger in own.incidents
        if (incident := ledger.incident) and incident.branch == branch.name
        for entry in ledger.seen
        if entry.is_open and incident.kind is IssueKind.TRUNK
    ]
    ours = (s for s in history.sightings if s.branch == branch.name and not s.gone)
    red = (sighting for sighting in ours if sighting.merged or not sighting.pull)
    followed = {job_key(each.job): each.workflow for each in entries}
    followed |= {job_key(each.job): each.workflow for each in red}
    followed |= {key: its.workflow for key, its in log.jobs.items() if its.runs[-1].red}
    return services.ci.read_branch(
        branch,
        log,
        followed,
        config.ownership,
        given=prompt.runs,
        freshness=prompt.freshness,
        entries=entries,
        has_files=has_files,
    )


def _to_read_again(history: History) -> History:
    """Forgets the runs of Actions, since this release may find other causes in their logs."""
    for name, log in history.branches.items():
        jobs = {key: timeline for key, timeline in log.jobs.items() if not timeline.workflow}
        history = history.with_log(name, jobs=jobs, runs_read={})
    return history


def _holds(history: History, handover: Handover) -> bool:
    """Whether the history has this handed-over result already."""
    timeline = history.log(handover.branch).jobs.get(handover.job)
    commit, red = handover.run.commit, handover.run.red
    return bool(timeline and any((run.commit, run.red) == (commit, red) for run in timeline.runs))
