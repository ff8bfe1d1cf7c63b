"""What the bot has posted on a pull request, as the measure of what is news there."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from router.model.errors import RouterError
from router.model.github import Comment, Pull, Run
from router.model.ledger import Ledger, TrackedFailure
from router.plan.commands import command_lines
from router.sources.actions.attempts import Attempt
from router.sources.posts import read_posts


class PullPosts(Struct, frozen=True):
    """A summary and its ledger. Both are empty where the bot has said nothing."""

    summary: Comment | None = None
    ledger: Ledger = Ledger()

    def is_older_than(self, moment: datetime | None) -> bool:
        written = self.summary and self.summary.updated_at
        return not (written and moment) or written <= moment

    def shows(self, attempt: Attempt) -> bool:
        """Whether it lists a failure of this very attempt, or of its job where it noted no id."""
        here = (e for e in self.ledger.seen if e.commit == attempt.run.head_sha)
        return any(e.job == attempt.name and e.job_id in (0, attempt.job.id) for e in here)

    def open_in(self, run: Run) -> list[TrackedFailure]:
        """The failures of the run's workflow that are not known to have gone.

        The first release noted no workflow, so its failures may be any run's.
        """
        return [e for e in self.ledger.seen if e.is_open and e.workflow in (0, run.workflow_id)]

    def awaits_end_of(self, run: Run) -> bool:
        """Whether a job is to run again, which GitHub allows only once its run has ended."""
        return any(r.run == run.id and r.state == "wanted" for r in self.ledger.reruns)

    def holds_back_a_ping(self, pull: Pull) -> bool:
        """Whether it was written for a draft, which has since become ready."""
        return self.ledger.held_for_draft and not pull.draft

    def lacks_answer(self, comment: Comment) -> bool:
        return bool(command_lines(comment)) and comment.id not in self.ledger.answered

    def may_be_acknowledged_by(self, comment: Comment, *, knows_teams: bool) -> bool:
        """Whether its author was mentioned, or may be in a team that was."""
        handles = [handle.lower() for handle in self.ledger.live]
        return f"@{comment.author.lower()}" in handles or (
            knows_teams and any("/" in handle for handle in handles)
        )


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
