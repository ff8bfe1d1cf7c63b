"""Brings the history up to date with one branch's results."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from router.attribute import Ownership
from router.model.failure import Kind
from router.model.github import Commit
from router.model.history import WINDOW_SECONDS, History, Sighting, flake_id
from router.model.job_names import job_key
from router.model.targets import DEFAULT_BRANCH
from router.model.timeline import JobRun, Timeline
from router.rules import Rules
from router.triage.flakes import with_flakes
from router.triage.jobs import JobResult, stage_of
from router.triage.sightings import brief, samples, sighting_of, with_passed, with_pulls
from router.triage.streaks import for_job_owners, streaks
from router.triage.timelines import UNFOLDED, counting, job_run, stops_at, trimmed, with_runs


class WatchedBranch(Struct, frozen=True, dict=True):
    """A branch, or the tags that match one pattern."""

    # As the history knows it: DEFAULT_BRANCH, the branch's name, or the pattern.
    name: str = DEFAULT_BRANCH
    # As git knows it: the branch, or the newest tag.
    ref: str = ""
    # The newest hundred, newest first.
    commits: Sequence[Commit] = ()
    # For a pattern: all of its tags.
    tags: Collection[str] = ()

    @cached_property
    def age(self) -> dict[str, int]:
        """Each listed commit's distance from the tip, by its id."""
        return {commit.sha: index for index, commit in enumerate(self.commits)}

    def is_newer(self, commit: str, than: str | None) -> bool:
        """Whether `commit` came after `than`. An unlisted commit is older than all listed ones."""
        return than is None or self.age.get(commit, len(self.age)) < self.age.get(
            than, len(self.age)
        )


class JobNews(Struct, frozen=True):
    """Results of one job that its timeline may lack."""

    runs: Sequence[JobRun] = ()
    # The failures in those runs.
    sightings: Sequence[Sighting] = ()
    # See `Timeline`.
    workflow: int = 0
    events: Sequence[str] = ()


def news_of(results: Iterable[Sequence[JobResult]], branch: str, now: int) -> JobNews:
    """Turns one job's results into stored runs and sightings.

    `results` holds the job's judged shards for each run, oldest first.
    """
    runs, sightings = [], []
    for shards in results:
        if run := job_run(shards):
            runs.append(run)
            sightings += [sighting_of(f, shard, now) for shard in shards for f in counting(shard)]
            sightings += [s for shard in shards for s in shard.sightings if s.recovered]
    return JobNews(runs, [replace(sighting, branch=branch) for sighting in sightings])


def with_news(
    history: History,
    branch: WatchedBranch,
    news: Mapping[str, JobNews],
    ownership: Ownership,
    now: int,
) -> History:
    """Adds each job's news to its timeline, and folds every timeline into sightings anew."""
    timelines = dict(history.log(branch.name).jobs)
    for job, its in news.items():
        timeline = with_runs(timelines.get(job, Timeline()), its.runs, branch.age)
        events = tuple(sorted({*timeline.events, *its.events}))
        if timeline.runs:
            timelines[job] = replace(timeline, workflow=its.workflow, events=events)
    before: dict[str, list[Sighting]] = defaultdict(list)
    sightings = []
    for sighting in reversed(history.sightings):
        if sighting.pull or sighting.branch != branch.name:
            sightings.append(sighting)
        else:
            before[timeline_key(sighting.job, timelines)].append(sighting)

    def is_flaky(fingerprint: int) -> bool:
        return flake_id(branch.name, fingerprint) in history.flakes

    for job in {*timelines, *before}:
        runs = timelines.get(job, Timeline()).runs
        # A row that ended before the timeline begins stays as it is.
        start = (runs[0].run, runs[0].at) if runs else (float("inf"), 0)
        sightings += [s for s in before[job] if s.gone and (s.run, s.at) < start]
        seen = [
            *sorted(before[job], key=lambda s: not s.whole_job),
            *news.get(job, JobNews()).sightings,
        ]
        rows = streaks(runs, seen, branch.commits, ownership, is_flaky)
        # What a job showed before it stopped is no longer red.
        has_stopped = runs and stops_at(timelines[job]) <= now
        sightings += [] if has_stopped else _with_earlier_notes(rows, before[job])
    sightings = [_owned(sighting, ownership) for sighting in sightings]
    history = history.with_log(branch.name, jobs=timelines).with_sightings(sightings)
    ours = (s for s in history.sightings if s.pull and s.branch == branch.name and not s.gone)
    history = with_passed(history, [s for s in ours if _has_passed(s, timelines, branch)])
    return with_flakes(with_pulls(history, (), now), ownership.rules, now)


def timeline_key(job: str, timelines: Collection[str]) -> str:
    """The key of a job's timeline: its job key, or its whole name if it was handed over so."""
    return job if job in timelines else job_key(job)


def runs_of_job(job: str, timelines: Mapping[str, Timeline]) -> tuple[JobRun, ...]:
    """The job's stored runs, oldest first. A job without a timeline has none."""
    return timelines.get(timeline_key(job, timelines), Timeline()).runs


def _with_earlier_notes(rows: Iterable[Sighting], before: Sequence[Sighting]) -> list[Sighting]:
    """Copies onto each row of runs what was noted while that row was shorter."""
    earlier = defaultdict(list)
    for sighting in before:
        earlier[sighting.key, sighting.whole_job].append(sighting)
    noted = []
    for row in rows:
        first, last = (row.first_run, row.since), (row.run, row.at)
        same = [s for s in earlier[row.key, row.whole_job] if first <= (s.run, s.at) <= last]
        met_by = tuple(dict.fromkeys(number for sighting in same for number in sighting.met_by))
        met_since = tuple(dict.fromkeys(n for sighting in same for n in sighting.met_since))
        counted = any(sighting.counted for sighting in same)
        noted.append(replace(row, met_by=met_by, met_since=met_since, counted=counted))
    return noted


def _owned(sighting: Sighting, ownership: Ownership) -> Sighting:
    """Gives the job's owners merged lint, and a runner fault where no `infra` team is set."""
    failure = sighting.failure
    is_unowned_fault = sighting.pull and failure.kind is Kind.INFRA and not failure.teams
    if is_unowned_fault or (sighting.merged and failure.kind is Kind.LINT):
        return replace(sighting, failure=for_job_owners(failure, (), ownership))
    return sighting


def _has_passed(
    sighting: Sighting, timelines: Mapping[str, Timeline], branch: WatchedBranch
) -> bool:
    """Whether the branch has run a pull request's job without its failure since."""
    failure, fingerprint = sighting.failure, sighting.key.fingerprint

    def is_later(run: JobRun) -> bool:
        if sighting.merged and sighting.commit in branch.age:
            return not branch.is_newer(sighting.commit, run.commit)
        if sighting.merged or not (run.run and sighting.run):
            return run.at > sighting.at
        return run.run > sighting.run

    runs = runs_of_job(sighting.job, timelines)
    stage = stage_of(failure.kind, failure.test)
    return any(is_later(r) and r.reaches(stage) and not r.shows(fingerprint) for r in runs)


def to_store(history: History, name: str, now: int) -> History:
    """The history with one branch cut down for the marker: short timelines, sampled failures."""
    timelines = {}
    for job, timeline in history.log(name).jobs.items():
        # A job of Actions that has been green for a while is read again when it next fails.
        is_calm = timeline.runs[-1].run and not any(run.red for run in timeline.runs[-UNFOLDED:])
        if not is_calm and now < stops_at(timeline):
            timelines[job] = trimmed(timeline)
    rows: dict[tuple[str, int, bool, bool], list[Sighting]] = defaultdict(list)
    sightings = []
    for s in history.sightings:
        if s.pull or s.branch != name:
            sightings.append(s)
        else:
            rows[s.job, (s.run or s.at) if s.gone else 0, s.gone, s.whole_job].append(s)
    for of_job in rows.values():
        sampled = set(samples(sighting.failure for sighting in of_job))
        # The traceback of a result from outside Actions is kept, as it cannot be read again.
        sightings += [brief(s) if s.run or s.gone else s for s in of_job if s.failure in sampled]
    return history.with_log(name, jobs=timelines).with_sightings(sightings)


def without_idle_branches(history: History, rules: Rules, now: int) -> History:
    """Forgets the branches that are no longer watched, and those with nothing to remember."""
    logs = {
        name: log
        for name, log in history.branches.items()
        if name == DEFAULT_BRANCH or rules.pattern_for(name)
        if log.jobs or log.wake_at or log.read_at > now - WINDOW_SECONDS
    }
    kept = (
        s
        for s in history.sightings
        if s.branch in (*logs, DEFAULT_BRANCH) or not s.is_red_on_branch
    )
    return replace(history, branches=logs, sightings=tuple(kept))
