"""Finds how a pull request's failed jobs did on trunk."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import islice

from msgspec import Struct

from router.model.github import Commit, Pull, Run
from router.model.job_names import by_key, job_key
from router.services.github.repository import Repository
from router.services.parallel import each, pool
from router.sources.actions.attempts import Attempt
from router.sources.actions.results import JobReader
from router.sources.actions.trunk import Trunk
from router.triage.baseline import Baseline, TrunkResult
from router.triage.jobs import JobResult

# The merge base and the commits before it are searched in widening steps.
_STEPS = (slice(0, 1), slice(1, 3), slice(3, 5), slice(5, 10), slice(10, 16))
# A job that this many runs of its workflow lack does not run on trunk.
MAX_ABSENT = 5
MAX_NEWER_RUNS = 3

# The workflow of each job key.
Workflows = Mapping[str, int]


class UnreadResult(Struct, frozen=True):
    """A job's shards on one commit of trunk, with their logs not yet read."""

    where: str
    shards: Sequence[Attempt]


class Ancestry(Struct, frozen=True):
    """Trunk as one pull request sees it."""

    trunk: Trunk
    # The merge base, then its ancestors.
    earlier: Sequence[Commit]
    newer: Sequence[Commit]
    # The commits that hold the pull request's own change, and so prove nothing about it.
    own: frozenset[str]


def ancestry_of(repository: Repository, pull: Pull, head: str, branch: str) -> Ancestry:
    """`branch` is the one that the pull request, or its stack, goes into."""
    is_stacked = branch != pull.base.ref
    # A merged head is on its branch, where it would be its own merge base.
    against = pull.base.sha if pull.state == "closed" and not is_stacked else branch
    with pool() as threads:
        asked = threads.submit(repository.merge_base, against or branch, head)
        trunk = Trunk(repository, branch)
    base = asked.result()
    age = trunk.age.get(base or "", len(trunk.commits))
    newer, earlier = trunk.commits[:age], trunk.commits[age:]
    if base and (not earlier or (len(earlier) < _STEPS[-1].stop and len(trunk.commits) >= 100)):
        earlier = repository.history(base) or [Commit(sha=base)]
    return Ancestry(trunk, earlier, newer, own_commits([*newer, *earlier], pull.number) | {head})


def own_commits(newest_first: Sequence[Commit], number: int) -> frozenset[str]:
    """Those from each merge of the pull request up to its revert."""
    names_it = re.compile(
        rf"\A[^\n]*\(#{number}\)|\AMerge pull request #{number}\b"
        rf"|^(?:Pull Request resolved: \S*/pull/|Reverts \S*#){number}\b",
        re.MULTILINE,
    )
    own: set[str] = set()
    merged, seen_any = False, False
    for index, commit in reversed(list(enumerate(newest_first))):
        if names_it.search(commit.commit.message):
            merged = not commit.commit.message.startswith(("Revert", "Back out"))
            if not merged and not seen_any:
                # The merge is older than all of these.
                own.update(older.sha for older in newest_first[index + 1 :])
            seen_any = True
        if merged:
            own.add(commit.sha)
    return frozenset(own)


def read_baselines(
    reader: JobReader, ancestry: Ancestry, failed: Sequence[JobResult]
) -> dict[str, Baseline]:
    """The baseline of each failed job, and its other failures on trunk. Only those cost a log."""
    workflows = {job_key(result.name): result.run.workflow for result in failed if result.run}
    commits = [commit.sha for commit in ancestry.earlier if commit.sha not in ancestry.own]

    def read(found: UnreadResult) -> TrunkResult:
        return TrunkResult(found.where, reader.results(found.shards))

    def first_conclusive(found: Sequence[UnreadResult]) -> list[TrunkResult]:
        return list(islice((s for s in map(read, found) if not s.is_void), 1))

    with pool() as threads:
        listed = threads.submit(_newer_failures, reader, ancestry, workflows)
        base, nearer = _baselines(reader, ancestry, commits, workflows)
        newer = threads.submit(each, first_conclusive, [listed.result()[key] for key in workflows])
        samples = dict(zip(base, each(read, base.values()), strict=True))

        # Past a lost runner, an earlier run can still show that trunk has the failure.
        for key in (key for key, sample in samples.items() if sample.is_void):
            older = commits[commits.index(base[key].shards[0].run.head_sha) + 1 :]
            nearer[key] += _baselines(reader, ancestry, older, {key: workflows[key]})[0].values()
        others = each(lambda key: each(read, nearer[key]), workflows)
    found = zip(workflows, newer.result(), others, strict=True)
    return {key: Baseline(samples.get(key), [*later, *nearby]) for key, later, nearby in found}


def _baselines(
    reader: JobReader, ancestry: Ancestry, commits: Sequence[str], workflows: Workflows
) -> tuple[dict[str, UnreadResult], dict[str, list[UnreadResult]]]:
    """The nearest commit on which all shards ran, and nearer ones where some failed."""
    base: dict[str, UnreadResult] = {}
    nearer: dict[str, list[UnreadResult]] = defaultdict(list)
    absent: Counter[str] = Counter()

    def look(wanted: Collection[int], sha: str) -> list[Run]:
        runs = [run for run in ancestry.trunk.runs_on(sha) if run.workflow_id in wanted]
        # With a merge queue, a workflow often runs there and not again on the branch.
        if queued := set(wanted) - {run.workflow_id for run in (*runs, *ancestry.trunk.runs)}:
            runs += [run for run in ancestry.trunk.queue_runs_on(sha) if run.workflow_id in queued]
        each(reader.jobs, runs)
        return runs

    for step in _STEPS:
        missing = {k: w for k, w in workflows.items() if k not in base and absent[k] < MAX_ABSENT}
        if not missing:
            break
        listed = each(partial(look, missing.values()), commits[step])
        for sha, runs in zip(commits[step], listed, strict=True):
            shards = _shards(reader, runs, missing)
            is_base = sha == ancestry.earlier[0].sha
            where = (
                "on the merge base" if is_base else f"on trunk before the merge base ({sha[:7]})"
            )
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
    reader: JobReader, ancestry: Ancestry, workflows: Workflows
) -> dict[str, list[UnreadResult]]:
    """Failures since the merge base, newest first. The pull request is tested merged with them."""
    newer = {commit.sha for commit in ancestry.newer} - ancestry.own
    # Unfinished runs are counted apart, since a slow workflow always has several.
    taken: Counter[tuple[int, bool]] = Counter()
    runs = []
    for run in ancestry.trunk.runs:
        if run.head_sha in newer and run.workflow_id in workflows.values() and not run.passed:
            taken[run.workflow_id, run.failed] += 1
            runs += [run] if taken[run.workflow_id, run.failed] <= MAX_NEWER_RUNS else []
    found: dict[str, list[UnreadResult]] = defaultdict(list)
    for run, shards in zip(
        runs, each(lambda run: _shards(reader, [run], workflows), runs), strict=True
    ):
        for key in workflows.keys() & shards.keys():
            if any(attempt.job.failed for attempt in shards[key]):
                found[key].append(UnreadResult(f"on newer trunk ({run.head_sha[:7]})", shards[key]))
    return found


def _shards(
    reader: JobReader, runs: Sequence[Run], keys: Collection[str]
) -> dict[str, list[Attempt]]:
    return by_key(reader.attempts(runs, keys, as_baseline=True))
