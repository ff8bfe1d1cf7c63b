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
from router.sources.posts import OwnIssues, read_posts


class PullPosts(Struct, frozen=True):
    """A summary and its ledger. Both are empty where the bot has said nothing."""

    summary: Comment | None = None
    ledger: Ledger = Ledger()

    def is_older_than(self, moment: datetime | None) -> bool:
        written = self.summary and self.summary.updated_at
        return not (written and moment) or written <= moment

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


class BranchPosts:
    """The bot's open issues, and the history in one of them."""

    def __init__(self, issues: OwnIssues) -> None:
        self.history = issues.history
        self.issues: list[tuple[Issue, Ledger]] = [
            *issues.incidents,
            *filter(None, [issues.health]),
        ]
        self._entries = [entry for _, ledger in issues.incidents for entry in ledger.seen]
        self._sightings = [sighting for sighting in self.history.sightings if not sighting.pull]

    @property
    def red_jobs(self) -> set[str]:
        """The names of the jobs that have an open issue."""
        return {entry.job for entry in self._entries if entry.is_open}

    def shows(self, commit: str, name: str, job: RunOrJob) -> bool:
        """Whether the job is recorded, or a later one that took its place."""
        recorded = [(entry.job, entry.job_id) for entry in self._entries]
        recorded += [(sighting.job, sighting.job_id) for sighting in self._sightings]
        return any(known == name and job_id >= job.id for known, job_id in recorded)

    def has_read(self, run: Run) -> bool:
        return any(
            log.runs_read.get(run.id) == run.run_attempt for log in self.history.branches.values()
        )

    def awaits_pass_of(self, run: Run) -> bool:
        """Whether a green run of this workflow could show that something is fixed."""
        red = [entry.workflow for entry in self._entries if entry.is_open]
        red += [sighting.workflow for sighting in self._sightings if not sighting.gone]
        return not {0, run.workflow_id}.isdisjoint(red)


Posts = PullPosts | BranchPosts


def posted_in(comments: Iterable[Comment], bots: Collection[str]) -> dict[int, PullPosts]:
    """By the number of each pull request that has its summary among the comments."""
    threads: dict[int, list[Comment]] = defaultdict(list)
    for comment in comments:
        threads[comment.number].append(comment)
    found = {}
    for number, thread in threads.items():
        # A damaged marker is left to its own pull request's reconcile, which says so.
        with suppress(RouterError):
            found[number] = PullPosts(*read_posts(thread, bots))
    return {number: posted for number, posted in found.items() if posted.summary}
