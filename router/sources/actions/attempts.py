"""Picks, from all attempts of all runs on a commit, the ones that count."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from msgspec import Struct

from router.model.github import Job, Run

# The name of the workflow that runs the Action. Its failures are no team's.
OWN_WORKFLOW = "owner-router"
# The base branch and the pull request of a merge queue's run.
QUEUE_BRANCH = re.compile(r"gh-readonly-queue/(.+)/pr-(\d{1,9})-\w+")


class ListedRun(Struct, frozen=True):
    """A run, with its workflow's name and the jobs of all its attempts."""

    run: Run
    workflow_name: str
    jobs: Sequence[Job]

    def name_of(self, job: Job) -> str:
        return " / ".join(filter(None, (self.workflow_name, job.name)))


class Attempt(Struct, frozen=True, kw_only=True):
    """A job's last attempt that passed or failed, or else its last."""

    name: str
    run: Run
    workflow_name: str
    job: Job
    # The job's last failure before this attempt.
    previous: Job | None = None
    # The job as the run's newest attempt lists it: running, or only copied there.
    newest: Job
    reran: bool = False


def workflow_stem(run: Run) -> str:
    return PurePosixPath(run.path.partition("@")[0]).stem


def is_ci(run: Run) -> bool:
    """False for the bot's own runs, and for a comment's, which GitHub files under trunk."""
    return OWN_WORKFLOW not in (run.name, workflow_stem(run)) and run.event != "issue_comment"


def queued_pull(run: Run) -> int | None:
    """The pull request that a run of the merge queue tests."""
    queued = QUEUE_BRANCH.fullmatch(run.head_branch or "") if run.event == "merge_group" else None
    return int(queued[2]) if queued else None


def may_hold_failures(run: Run) -> bool:
    """Whether the run's jobs are worth listing. A green re-run has failures in earlier attempts."""
    return run.conclusion not in ("success", "skipped", "action_required") or run.is_rerun


def latest_jobs(jobs: Iterable[Job]) -> list[Job]:
    """The jobs of one run, without those that a later attempt has run again."""
    in_order = sorted(jobs, key=lambda job: job.run_attempt)
    last = {job.name: job.run_attempt for job in in_order}
    return [job for job in in_order if job.run_attempt == last[job.name]]


def last_attempts(runs: Iterable[ListedRun]) -> list[Attempt]:
    """The attempt that counts for each job of these runs, which are all of one commit."""
    # A push run and a pull_request run test different trees, so neither retries the other.
    rounds: dict[tuple[str, int, str], dict[tuple[int, int], list[Job]]]
    rounds = defaultdict(lambda: defaultdict(list))
    by_id = {listed.run.id: listed for listed in runs}
    for listed in by_id.values():
        run = listed.run
        # A job that waited for approval never began, so it is no attempt.
        for job in (job for job in listed.jobs if job.conclusion != "action_required"):
            which = listed.name_of(job), run.workflow_id, run.event
            rounds[which][run.id, job.run_attempt].append(job)

    attempts = []
    for (name, _, _), by_round in sorted(rounds.items()):
        # GitHub cuts long names, so one round can hold several jobs of one name.
        every = [(run_id, by_round[run_id, number]) for run_id, number in sorted(by_round)]
        real = [
            now
            for before, now in zip([None, *every], every, strict=False)
            if not _is_copy(now, before)
        ]
        ended = [one for one in real if any(job.passed or job.failed for job in one[1])]
        run_id, last = (ended or real)[-1]
        failed = [job for _, jobs in ended[:-1] for job in jobs if job.failed]
        is_clear = len(last) == 1 or all(job.passed for job in last)
        newest = every[-1][1]
        attempts += [
            Attempt(
                name=name,
                run=by_id[run_id].run,
                workflow_name=by_id[run_id].workflow_name,
                job=job,
                previous=failed[-1] if failed and is_clear else None,
                newest=newest[min(index, len(newest) - 1)],
                reran=len(real) > 1,
            )
            for index, job in enumerate(last)
        ]
    return attempts


def _is_copy(now: tuple[int, list[Job]], before: tuple[int, list[Job]] | None) -> bool:
    """Whether a partial re-run only listed these jobs again, with new ids and their old times."""

    def facts(jobs: list[Job]) -> list[object]:
        return [(j.conclusion, j.started_at, j.completed_at, j.runner_name) for j in jobs]

    return before is not None and now[0] == before[0] and facts(now[1]) == facts(before[1])
