"""Finds how a pull request's failed jobs did on trunk."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from router.model.github import Run
from router.model.job_names import by_key, job_key
from router.services.parallel import each, pool
from router.sources.actions.attempts import Attempt
from router.sources.actions.results import JobReader
from router.sources.actions.trunk import Trunk
from router.sources.ancestry import STAND_INS, Ancestry
from router.triage.baseline import Baseline, TrunkResult
from router.triage.jobs import JobResult

# The merge base and the commits before it are searched in widening steps.
_STEPS = (slice(0, 1), slice(1, 3), slice(3, 5), slice(5, 10), slice(10, STAND_INS + 1))
# A job that this many runs of its workflow lack does not run on trunk.
MAX_ABSENT = 5
MAX_NEWER_RUNS = 3

# The workflow of each job key.
Workflows = Mapping[str, int]


class UnreadResult(Struct, frozen=True):
    """A job's shards on one commit of trunk, with their logs not yet read."""

    where: str
    shards: Sequence[Attempt]


def read_baselines(
    reader: JobReader, ancestry: Ancestry, failed: Sequence[JobResult]
) -> dict[str, Baseline]:
    """How each failed job did on trunk, by job key. Only a red result there costs a log."""
    workflows = {job_key(result.name): result.run.workflow for result in failed if result.run}
    commits = [commit.sha for commit in ancestry.earlier if commit.sha not in ancestry.own]
    trunk = Trunk(reader.actions.repository, ancestry.branch)

    def is_base(found: UnreadResult) -> bool:
        return any(commit.sha == found.shards[0].run.head_sha for commit in ancestry.earlier[:1])

    def read(found: UnreadResult) -> TrunkResult:
        return TrunkResult(found.where, reader.results(found.shards), is_base(found))

    def first_conclusive(found: Sequence[UnreadResult]) -> list[TrunkResult]:
        return list(islice((s for s in map(read, found) if not s.is_void), 1))

    with pool() as threads:
        listed = threads.submit(_newer_failures, reader, trunk, ancestry, workflows)
        base, nearer = _baselines(reader, trunk, ancestry, commits, workflows)
        newer = threads.submit(each, first_conclusive, [listed.result()[key] for key in workflows])
        samples = dict(zip(base, each(read, base.values()), strict=True))

        # Past a lost runner, an earlier run can still show that trunk has the failure.
        for key in (key for key, sample in samples.items() if sample.is_void):
            older = commits[commits.index(base[key].shards[0].run.head_sha) + 1 :]
            earlier, _ = _baselines(reader, trunk, ancestry, older, {key: workflows[key]})
            nearer[key] += earlier.values()
        others = each(lambda key: each(read, nearer[key]), workflows)
    found = zip(workflows, newer.result(), others, strict=True)
    baselines = {key: Baseline(samples.get(key), [*later, *nearby]) for key, later, nearby in found}
    began = {job_key(result.name): result.run.id for result in failed if result.run}

    def with_pass(key: str) -> Baseline:
        passed = _pass_since(reader, trunk, ancestry, key, baselines[key], began[key])
        return replace(baselines[key], others=[*baselines[key].others, *map(read, passed)])

    return dict(zip(baselines, each(with_pass, baselines), strict=True))


def _pass_since(
    reader: JobReader, trunk: Trunk, ancestry: Ancestry, key: str, baseline: Baseline, until: int
) -> list[UnreadResult]:
    """A pass of the job after its red results, in a run before the id `until`, if there is one."""
    red = {r.run for r in baseline.results if r.is_red and not r.is_merge_base}
    events = {run.event for run in trunk.runs if run.id in red}
    workflow = next((s.run.workflow for r in baseline.results for s in r.shards if s.run), 0)
    later = [
        r
        for r in trunk.runs
        if r.workflow_id == workflow and min(red, default=until) < r.id < until
    ]
    # A job may run on one trigger only, such as the schedule.
    later.sort(key=lambda run: (run.event not in events, run.id < max(red), not run.passed))
    for run in later[:MAX_NEWER_RUNS]:
        shards = _shards(reader, [run], [key]).get(key)
        if shards and all(attempt.job.passed for attempt in shards):
            return [UnreadResult(ancestry.where(run.head_sha), shards)]
    return []


def _baselines(
    reader: JobReader,
    trunk: Trunk,
    ancestry: Ancestry,
    commits: Sequence[str],
    workflows: Workflows,
) -> tuple[dict[str, UnreadResult], dict[str, list[UnreadResult]]]:
    """For each job, the nearest commit on which all shards ran, and nearer red commits."""
    base: dict[str, UnreadResult] = {}
    nearer: dict[str, list[UnreadResult]] = defaultdict(list)
    absent: Counter[str] = Counter()

    def look(wanted: Collection[int], sha: str) -> list[Run]:
        runs = [run for run in trunk.runs_on(sha) if run.workflow_id in wanted]
        # With a merge queue, a workflow often runs there and not again on the branch.
        if queued := set(wanted) - {run.workflow_id for run in (*runs, *trunk.runs)}:
            runs += [run for run in trunk.queue_runs_on(sha) if run.workflow_id in queued]
        each(reader.jobs, runs)
        return runs

    for step in _STEPS:
        missing = {k: w for k, w in workflows.items() if k not in base and absent[k] < MAX_ABSENT}
        if not missing:
            break
        listed = each(partial(look, missing.values()), commits[step])
        for sha, runs in zip(commits[step], listed, strict=True):
            shards = _shards(reader, runs, missing)
            where = ancestry.where(sha)
            for key in missing.keys() - base.keys():
                jobs = [a for a in shards.get(key, ()) if a.job.conclusion != "skipped"]
                absent[key] += key not in shards and any(
                    r.workflow_id == missing[key] for r in runs
                )
                if jobs and all(a.job.passed or a.job.failed for a in jobs):
                    base[key] = UnreadResult(where, jobs)
                elif any(attempt.job.failed for attempt in jobs):
                    nearer[key].append(UnreadResult(where, jobs))
    return base, nearer


def _newer_failures(
    reader: JobReader, trunk: Trunk, ancestry: Ancestry, workflows: Workflows
) -> dict[str, list[UnreadResult]]:
    """Trunk's failures since the merge base, newest first. CI tests a merge with those commits."""
    newer = {commit.sha for commit in ancestry.newer} - ancestry.own
    # Unfinished runs are counted apart, since a slow workflow always has several.
    taken: Counter[tuple[int, bool]] = Counter()
    runs = []
    for run in trunk.runs:
        if run.head_sha in newer and run.workflow_id in workflows.values() and not run.passed:
            taken[run.workflow_id, run.failed] += 1
            runs += [run] if taken[run.workflow_id, run.failed] <= MAX_NEWER_RUNS else []
    found: dict[str, list[UnreadResult]] = defaultdict(list)
    for run, shards in zip(
        runs, each(lambda run: _shards(reader, [run], workflows), runs), strict=True
    ):
        for key in workflows.keys() & shards.keys():
            if any(attempt.job.failed for attempt in shards[key]):
                found[key].append(UnreadResult(ancestry.where(run.head_sha), shards[key]))
    return found


def _shards(
    reader: JobReader, runs: Sequence[Run], keys: Collection[str]
) -> dict[str, list[Attempt]]:
    return by_key(reader.attempts(runs, keys, as_baseline=True))
