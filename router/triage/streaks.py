"""Folds one job's timeline into its rows of red runs. Nothing else counts runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from router.attribute import Ownership
from router.attribute.steps import distinct_handles
from router.model.failure import Failure, Finding, Kind
from router.model.github import Commit
from router.model.history import Fix, Sighting
from router.model.timeline import JobRun, owner_tag
from router.triage.jobs import stage_of
from router.triage.standing import Pattern
from router.triage.timelines import needs_its_job

# Of a job that is red in any way, this many of the latest failures are shown.
FAILURES_SHOWN = 5
# A test that fails this many runs in a row, each in other words, has a message that varies.
VARIED_RUNS = 3


def streaks(
    runs: Sequence[JobRun],
    seen: Iterable[Sighting],
    commits: Sequence[Commit],
    ownership: Ownership,
    is_flaky: Callable[[int], bool],
) -> list[Sighting]:
    """Folds a job's runs into one sighting for each unbroken row of runs with a failure.

    A job that is red in ever different ways gets sightings for that row too. `seen` describes the
    fingerprints in `runs`, a later sighting replacing an earlier one. `commits` are the branch's,
    newest first.
    """
    details: dict[int, dict[tuple[str, int], Sighting]] = {}
    for sighting in seen:
        details.setdefault(sighting.key.fingerprint, {})[sighting.commit, sighting.run] = sighting
    age = {commit.sha: index for index, commit in enumerate(commits)}
    found = []
    for fingerprint, by_run in details.items():
        failure = next(reversed(by_run.values())).failure
        if failure.kind not in (Kind.INFRA, Kind.LINT):
            for row, before, after in _rows(runs, fingerprint, failure):
                # An exit code that gives way to another error has not come and gone.
                if after and after.red and len(row) == 1 and needs_its_job(failure):
                    continue
                sighting = _sighting(by_run, row, before)
                found.append(_ended(sighting, after, commits, age) if after else sighting)
    return [*found, *_red_job(runs, details, ownership, is_flaky)]


def _rows(
    runs: Sequence[JobRun], fingerprint: int, failure: Failure
) -> Iterator[tuple[list[JobRun], JobRun | None, JobRun | None]]:
    """Each row of runs that show the failure, with the runs before and after it that do not."""
    stage = stage_of(failure.kind, failure.test)
    owner = None if needs_its_job(failure) else owner_tag(failure)
    row: list[JobRun] = []
    before = None
    for run in runs:
        if fingerprint in run.marked:
            row = []
        elif fingerprint in run.retried:
            yield [*row, run], before, run
            row, before = [], run
        elif run.shows(fingerprint, owner):
            row.append(run)
        elif run.reaches(stage):
            if row:
                yield row, before, run
            row, before = [], run
    if row:
        yield row, before, None


def _sighting(
    by_run: dict[tuple[str, int], Sighting], row: Sequence[JobRun], before: JobRun | None
) -> Sighting:
    first, last = row[0], row[-1]
    return replace(
        by_run.get((last.commit, last.run)) or next(reversed(by_run.values())),
        commit=last.commit,
        at=last.at,
        run=last.run,
        runs=sum(run.count for run in row),
        since=first.at,
        first_red=first.commit,
        first_run=first.run,
        last_green=before.commit if before else None,
        gone=False,
        recovered=False,
        fix=None,
        whole_job=False,
        varies=False,
    )


def _ended(
    sighting: Sighting, after: JobRun, commits: Sequence[Commit], age: Mapping[str, int]
) -> Sighting:
    """Marks a row as ended by the run `after`, which is a retry or the fix."""
    if after.commit == sighting.commit:
        return replace(sighting, gone=True, recovered=True)
    index = age.get(after.commit)
    is_next = index is not None and age.get(sighting.commit) == index + 1
    pull = None if index is None else commits[index].pull
    return replace(sighting, gone=True, fix=Fix(after.commit, exact=is_next, pull=pull))


def _red_job(
    runs: Sequence[JobRun],
    details: Mapping[int, dict[tuple[str, int], Sighting]],
    ownership: Ownership,
    is_flaky: Callable[[int], bool],
) -> list[Sighting]:
    """The sightings of a job whose newest runs are all red, with no one failure lasting."""
    loose = _loose_failures(runs, is_flaky)
    start = max((index + 1 for index, found in enumerate(loose) if not found), default=0)
    if not (row := runs[start:]):
        return []
    before = runs[start - 1] if start else None
    failures = [
        [next(reversed(details[each].values())).failure for each in found if each in details]
        for found in loose[start:]
    ]
    newest = [_sighting(details[each], row, before) for each in loose[-1] if each in details]
    # Before the job's third red run, a specific failure counts only in its own row of runs.
    is_due = sum(run.count for run in row) >= Pattern.ANY_WAY.times
    shown = [sighting for sighting in newest if is_due or needs_its_job(sighting.failure)]
    shown.sort(key=lambda sighting: not needs_its_job(sighting.failure))
    last_runs = [{failure.test for failure in found} for found in failures[-VARIED_RUNS:]]
    varying = set.intersection(*last_runs) - {None} if len(last_runs) == VARIED_RUNS else set()
    return [
        replace(
            s,
            whole_job=True,
            varies=s.failure.test in varying,
            failure=for_job_owners(s.failure, failures, ownership),
        )
        for s in shown[:FAILURES_SHOWN]
    ]


def _loose_failures(runs: Sequence[JobRun], is_flaky: Callable[[int], bool]) -> list[list[int]]:
    """For each run, its vague failures and the ones that neither neighbouring run shows."""
    telling = [i for i, run in enumerate(runs) if run.specific or run.reaches(Kind.TEST)]
    shown = [set(runs[index].specific) for index in telling]
    loose = [list(run.vague) for run in runs]
    for place, index in enumerate(telling):
        near = set[int]().union(*shown[max(place - 1, 0) : place], *shown[place + 1 : place + 2])
        # A known flake gets no issue for two red runs in a row, so once it has passed they
        # still count towards the job's being red in any way.
        loose[index] += (
            each
            for each in runs[index].specific
            if each not in near or (each not in shown[-1] and is_flaky(each))
        )
    return loose


def for_job_owners(
    failure: Failure, runs: Sequence[Sequence[Failure]], ownership: Ownership
) -> Failure:
    """Gives the failure to the job's owners, and to whoever owns a failure in each of `runs`."""
    job = ownership.match(Finding(kind=Kind.ERROR, cause="", generic=True), None, failure.job)
    owned = [
        {
            (f.teams, f.cc)
            for f in failures
            if f.cc or f.teams
            if not f.uncovered and (job.uncovered or f.kind is not Kind.INFRA)
        }
        for failures in runs
        if failures
    ]
    lists = sorted(set.intersection(*owned)) if owned else []
    if lists and job.uncovered:
        reason = failure.reason
    else:
        lists, reason = [(job.teams, ownership.cc(job)), *lists], job.reason
    return replace(
        failure,
        teams=tuple(dict.fromkeys(team for teams, _ in lists for team in teams)),
        cc=distinct_handles(handle for _, cc in lists for handle in cc),
        reason=reason,
    )
