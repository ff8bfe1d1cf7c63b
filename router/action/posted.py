"""What the bot's posts already show. A result that they lack is news."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice

from msgspec import Struct

from router.model.errors import RouterError
from router.model.github import Comment, Issue, Pull, Run, RunOrJob, seconds
from router.model.history import MEMORY_SECONDS
from router.model.ledger import READING, Ledger, TrackedFailure
from router.plan.commands import command_lines
from router.plan.follow_ups import awaited_on_branch
from router.reconcile.survey import MAX_COMMENTS
from router.services.github.repository import Repository
from router.sources.posts import OwnIssues, own_issues, read_posts
from router.sources.runs import NEWEST
from router.sources.stand_ins import as_issues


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
        """Whether the summary lists a failure of this attempt. Some entries name only the job."""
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
        """Whether the summary was written for a draft that has since become ready."""
        # An earlier release did not note that, so any of its red summaries may have been.
        may_be_held = self.ledger.reading < READING and self.ledger.is_red
        return (self.ledger.held_for_draft or may_be_held) and not pull.draft

    def lacks_answer(self, comment: Comment) -> bool:
        return bool(command_lines(comment)) and comment.id not in self.ledger.answered

    def may_be_answered_by(self, comment: Comment, *, knows_teams: bool) -> bool:
        """Whether the comment's author was mentioned, or may be in a team that was."""
        handles = [handle.lower() for handle in self.ledger.live]
        return f"@{comment.author.lower()}" in handles or (
            knows_teams and any("/" in handle for handle in handles)
        )


class PostedOnBranch:
    """What the bot's open issues, and the history in one of them, hold of one branch."""

    def __init__(self, issues: OwnIssues, name: str, pattern: str | None = None) -> None:
        """`pattern` is the one in `branches` that matches `name`. Tags are stored under it."""
        history = issues.history
        name = pattern if pattern and history.log(pattern).tag else name
        self._log = history.log(name)
        self._awaited = awaited_on_branch(name, history, issues.incidents)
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

    def unread(self, runs: Iterable[Run]) -> set[int]:
        """The ids of the runs that have ended and are news, as far as their conclusions tell."""
        found, places = set(), Counter[tuple[int, str]]()
        followed = {timeline.workflow for timeline in self._log.jobs.values()}
        for run in sorted(runs, key=lambda run: -run.id):
            places[kind := (run.workflow_id, run.event)] += 1
            # The history names only the newest runs that it has read, and of those few green ones.
            is_named = places[kind] <= NEWEST and (not run.passed or run.workflow_id in followed)
            is_past = not is_named and seconds(run.updated_at) < self._log.read_at
            is_read = is_past or self._log.runs_read.get(run.id) == run.run_attempt
            is_fix = run.passed and not self._awaited.isdisjoint((0, run.workflow_id))
            if not (run.pending or is_read) and (is_red(run) or run.is_rerun or is_fix):
                found.add(run.id)
        return found


Posted = PostedOnPull | PostedOnBranch


def is_red(run: Run) -> bool:
    """Whether a job of the run failed, or its workflow could not start."""
    return run.failed or run.conclusion == "startup_failure"


def open_issues(repository: Repository, bots: Collection[str], now: datetime) -> OwnIssues:
    """The bot's open issues or, where issues are switched off, the comments that stand for them."""
    if repository.about.has_issues:
        return own_issues(repository, bots, "open")
    comments = repository.comments_since(now - timedelta(seconds=MEMORY_SECONDS))
    found = as_issues(islice(comments, MAX_COMMENTS), bots)
    return OwnIssues([(issue, ledger) for issue, ledger in found if issue.state == "open"])


def posted_in(comments: Iterable[Comment], bots: Collection[str]) -> dict[int, PostedOnPull]:
    """The summaries among the comments, by the numbers of their pull requests."""
    threads: dict[int, list[Comment]] = defaultdict(list)
    for comment in comments:
        threads[comment.number].append(comment)
    found = {}
    for number, thread in threads.items():
        # A damaged marker is left to its own pull request's reconcile, which says so.
        with suppress(RouterError):
            found[number] = PostedOnPull(*read_posts(thread, bots))
    return {number: posted for number, posted in found.items() if posted.summary}
