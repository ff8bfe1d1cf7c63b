"""Workflow runs, their jobs and their artifacts."""

import io
import zipfile
from dataclasses import dataclass
from datetime import timedelta

from ..server import as_bytes, locked
from . import shapes, webhooks

expired = object()  # in place of a log: it is past its retention period


@dataclass(frozen=True)
class Outcome:
    conclusion: str | None
    log: object = None  # text, bytes, `expired`, or None where storage has none
    step: str = "Run tests"
    annotations: tuple = ()  # messages
    allowed: bool = False  # by `continue-on-error`, so that its run can end green
    minutes: float = 0  # how long it ran
    labels: tuple = ("ubuntu-latest",)
    ran: bool = True  # it had a runner and steps


def passed(log=""):
    return Outcome("success", log)


def failed(
    log, step="Run tests", annotations=("Process completed with exit code 1.",), allowed=False
):
    return Outcome("failure", log, step, tuple(annotations), allowed)


def timed_out(log, minutes=30.2):
    """A job that hits `timeout-minutes`. Only its annotation tells it from a cancelled one."""
    annotation = "The job has exceeded the maximum execution time of 30m0s"
    log += "##[error]The operation was canceled.\n"
    return Outcome(
        "cancelled", log, annotations=(annotation, "The operation was canceled."), minutes=minutes
    )


def cancelled(log=None, minutes=0):
    return Outcome("cancelled", log, annotations=("The operation was canceled.",), minutes=minutes)


def reported():
    """The red check that a test reporter's step creates, which GitHub lists as a job."""
    return Outcome("failure", labels=(), ran=False)


def skipped():
    return Outcome("skipped")


def pending():
    return Outcome(None)


@dataclass
class Artifact:
    id: int
    name: str
    run: "Run"
    archive: bytes
    created_at: object
    expired: bool = False


class Job:
    """One attempt at a job. Set `log` to make a late log appear or an old one expire."""

    def __init__(self, run, name, outcome):
        self.run, self.repo, self.lock, self.name = run, run.repo, run.lock, name
        self.id, self.attempt = run.repo.github.next_id(), run.attempt
        self.started_at = run.repo.github.now()
        self.html_url = f"{run.html_url}/job/{self.id}"
        self.runner_name = f"runner-{self.id}"
        self.repo.jobs[self.id] = self
        self.finish(outcome)

    def copy(self):
        """As a partial re-run lists it: with a new id, and its old times."""
        job = Job(self.run, self.name, self.outcome)
        job.started_at, job.completed_at = self.started_at, self.completed_at
        job.runner_name, job.log = self.runner_name, self.log
        return job

    def finish(self, outcome):
        self.outcome, self.conclusion, self.log = outcome, outcome.conclusion, outcome.log
        self.run.updated_at = self.repo.github.now()
        self.status = "completed" if self.conclusion else "in_progress"
        self.completed_at = self.run.updated_at if self.conclusion else None
        if outcome.minutes:
            self.started_at = self.completed_at - timedelta(minutes=outcome.minutes)

    @locked
    def event(self, action=None):
        parts = {"workflow_job": shapes.job(self)}
        return "workflow_job", webhooks.payload(
            self.repo, action or self.status, self.run.commit.author, parts
        )


class Run:
    """A workflow run.

    Set `forced_conclusion` for those no job gives, like `action_required`; `forced_status` for an
    unfinished run that is `waiting` or `pending`; `name` for what `run-name:` evaluates to; and
    `stale` for as long as filtered listings do not know it.
    """

    def __init__(self, repo, commit, workflow, trigger, branch, fork):
        self.repo, self.lock, self.commit, self.workflow = repo, repo.lock, commit, workflow
        self.trigger, self.branch, self.fork = trigger, branch, fork
        self.id = repo.github.next_id()
        self.html_url = f"{repo.html_url}/actions/runs/{self.id}"
        self.workflow_id = repo.workflows.setdefault(workflow, repo.github.next_id())
        self.number = 1 + sum(run.workflow == workflow for run in repo.runs.values())
        self.created_at = self.updated_at = repo.github.now()
        self.forced_conclusion = self.forced_status = self.name = None
        self.stale = False
        self.attempt = 0
        self.starts = {}  # attempt to time
        self.jobs = []  # of every attempt
        repo.runs[self.id] = self

    @locked
    def rerun(self, jobs, copies=True):
        """Start a new attempt of the named jobs. GitHub mostly lists the others in it too."""
        others = [job for name, job in self.newest_jobs().items() if name not in jobs]
        self.attempt += 1
        self.starts[self.attempt] = self.repo.github.now()
        self.jobs += [Job(self, name, outcome) for name, outcome in jobs.items()]
        self.jobs += [job.copy() for job in others if copies]
        return self

    @locked
    def finish(self, name, outcome):
        """End a job of this run, or add one that had not been created yet."""
        if name in self.newest_jobs():
            self.job(name).finish(outcome)
        else:
            self.jobs.append(Job(self, name, outcome))
        return self.job(name)

    @locked
    def upload(self, name, files):
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
            for filename, content in files.items():
                writer.writestr(filename, as_bytes(content))
        github = self.repo.github
        artifact = Artifact(github.next_id(), name, self, archive.getvalue(), github.now())
        self.repo.artifacts[artifact.id] = artifact
        return artifact

    @property
    @locked
    def artifacts(self):
        return [artifact for artifact in self.repo.artifacts.values() if artifact.run is self]

    def job(self, name):
        return self.newest_jobs()[name]

    def newest_jobs(self, attempt=None):
        return {job.name: job for job in self.jobs if job.attempt <= (attempt or self.attempt)}

    def state(self, attempt=None):
        """Return the status and the conclusion."""
        if self.forced_conclusion:
            return "completed", self.forced_conclusion
        jobs = self.newest_jobs(attempt).values()
        seen = {"success" if job.outcome.allowed else job.conclusion for job in jobs}
        if not seen or None in seen:
            return self.forced_status or ("in_progress" if seen else "queued"), None
        if "failure" in seen:
            return "completed", "failure"
        return "completed", next((c for c in ("cancelled", "success") if c in seen), "skipped")

    @locked
    def event(self, action=None):
        action = action or self.state()[0].replace("queued", "requested")
        parts = {
            "workflow_run": shapes.run(self),
            "workflow": shapes.workflow(self.repo, self.workflow),
        }
        return "workflow_run", webhooks.payload(self.repo, action, self.commit.author, parts)
