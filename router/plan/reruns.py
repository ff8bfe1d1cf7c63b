"""Decides which failed jobs run again, and whose pings wait for the result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from router.model.failure import Failure, Verdict
from router.model.github import Comment, seconds
from router.model.identity import key_of
from router.model.ledger import Rerun
from router.plan.commands import Mistake
from router.plan.situation import Situation
from router.rules.words import matches_words
from router.triage.flakes import can_be_flaky, is_certain
from router.triage.jobs import JobResult
from router.triage.verdicts import UNEXCUSED

WAIT_SECONDS = 2 * 3600
# A `/router retry` waits this long for its run to finish.
COMMAND_SECONDS = 24 * 3600
# A re-run that the Actions token started may bring no event, so its result is looked for.
POLL_SECONDS = 600
# By then, a request that got no answer would have shown in the run's attempt.
DOUBT_SECONDS = 60
# More tests in a job, or more jobs on a commit, do not fail by chance. The number of jobs is that
# of PyTorch's retry bot (pytorch/test-infra, retryBot.ts).
MAX_TESTS = 5
MAX_JOBS = 5


class RerunRequest(Struct, frozen=True, kw_only=True):
    """One call to GitHub, which takes only one for a run at a time."""

    run: int
    attempt: int
    jobs: tuple[str, ...]
    # None for all of the run's failed jobs.
    job_id: int | None


class RerunPlan(Struct, frozen=True, kw_only=True):
    reruns: tuple[Rerun, ...] = ()
    requests: tuple[RerunRequest, ...] = ()
    # The page of each job whose ping waits, and when the wait ends, by the job's name.
    waiting: dict[str, tuple[str | None, int]] = field(default_factory=dict)
    wake_at: int | None = None
    # The `/router retry` comments that name no failed job.
    mistakes: dict[int, Mistake] = field(default_factory=dict)


def plan_reruns(
    results: Sequence[JobResult], commands: Sequence[tuple[Comment, str]], situation: Situation
) -> RerunPlan:
    """Plans the re-runs that `retry: true` and the `/router retry` commands call for."""
    subject, now = situation.subject, situation.now
    failed = {result.name: result for result in results if result.failed and result.run}
    commits = {subject.commit, *(result.commit for result in results)}
    by_chance = _by_chance(list(failed.values()), situation)
    reruns = [
        _advanced(rerun, failed.get(rerun.job))
        for rerun in situation.ledger.reruns
        if rerun.commit in commits
        # One that has not been asked for yet is dropped once chance no longer explains its job.
        if rerun.state != "wanted" or rerun.comment or rerun.job in by_chance
    ]
    if subject.closed or subject.superseded:
        late = Mistake("/router retry", "It is closed, or a newer commit was pushed.")
        return RerunPlan(reruns=tuple(reruns), mistakes={c.id: late for c, _ in commands})
    known = {(rerun.job, rerun.commit) for rerun in reruns}
    reruns += [
        _wanted(failed[job], now) for job in by_chance if (job, failed[job].commit) not in known
    ]
    mistakes = {}
    obeyed = {*situation.ledger.answered, *(rerun.comment for rerun in reruns)}
    for comment, text in commands:
        if comment.id in obeyed:
            continue
        if not (named := list(_named(failed.values(), comment, text))):
            mistakes[comment.id] = Mistake(f"/router retry {text}", "No such job has failed.")
        # A re-run that is on its way already serves the command too.
        under_way = {rerun.job: rerun for rerun in reruns if _is_open(rerun, now)}
        reruns = [rerun for rerun in reruns if not any(r.name == rerun.job for r in named)]
        reruns += [
            replace(under_way.get(result.name) or _wanted(result, now), comment=comment.id)
            for result in named
        ]

    coming = [rerun for rerun in reruns if _is_to_come(rerun, failed.get(rerun.job), now)]
    # A ping waits for an attempt that is running, whoever started it, and for one that
    # `retry: true` has yet to start. The wait counts from when the re-run was first wanted.
    since = {job: r.rerunning_since for job, r in failed.items() if r.rerunning_since is not None}
    since |= {rerun.job: rerun.at for rerun in reruns if rerun.job in since}
    since |= {r.job: r.at for r in coming if not r.comment or r.job in by_chance}
    waiting = {job: at for job, at in since.items() if now < at + WAIT_SECONDS}
    # One that waits for its run to end needs no look, since that end brings a reconcile.
    unfinished = {
        result.run.id for result in failed.values() if result.run and not result.run.finished
    }
    looked_for = (r for r in coming if r.state != "wanted" or r.run not in unfinished)
    polls = [*waiting.values(), *(rerun.at for rerun in looked_for)]
    return RerunPlan(
        reruns=tuple(reruns),
        requests=tuple(_requests(reruns, failed, now)),
        waiting={job: (failed[job].url, at + WAIT_SECONDS) for job, at in waiting.items()},
        wake_at=min((now + POLL_SECONDS - (now - at) % POLL_SECONDS for at in polls), default=None),
        mistakes=mistakes,
    )


def _by_chance(failed: Sequence[JobResult], situation: Situation) -> list[str]:
    """The jobs in which chance could explain all that failed, and that have run only once."""
    if not situation.rules.retry or situation.subject.draft or situation.subject.is_incident:
        return []
    found = [
        result
        for result in failed
        if result.complete and not (result.reran or result.awaits_evidence)
        if sum(failure.verdict in UNEXCUSED for failure in result.failures) <= MAX_TESTS
        if all(_may_be_chance(failure, result, situation) for failure in result.failures)
    ]
    return [result.name for result in found] if len(found) <= MAX_JOBS else []


def _may_be_chance(failure: Failure, result: JobResult, situation: Situation) -> bool:
    if failure.verdict not in UNEXCUSED:
        return failure.verdict in (Verdict.FLAKY, Verdict.INFRA)
    files = {failure.path, failure.raised_at and failure.raised_at.path}
    is_changed = not files.isdisjoint(situation.changed)
    is_repeat = key_of(failure) in result.repeated
    is_explained = is_certain(failure) or is_changed or is_repeat
    return can_be_flaky(failure, situation.rules) and not is_explained


def _named(failed: Iterable[JobResult], comment: Comment, text: str) -> Iterator[JobResult]:
    """The jobs that a `/router retry` names, among those that had failed when it was written."""
    seen = [result for result in failed if result.ended_at <= seconds(comment.created_at)]
    exact = [
        result for result in seen if f" / {result.name}".lower().endswith(f" / {text.lower()}")
    ]
    yield from exact or (r for r in seen if not text or matches_words([text[:200]], r.name))


def _wanted(result: JobResult, now: int) -> Rerun:
    assert result.run
    return Rerun(
        job=result.name,
        commit=result.commit,
        run=result.run.id,
        attempt=result.run.attempt,
        job_id=result.job_id,
        at=now,
    )


def _advanced(rerun: Rerun, result: JobResult | None) -> Rerun:
    """Brings a re-run's state up to date with its job's present result."""
    if rerun.state not in ("wanted", "asked") or result is None or result.run is None:
        return rerun
    has_started = result.rerunning_since is not None or result.job_id != rerun.job_id
    if has_started or (rerun.state == "asked" and result.run.attempt > rerun.attempt):
        return replace(rerun, state="started")
    return replace(rerun, attempt=max(rerun.attempt, result.run.attempt))


def _is_to_come(rerun: Rerun, result: JobResult | None, now: int) -> bool:
    """Whether the re-run's attempt has yet to show in its run."""
    if result is None or result.run is None or not _is_alive(rerun, now):
        return False
    is_unlisted = rerun.state == "started" and result.run.attempt <= rerun.attempt
    return is_unlisted or _is_open(rerun, now)


def _is_open(rerun: Rerun, now: int) -> bool:
    """Whether the re-run is still to be started."""
    return rerun.state in ("wanted", "asked") and _is_alive(rerun, now)


def _is_alive(rerun: Rerun, now: int) -> bool:
    return now < rerun.at + (COMMAND_SECONDS if rerun.comment else WAIT_SECONDS)


def _requests(
    reruns: Sequence[Rerun], failed: dict[str, JobResult], now: int
) -> Iterator[RerunRequest]:
    """The calls that start the open re-runs.

    GitHub runs nothing again while any job of the same run is unfinished, so those wait.
    """
    due: dict[int, list[Rerun]] = defaultdict(list)
    in_doubt = {r.run for r in reruns if r.state == "asked" and now < r.asked_at + DOUBT_SECONDS}
    for rerun in reruns:
        run = failed[rerun.job].run if rerun.job in failed else None
        is_free = run and run.finished and run.id == rerun.run and run.id not in in_doubt
        if is_free and _is_open(rerun, now):
            due[rerun.run].append(rerun)
    for run_id, wanted in due.items():
        results = [failed[rerun.job] for rerun in wanted]
        siblings = [result for result in failed.values() if result.run and result.run.id == run_id]
        # The call for all failed jobs starts the cancelled ones too, which only a command may do.
        is_whole = results[0].run is not None and len(results) == results[0].run.unsuccessful
        if is_whole or (len(results) == len(siblings) > 1 and all(r.comment for r in wanted)):
            jobs, job_id = tuple(result.name for result in results), None
        else:
            # One at a time, and first those that hold a ping back.
            first = min(results, key=lambda r: not any(f.verdict in UNEXCUSED for f in r.failures))
            jobs, job_id = (first.name,), first.newest_id
        yield RerunRequest(run=run_id, attempt=wanted[0].attempt, jobs=jobs, job_id=job_id)
