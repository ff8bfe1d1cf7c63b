"""Decides which failed jobs run again, and whose pings wait for the result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from router.model.failure import Failure, Verdict
from router.model.github import Comment, seconds
from router.model.ledger import Rerun
from router.plan.commands import Mistake
from router.plan.situation import Situation
from router.rules.words import matches_words
from router.triage.history import can_be_flaky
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
# The same code raises these every time.
_CERTAIN = (
    *("ImportError", "ModuleNotFoundError", "SyntaxError", "IndentationError", "NameError"),
    *("AttributeError", "TypeError", "NotImplementedError"),
)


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
    # The page of each job whose ping waits, by the job's name.
    waiting: dict[str, str | None] = field(default_factory=dict)
    wake_at: int | None = None
    # The `/router retry` comments that name no failed job.
    mistakes: dict[int, Mistake] = field(default_factory=dict)


def plan_reruns(
    results: Sequence[JobResult], commands: Sequence[tuple[Comment, str]], situation: Situation
) -> RerunPlan:
    subject, now = situation.subject, situation.now
    failed = {result.name: result for result in results if result.failed and result.run}
    commits = {subject.commit, *(result.commit for result in results)}
    by_chance = _by_chance(list(failed.values()), situation)
    reruns = [
        _advanced(rerun, failed.get(rerun.job))
        for rerun in situation.ledger.reruns
        if rerun.commit in commits
        if rerun.state != "wanted" or rerun.comment or rerun.job in by_chance
    ]
    if subject.closed or subject.superseded:
        return RerunPlan(reruns=tuple(reruns))
    known = {(rerun.job, rerun.commit) for rerun in reruns}
    reruns += [
        _wanted(failed[job], now) for job in by_chance if (job, failed[job].commit) not in known
    ]
    mistakes = {}
    for comment, text in commands:
        if comment.id not in (*situation.ledger.answered, *(rerun.comment for rerun in reruns)):
            named = list(_named(failed.values(), comment, text))
            reruns = [rerun for rerun in reruns if not any(r.name == rerun.job for r in named)]
            reruns += [_wanted(result, now, comment.id) for result in named]
            if not named:
                mistakes[comment.id] = Mistake(f"/router retry {text}", "No such job has failed.")

    since = _waiting_since(reruns, failed)
    waiting = {job: at for job, at in since.items() if now < at + WAIT_SECONDS}
    polls = [*waiting.values(), *(r.at for r in reruns if r.state == "asked" and _is_alive(r, now))]
    return RerunPlan(
        reruns=tuple(reruns),
        requests=tuple(_requests(reruns, failed, now)),
        waiting={job: failed[job].url for job in waiting},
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
    is_certain = (failure.error_type or "").rpartition(".")[2] in _CERTAIN or bool(
        failure.operators
    )
    is_changed = not files.isdisjoint(situation.changed)
    is_repeat = (failure.test, failure.cause) in result.repeated
    return can_be_flaky(failure, situation.rules) and not (is_certain or is_changed or is_repeat)


def _named(failed: Iterable[JobResult], comment: Comment, text: str) -> Iterator[JobResult]:
    """A command is about the failures that its author could see."""
    seen = [result for result in failed if result.ended_at <= seconds(comment.created_at)]
    exact = [
        result for result in seen if f" / {result.name}".lower().endswith(f" / {text.lower()}")
    ]
    yield from exact or (r for r in seen if not text or matches_words([text[:200]], r.name))


def _wanted(result: JobResult, now: int, comment: int = 0) -> Rerun:
    assert result.run
    return Rerun(
        job=result.name,
        commit=result.commit,
        run=result.run.id,
        attempt=result.run.attempt,
        job_id=result.job_id,
        at=now,
        comment=comment,
    )


def _advanced(rerun: Rerun, result: JobResult | None) -> Rerun:
    """With what the job's present result shows."""
    if rerun.state not in ("wanted", "asked") or result is None or result.run is None:
        return rerun
    has_started = result.rerunning_since is not None or result.job_id != rerun.job_id
    if has_started or (rerun.state == "asked" and result.run.attempt > rerun.attempt):
        return replace(rerun, state="started")
    return replace(rerun, attempt=max(rerun.attempt, result.run.attempt))


def _waiting_since(reruns: Sequence[Rerun], failed: dict[str, JobResult]) -> dict[str, int]:
    """For each job whose next attempt is running or is still to come, whoever started it."""
    since = {job: r.rerunning_since for job, r in failed.items() if r.rerunning_since is not None}
    for rerun in reruns:
        if (result := failed.get(rerun.job)) and result.run and not rerun.comment:
            is_to_come = rerun.state in ("wanted", "asked") or (
                rerun.state == "started" and result.run.attempt <= rerun.attempt
            )
            if is_to_come or rerun.job in since:
                since[rerun.job] = rerun.at
    return since


def _is_alive(rerun: Rerun, now: int) -> bool:
    return now < rerun.at + (COMMAND_SECONDS if rerun.comment else WAIT_SECONDS)


def _requests(
    reruns: Sequence[Rerun], failed: dict[str, JobResult], now: int
) -> Iterator[RerunRequest]:
    """GitHub runs nothing again while any job of the run is unfinished."""
    due: dict[int, list[Rerun]] = defaultdict(list)
    in_doubt = {r.run for r in reruns if r.state == "asked" and now < r.asked_at + DOUBT_SECONDS}
    for rerun in reruns:
        run = failed[rerun.job].run if rerun.job in failed else None
        is_open = rerun.state in ("wanted", "asked") and _is_alive(rerun, now)
        if is_open and run and run.finished and run.id == rerun.run and run.id not in in_doubt:
            due[run.id].append(rerun)
    for run_id, wanted in due.items():
        results = [failed[rerun.job] for rerun in wanted]
        siblings = [result for result in failed.values() if result.run and result.run.id == run_id]
        is_whole = results[0].run is not None and len(results) == results[0].run.unsuccessful
        if is_whole or (len(results) == len(siblings) > 1 and all(r.comment for r in wanted)):
            jobs, job_id = tuple(result.name for result in results), None
        else:
            # One at a time, and first those that hold a ping back.
            first = min(results, key=lambda r: not any(f.verdict in UNEXCUSED for f in r.failures))
            jobs, job_id = (first.name,), first.newest_id
        yield RerunRequest(run=run_id, attempt=wanted[0].attempt, jobs=jobs, job_id=job_id)
