"""What the bot has posted, as the measure of what is news."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from router.model.errors import RouterError
from router.model.github import Comment, Issue, Pull, Run, RunOrJob
from router.model.ledger import READING, Ledger, TrackedFailure
from router.plan.commands import command_lines
from router.plan.follow_ups import awaited_on_branch
from router.sources.posts import OwnIssues, read_posts


class PostedOnPull(Struct, frozen=True):
    """A summary and its ledger. Both are empty where the bot has said nothing."""

    summary: Comment | Issue | None = None
    ledger: Ledger = Ledger()

    @property
    def written(self) -> datetime | None:
        return self.summary.updated_at if self.summary else None

    def is_older_than(self, moment: datetime | None) -> bool:
        return not (self.written and moment) or self.written <= moment

    def shows(self, commit: str, name: str, job: RunOrJob) -> bool:
        """Whether it lists a failure of this very attempt, or of its job where it noted no id."""
        here = (entry for entry in self.ledger.seen if entry.commit == commit)
        return any(entry.job == name and entry.job_id in (0, job.id) for entry in here)

    @property
    def red_jobs(self) -> set[str]:
        return {entry.job for entry in self.ledger.seen if entry.is_open}

    def open_in(self, run: Run) -> list[TrackedFailure]:
        """The failures of the run's workflow that are not known to have gone.

        A failure that was stored without its workflow may be any run's.
        """
        return [e for e in self.ledger.seen if e.is_open and e.workflow in (0, run.workflow_id)]

    def awaits_end_of(self, run: Run) -> bool:
        """Whether a job is to run again, which GitHub allows only once its run has ended."""
        return any(r.run == run.id and r.state == "wanted" for r in self.ledger.reruns)

    def holds_back_a_ping(self, pull: Pull) -> bool:
        """Whether it was written for a draft, which has since become ready."""
        # An earlier release did not note that, so any of its red summaries may have been.
        may_be_held = self.ledger.reading < READING and self.ledger.is_red
        return (self.ledger.held_for_draft or may_be_held) and not pull.draft

    def lacks_answer(self, comment: Comment) -> bool:
        return bool(command_lines(comment)) and comment.id not in self.ledger.answered

    def may_be_answered_by(self, comment: Comment, *, knows_teams: bool) -> bool:
        """Whether its author was mentioned, or may be in a team that was."""
        handles = [handle.lower() for handle in self.ledger.live]
        return f"@{comment.author.lower()}" in handles or (
            knows_teams and any("/" in handle for handle in handles)
        )


class PostedOnBranch:
    """What the bot's open issues, and the history in one of them, hold of one branch."""

    def __init__(self, issues: OwnIssues, name: str, pattern: str | None = None) -> None:
        """A tag is stored under the `pattern` that it matches."""
        history = issues.history
        name = pattern if pattern and history.log(pattern).tag else name
        self._log, self._awaited = (
            history.log(name),
            awaited_on_branch(name, history, issues.incidents),
        )
        ours = (x for _, x in issues.incidents if x.incident and x.incident.branch == name)
        entries = [entry for ledger in ours for entry in ledger.seen]
        # The names of the jobs that have an open issue.
        self.red_jobs = {entry.job for entry in entries if entry.is_open}
        self._jobs = [(entry.job, entry.job_id) for entry in entries]
        self._jobs += [
            (s.job, s.job_id) for s in history.sightings if s.branch == name and not s.pull
        ]

    def shows(self, commit: str, name: str, job: RunOrJob) -> bool:
        """Whether the job is recorded, or a later one that took its place."""
        return any(known == name and job_id >= job.id for known, job_id in self._jobs)

    def lacks(self, run: Run) -> bool:
        """Whether a run that has ended is news, as far as its conclusion tells."""
        is_fix = run.passed and not self._awaited.isdisjoint((0, run.workflow_id))
        is_read = self._log.runs_read.get(run.id) == run.run_attempt
        return not (run.pending or is_read) and (run.failed or run.is_rerun or is_fix)


Posted = PostedOnPull | PostedOnBranch


def posted_in(comments: Iterable[Comment], bots: Collection[str]) -> dict[int, PostedOnPull]:
    """By the number of each pull request that has its summary among the comments."""
    threads: dict[int, list[Comment]] = defaultdict(list)
    for comment in comments:
        threads[comment.number].append(comment)
    found = {}
    for number, thread in threads.items():
        # A damaged marker is left to its own pull request's reconcile, which says so.
        with suppress(RouterError):
            found[number] = PostedOnPull(*read_posts(thread, bots))
    return {number: posted for number, posted in found.items() if posted.summary}
