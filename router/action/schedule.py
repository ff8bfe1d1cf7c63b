"""The work that no event will bring, because there is none, or it was dropped, or it failed."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice

from router.action.posted import PullPosts, posted_in
from router.action.runs import LONGEST_RUN, last_look, recent_runs
from router.action.work import TRUNK_GROUP, Work
from router.model.github import Comment, Pull, Run
from router.model.history import History
from router.model.job_names import by_key, job_key
from router.reconcile.services import Services
from router.services.github.auth import ACTIONS_BOT
from router.services.parallel import each
from router.sources import posts
from router.sources.actions.attempts import Attempt, is_ci, queued_pull
from router.sources.actions.results import JobReader
from router.sources.actions.source import own_runs
from router.sources.stacks import Stack

# Once an hour, the summaries that changed within this, plus the longest escalation delay, are read
# for reminders. In between, only those that changed within LONGEST_RUN.
WAKE_WINDOW = timedelta(days=8)
# Of the open pull requests, this many are watched: those that changed last.
MAX_PULLS = 300
# The rate limit is renewed within an hour, so by then each event's work could be made up for.
CATCH_UP = timedelta(hours=2)
# With fewer requests left than this, they are kept for failures that are known already.
RESERVE = 200
# About what it costs to reconcile a pull request whose jobs have all been read.
EDIT_REQUESTS = 20


def scheduled_work(services: Services) -> list[Work]:
    """Trunk, then the pull requests that may be owed a ping, then those that need an edit."""
    survey = _OpenPulls(services)
    # Trunk's reconcile also opens the issues that the failures of pull requests are due for.
    trunk = [Work(group=TRUNK_GROUP)] if survey.spare_requests else []
    pings: dict[int, tuple[int, ...]] = {
        number: () for number, posted in survey.posted.items() if survey.is_due(number, posted)
    }
    pings |= dict.fromkeys(survey.commanded(), ())
    pings |= survey.runs_with_news()
    numbers = pings | dict.fromkeys(survey.edits(besides=pings), ())

    def work(number: int) -> Work:
        pull = survey.pulls.get(number) or services.repository.pull(number)
        return Work(number, Stack(services.repository, pull).name, run_ids=numbers[number])

    return [*trunk, *each(work, numbers)]


class _OpenPulls:
    """The open pull requests, their runs and their summaries, each from one listing."""

    def __init__(self, services: Services) -> None:
        self._services, self._repository = services, services.repository
        self._config = services.load_config()
        self._jobs = JobReader(services.logs, self._config.ownership)
        self._now = services.runtime.clock()
        self._since = last_look(self._repository, self._now)
        listed = self._repository.pulls(state="open", sort="updated", direction="desc")
        self.pulls = {pull.number: pull for pull in islice(listed, MAX_PULLS)}
        self._runs = _by_pull(
            recent_runs(self._repository, self._now) if self.pulls else (), self.pulls.values()
        )
        self._is_hourly = self._since < self._now.replace(minute=0, second=0)
        comments, self.posted = self._read_comments()
        self._new_comments = [c for c in comments if self._is_new(c.created_at)]
        for posted in self.posted.values():
            services.kept.recall(posted.ledger.cache)

    @property
    def spare_requests(self) -> float:
        remaining = self._repository.client.remaining
        return math.inf if remaining is None else max(remaining - RESERVE, 0)

    def is_due(self, number: int, posted: PullPosts) -> bool:
        """A reminder, a mute's end, an undelivered ping, or a draft that has become ready."""
        wake_at, pull = posted.ledger.wake_at, self.pulls.get(number)
        if wake_at and wake_at <= self._services.now:
            return True
        return bool(pull and self._is_new(pull.updated_at) and posted.holds_back_a_ping(pull))

    def commanded(self) -> list[int]:
        """The pull requests with a command whose own job failed or was cancelled."""
        return [
            comment.number
            for comment in self._new_comments
            if comment.number in self.pulls and self._posted(comment.number).lacks_answer(comment)
        ]

    def runs_with_news(self) -> dict[int, tuple[int, ...]]:
        """Those with a failed job that the summary lacks, or that a re-run was waiting for."""

        def of(pull: Pull) -> tuple[int, ...]:
            posted, runs = self._posted(pull.number), self._runs[pull.number]
            suspects = [run for run in runs if self._may_be_unseen(run, posted)]
            # A draft's failures ping nobody, so they can wait until their run ends.
            if self.spare_requests and not pull.draft:
                suspects += [run for run in runs if run.pending]

            def unshown(attempts: Iterable[Attempt]) -> list[Attempt]:
                return [each for each in attempts if each.job.failed and not posted.shows(each)]

            # Asking whether a job is allowed to fail costs a request, and the reconcile asks too.
            # So it is asked here only of a failure that would otherwise be found again and again.
            failed = unshown(self._jobs.attempts(suspects, as_baseline=True))
            if not any(self._is_new(attempt.job.completed_at) for attempt in failed):
                failed = unshown(self._jobs.attempts(suspects)) if failed else []
            found = {attempt.run.id for attempt in failed}
            found |= {run.id for run in runs if not run.pending and posted.awaits_end_of(run)}
            return tuple(sorted(found))

        found = zip(self.pulls, each(of, self.pulls.values()), strict=True)
        return {number: runs for number, runs in found if runs}

    def edits(self, besides: Collection[int]) -> list[int]:
        """The summaries that are out of date, as far as the rate limit allows."""
        if not self.spare_requests:
            return []
        others = [pull for pull in self.pulls.values() if pull.number not in besides]
        needed = zip(others, each(self._needs_edit, others), strict=True)
        numbers = [pull.number for pull, is_needed in needed if is_needed]
        numbers += [n for n in self._outdated() if n not in besides and n not in numbers]
        # One fix of trunk can outdate every summary. Half of the spare requests stay for pings.
        return numbers[: int(min(self.spare_requests / 2 / EDIT_REQUESTS, len(numbers)))]

    def _needs_edit(self, pull: Pull) -> bool:
        posted = self._posted(pull.number)
        return posted.ledger.is_red and (
            self._was_acknowledged(pull, posted) or self._has_passed(pull, posted)
        )

    def _outdated(self) -> list[int]:
        """Those that trunk's reconcile has noted, since they should name a fix or a new issue."""
        if not (self._config.rules.incidents and self.pulls):
            return []
        health = posts.own_issues(self._repository, self._config.bots, "open").health
        noted = ((health and health[1].history) or History()).outdated
        return [
            number
            for number, at in ((n, datetime.fromtimestamp(at, UTC)) for n, at in noted.items())
            if number in self.pulls and self._posted(number).is_older_than(at)
            # A reconcile may find nothing to change, so it is tried again only once an hour.
            if self._is_hourly or self._is_new(at)
        ]

    def _read_comments(self) -> tuple[Sequence[Comment], dict[int, PullPosts]]:
        start, bots = self._now - LONGEST_RUN, self._config.bots
        if self._is_hourly:
            teams = self._config.rules.teams.values()
            delays = (team.escalate.after for team in teams if team.escalate)
            start = self._now - WAKE_WINDOW - max(delays, default=timedelta())
        comments = list(self._repository.comments_since(start))
        posted = posted_in(comments, bots)
        # A pull request that has come back to life may have a summary from before that.
        revived = [
            number
            for number, pull in self.pulls.items()
            if number not in posted and self._is_new(pull.updated_at)
            if (pull.created_at or start) <= start
        ]
        for thread in each(self._repository.comments, revived):
            posted |= posted_in(thread, bots)
        return comments, posted

    def _posted(self, number: int) -> PullPosts:
        return self.posted.get(number, PullPosts())

    def _is_new(self, moment: datetime | None) -> bool:
        return moment is None or moment >= self._since

    def _may_be_unseen(self, run: Run, posted: PullPosts) -> bool:
        if run.pending or run.passed or not self._is_new(run.updated_at):
            return False
        # While scheduled runs keep failing, this stops each from reading more than the last.
        is_recent = (run.updated_at or self._now) >= self._now - CATCH_UP
        return is_recent or all(entry.commit != run.head_sha for entry in posted.open_in(run))

    def _was_acknowledged(self, pull: Pull, posted: PullPosts) -> bool:
        knows_teams = self._config.login != ACTIONS_BOT
        return any(
            posted.may_be_acknowledged_by(comment, knows_teams=knows_teams)
            for comment in self._new_comments
            if comment.number == pull.number and posted.is_older_than(comment.created_at)
        )

    def _has_passed(self, pull: Pull, posted: PullPosts) -> bool:
        """Whether a job that the summary shows as red, or waits for, has passed."""
        head = pull.head.sha
        runs = [run for run in self._runs[pull.number] if run.head_sha == head]
        outdated = {e for e in posted.ledger.seen if e.is_open and e.commit != head}
        if outdated and posted.is_older_than(self._now - LONGEST_RUN):
            # The edit says that the new push is awaited, and keeps the summary in the listing.
            return self._is_new(pull.updated_at) and any(e.state == "failing" for e in outdated)
        if outdated.difference(entry for run in runs for entry in posted.open_in(run)):
            runs = list(filter(is_ci, self._repository.runs(head_sha=head)))
        watched = [r for r in runs if posted.open_in(r) and not r.pending]
        watched = [r for r in watched if r.passed or self._may_be_unseen(r, posted)]
        workflows = {run.workflow_id for run in watched}
        jobs = by_key(self._jobs.attempts([run for run in runs if run.workflow_id in workflows]))
        # A pass from before the failure, as before the merge queue's run, says nothing.
        keys = {job_key(e.job) for run in watched for e in posted.open_in(run) if e.run <= run.id}
        return any(all(a.job.passed for a in jobs[key]) for key in keys if key in jobs)


def _by_pull(runs: Iterable[Run], pulls: Iterable[Pull]) -> dict[int, list[Run]]:
    """The runs of each pull request's head commit, and those of its turns in the merge queue."""
    found: dict[int | str, list[Run]] = defaultdict(list)
    for run in runs:
        found[queued_pull(run) or run.head_sha].append(run)
    return {p.number: own_runs(p, [*found[p.head.sha], *found[p.number]]) for p in pulls}
