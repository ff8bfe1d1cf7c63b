"""Finds how a pull request's failed jobs did on trunk."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from msgspec import Struct

from router.collect.attempts import Attempt
from router.collect.results import Reader
from router.collect.trunk import Trunk
from router.github.repository import Repository
from router.parallel import each, pool
from router.records import Commit, Pull, Run
from router.triage.baseline import Sample
from router.triage.jobs import by_key, job_key

# The merge base and the commits before it are searched in widening steps.
_STEPS = (slice(0, 1), slice(1, 3), slice(3, 5), slice(5, 10), slice(10, 16))
# A job that this many runs of its workflow lack does not run on trunk.
MAX_ABSENT = 5
MAX_NEWER_RUNS = 3
GHSTACK_BRANCH = re.compile(r"(gh/[^/]+/\d+)/(?:head|base|orig)")

# By job key: where on trunk, and the job's shards there.
Found = dict[str, list[tuple[str, list[Attempt]]]]


class Lineage(Struct, frozen=True):
    """Trunk as one pull request sees it."""

    trunk: Trunk
    # The merge base, then its ancestors.
    earlier: Sequence[Commit]
    newer: Sequence[Commit]
    # The commits that hold the pull request's own change, and so prove nothing about it.
    own: frozenset[str]


def lineage_of(repository: Repository, pull: Pull, head: str) -> Lineage:
    is_stacked = GHSTACK_BRANCH.fullmatch(pull.base.ref) or not pull.base.ref
    branch = repository.default_branch if is_stacked else pull.base.ref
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
    return Lineage(trunk, earlier, newer, own_commits([*newer, *earlier], pull.number) | {head})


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


def trunk_samples(
    reader: Reader, lineage: Lineage, failed: Sequence[Attempt]
) -> tuple[dict[str, Sample], dict[str, list[Sample]]]:
    """The baseline of each failed job, and its other failures on trunk. Only those cost a log."""
    workflows = {job_key(attempt.name): attempt.run.name for attempt in failed}
    with pool() as threads:
        later = threads.submit(_newer_failures, reader, lineage, workflows)
        base, partial = _baselines(reader, lineage, workflows)
    others = later.result()
    for key, found in partial.items():
        others[key] += found

    wanted = [(key, *found[0]) for key, found in base.items()]
    wanted += [(key, *one) for key, found in others.items() for one in found]
    samples = each(lambda one: Sample(one[1], reader.results(one[2])), wanted)
    rest: dict[str, list[Sample]] = defaultdict(list)
    for (key, _, _), sample in zip(wanted[len(base) :], samples[len(base) :], strict=True):
        rest[key].append(sample)
    return dict(zip(base, samples, strict=False)), rest


def _baselines(
    reader: Reader, lineage: Lineage, workflows: Mapping[str, str | None]
) -> tuple[Found, Found]:
    """The nearest commit on which all shards ran, and nearer ones where some failed."""
    base: Found = {}
    partial: Found = defaultdict(list)
    absent: Counter[str] = Counter()
    commits = [commit.sha for commit in lineage.earlier if commit.sha not in lineage.own]

    for step in _STEPS:
        missing = {k: w for k, w in workflows.items() if k not in base and absent[k] < MAX_ABSENT}
        if not missing:
            break

        def look(sha: str, names: Sequence[str | None] = tuple(missing.values())) -> list[Run]:
            runs = [run for run in lineage.trunk.runs_on(sha) if run.name in names]
            each(reader.source.jobs, runs)
            return runs

        for sha, runs in zip(commits[step], each(look, commits[step]), strict=True):
            shards = _shards(reader, runs)
            is_base = sha == lineage.earlier[0].sha
            where = (
                "on the merge base" if is_base else f"on trunk before the merge base ({sha[:7]})"
            )
            for key in missing.keys() - base.keys():
                jobs = [a for a in shards.get(key, ()) if a.job.conclusion != "skipped"]
                absent[key] += key not in shards and any(r.name == missing[key] for r in runs)
                if jobs and all(a.job.passed or a.job.failed for a in jobs):
                    base[key] = [(where, jobs)]
                elif any(attempt.job.failed for attempt in jobs):
                    partial[key].append((where, jobs))
    return base, partial


def _newer_failures(reader: Reader, lineage: Lineage, workflows: Mapping[str, str | None]) -> Found:
    """Each job's newest failure since the merge base. The pull request is tested merged with it."""
    newer = {commit.sha for commit in lineage.newer} - lineage.own
    red = [
        run
        for run in lineage.trunk.runs
        if run.head_sha in newer and run.name in workflows.values() and not run.passed
    ]
    by_workflow = groupby(sorted(red, key=lambda run: run.name or ""), lambda run: run.name)
    runs = [run for _, group in by_workflow for run in list(group)[:MAX_NEWER_RUNS]]
    found: Found = defaultdict(list)
    for run, shards in zip(runs, each(lambda run: _shards(reader, [run]), runs), strict=True):
        for key in (workflows.keys() & shards.keys()) - found.keys():
            if any(attempt.job.failed for attempt in shards[key]):
                found[key] = [(f"on newer trunk ({run.head_sha[:7]})", shards[key])]
    return found


def _shards(reader: Reader, runs: Sequence[Run]) -> dict[str, list[Attempt]]:
    return by_key(reader.attempts(runs))
