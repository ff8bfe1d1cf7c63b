"""Picks, from all attempts of all runs on a commit, the ones that count."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from router.model.github import Job, Run

# The example workflow's name. Its own failures are no news for anyone's team.
OWN_WORKFLOW = "owner-router"


class Attempt(Struct, frozen=True, kw_only=True):
    """A job's last attempt that passed or failed, or else its last."""

    name: str
    run: Run
    job: Job
    # The failure that came before a pass.
    retried: Job | None = None
    rerunning: bool = False


def job_name(run: Run, job: Job) -> str:
    return " / ".join(filter(None, (run.name, job.name)))


def is_ci(run: Run) -> bool:
    return run.name != OWN_WORKFLOW and run.event not in ("workflow_run", "issue_comment")


def may_hold_failures(run: Run) -> bool:
    return run.conclusion not in ("success", "skipped", "action_required") or run.run_attempt > 1


def last_attempts(listed: Iterable[tuple[Run, Sequence[Job]]]) -> list[Attempt]:
    # A push run and a pull_request run test different trees, so neither retries the other.
    rounds: dict[tuple[str, str], dict[tuple[int, int], list[tuple[Run, Job]]]]
    rounds = defaultdict(lambda: defaultdict(list))
    for run, jobs in listed:
        for job in jobs:
            rounds[job_name(run, job), run.event][run.id, job.run_attempt].append((run, job))

    attempts = []
    for (name, _), by_round in sorted(rounds.items()):
        # GitHub cuts long names, so one round can hold several jobs of one name.
        ordered = [by_round[number] for number in sorted(by_round)]
        ended = [jobs for jobs in ordered if any(job.passed or job.failed for _, job in jobs)]
        last = (ended or ordered)[-1]
        rerunning = last is not ordered[-1] and any(job.pending for _, job in ordered[-1])
        failed = [job for jobs in ended[:-1] for _, job in jobs if job.failed]
        retried = failed[-1] if failed and all(job.passed for _, job in last) else None
        attempts += [
            Attempt(name=name, run=run, job=job, retried=retried, rerunning=rerunning)
            for run, job in last
        ]
    return attempts
