"""The work that no event has brought, because there is none, or it was dropped, or it failed."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import compress, islice, takewhile

from router.action.posted import PostedOnBranch, PostedOnPull, posted_in
from router.action.runs import LONGEST_RUN, FailureFinder, recent_runs
from router.action.work import BRANCH_GROUP, Work, branch_work, combined, group_of
from router.model.github import Comment, Pull, Run, seconds
from router.model.incident import Incident, IssueKind
from router.model.job_names import by_key, job_key
from router.model.marker import has_marker
from router.model.targets import DEFAULT_BRANCH
from router.plan.follow_ups import awaited_on_pull
from router.reconcile.services import Services
from router.services.github.auth import ACTIONS_BOT
from router.services.github.client import PAGE_SIZE
from router.services.parallel import each
from router.sources import posts
from router.sources.branch import stored_name
from router.sources.runs import JobReader, is_branch_run, is_ci, own_runs, queued_pull
from router.sources.stacks import GHSTACK_BRANCH

# Once an hour, the summaries that changed within this, plus the longest wait for a reminder or a
# snooze, are read for what has fallen due. In between, only those within LONGEST_RUN.
WAKE_WINDOW = timedelta(days=8)
# With fewer requests left than this, they are kept for failures that are known already.
RESERVE = 200
# About what it costs to reconcile a pull request whose jobs have all been read.
EDIT_REQUESTS = 20
# With `checks`, the outside checks are read of so many pull requests, and of a branch's commits.
CHECKED_PULLS, CHECKED_COMMITS = 20, 3


def catch_up(services: Services, since: datetime, *, group: str | None = None) -> list[Work]:
    """The branches with news, the pull requests that may be owed a ping, then the edits.

    `since` is when the last catch-up began. With `group`, it looks only at that group's work.
    """
    state = _Survey(services, since, group)
    branches = combined(state.branches()) if group in (None, BRANCH_GROUP) else []
    pings = dict.fromkeys([*state.due(), *state.commanded(), *state.merged()], ())
    pings |= dict.fromkeys(state.with_check_news(), ())
    news = pings | state.runs_with_news()
    news |= dict.fromkeys(state.edits(besides=news), ())
    trunk, bases = services.repository.default_branch, {p.base.ref for p in state.pulls.values()}

    def work(number: int) -> Work:
        pull = state.pulls.get(number) or services.repository.pull(number)
        group = group_of(services.repository, pull)
        is_alone = pull.base.ref == trunk and pull.head.ref not in bases and not pull.merged_at
        is_alone &= not GHSTACK_BRANCH.fullmatch(pull.head.ref)
        return Work(number, group, run_ids=news[number], is_screened=True, is_alone=is_alone)

    pulls = [one for one in each(work, news) if group in (None, one.group)]
    return [*branches, *pulls] if state.spare_requests else [*pulls, *branches]


class _Survey:
    """The pull requests, the runs and the bot's posts, each from one listing."""

    def __init__(self, services: Services, since: datetime, group: str | None) -> None:
        self._services, self._repository = services, services.repository
        self._config = config = services.load_config()
        self._since, self._now = since, services.runtime.clock()
        # No run that began before this can have ended since.
        self._start = since - LONGEST_RUN
        self._jobs = JobReader(services.ci.actions, config.ownership)
        self._finder = FailureFinder(self._jobs, services.ci.checks, config.rules, since)
        self._issues = posts.own_issues(self._repository, config.bots, "open")
        self._history = self._issues.history
        self.pulls = {
            pull.number: pull
            for pull in self._changed_pulls()
            if pull.state == "open" or pull.merged_at
            if group is None or group == group_of(self._repository, pull)
        }
        self._all_runs = recent_runs(self._repository, since, self._now)
        self._runs = _by_pull(self._all_runs, self.pulls.values())
        self._is_hourly = since < self._now.replace(minute=0, second=0)
        comments, self._posts = self._read_comments()
        self._new_comments = [c for c in comments if self._is_new(c.created_at)]
        for ledger in (p.ledger for p in self._posts.values()):
            services.kept.recall(ledger.cache)

    @property
    def spare_requests(self) -> float:
        remaining = self._repository.client.remaining
        return math.inf if remaining is None else max(remaining - RESERVE, 0)

    def branches(self) -> Iterator[Work]:
        """Those with a deadline, a comment or a run that their issues do not reflect."""
        if not self._config.rules.incidents:
            return
        logs = self._history.branches.items()
        yield from (branch_work(name) for name, log in logs if self._is_past(log.wake_at))
        yield from map(branch_work, self._with_issue_news())
        runs: dict[str, list[Run]] = {DEFAULT_BRANCH: []}
        for run in self._all_runs:
            name = stored_name(self._repository, run.head_branch or "", self._config.rules)
            is_recent = run.pending or self._is_new(run.updated_at)
            if name and is_recent and is_branch_run(run, self._repository.name):
                runs.setdefault(name, []).append(run)
        for name, its in runs.items():
            posted = PostedOnBranch(self._issues, name, self._config.rules.pattern_for(name))
            unclear = [r for r in its if r.conclusion == "cancelled" or self._may_look_into(r)]
            news = {r.id for r in its if posted.lacks(r)} | self._finder.runs_with_news(
                unclear, posted
            )
            if news or self._has_check_news(name, posted):
                yield branch_work(name, *news)

    def _with_issue_news(self) -> Iterator[str]:
        """The branches whose issues have an answer or a reminder, or must follow pull requests."""
        commented = {c.number for c in self._new_comments if not has_marker(c.body)}
        passed = {r.workflow_id for r in self._all_runs if r.passed and self._is_new(r.updated_at)}
        for issue, ledger in self._issues.incidents:
            incident = ledger.incident or Incident()
            may_be_over = incident.kind is IssueKind.ELSEWHERE and passed & awaited_on_pull(ledger)
            if may_be_over or issue.number in commented or self._is_past(ledger.wake_at):
                yield incident.branch
        for ledger, written in ((p.ledger, p.written) for p in self._posts.values()):
            if (ledger.sightings or ledger.snoozes) and self._is_new(written):
                # The default branch keeps the flakes and the snoozes of all.
                if seconds(written) > self._history.read_until:
                    yield DEFAULT_BRANCH
                if ledger.pull and self._config.rules.pattern_for(ledger.pull.branch):
                    yield ledger.pull.branch

    def _has_check_news(self, name: str, posted: PostedOnBranch) -> bool:
        ref = self._repository.default_branch if name == DEFAULT_BRANCH else name
        commits = self._repository.history(ref) if self._config.rules.checks else []
        return any(self._finder.has_check_news(c.sha, posted) for c in commits[:CHECKED_COMMITS])

    def due(self) -> Iterator[int]:
        """A reminder, a mute's end, an undelivered ping, or a draft that has become ready."""
        for number, posted in self._posts.items():
            pull = self.pulls.get(number)
            is_ready = pull and self._is_new(pull.updated_at) and posted.holds_back_a_ping(pull)
            if is_ready or self._is_past(posted.ledger.wake_at):
                yield number

    def commanded(self) -> list[int]:
        """The pull requests with a command whose own job failed or was cancelled."""
        return [
            comment.number
            for comment in self._new_comments
            if comment.number in self.pulls and self._posted(comment.number).lacks_answer(comment)
        ]

    def merged(self) -> Iterator[int]:
        """Those that were merged with an open failure since their summary was written."""
        for pull in self.pulls.values():
            posted, at = self._posted(pull.number), pull.merged_at
            if at and self._is_new(at) and posted.ledger.is_red and posted.is_older_than(at):
                yield pull.number

    def runs_with_news(self) -> dict[int, tuple[int, ...]]:
        """Those with a failed job that the summary lacks, or that a re-run was waiting for."""

        def of(pull: Pull) -> tuple[int, ...]:
            posted, runs = self._posted(pull.number), self._runs[pull.number]
            is_just_merged = pull.merged_at and self._is_new(pull.merged_at)
            suspects = [r for r in runs if self._ended_red(r) or (is_just_merged and r.failed)]
            # A draft's failures ping nobody, so they can wait until their run ends.
            suspects += [run for run in runs if self._may_look_into(run) and not pull.draft]
            found = self._finder.runs_with_news(suspects, posted)
            found |= {run.id for run in runs if not run.pending and posted.awaits_end_of(run)}
            return tuple(sorted(found))

        found = zip(self.pulls, each(of, self.pulls.values()), strict=True)
        return {number: runs for number, runs in found if runs}

    def with_check_news(self) -> list[int]:
        """No listing covers the outside checks of several commits, so only a few are asked for."""
        recent = (p for p in self.pulls.values() if seconds(p.updated_at) > self._start.timestamp())
        pulls = list(islice(recent, CHECKED_PULLS if self.spare_requests else 0))
        news = each(
            lambda p: self._finder.has_check_news(p.head.sha, self._posted(p.number)), pulls
        )
        return [pull.number for pull in compress(pulls, news)]

    def edits(self, besides: Collection[int]) -> list[int]:
        """The summaries that are out of date, as far as the rate limit allows."""
        if not self.spare_requests:
            return []
        others = [p for p in self.pulls.values() if p.number not in besides and not p.merged_at]
        numbers = [pull.number for pull in compress(others, each(self._needs_edit, others))]
        numbers += [n for n in self._outdated() if n not in besides and n not in numbers]
        # One fix of trunk can outdate every summary. Half of the spare requests stay for pings.
        return numbers[: int(min(self.spare_requests / 2 / EDIT_REQUESTS, len(numbers)))]

    def _needs_edit(self, pull: Pull) -> bool:
        posted = self._posted(pull.number)
        return posted.ledger.is_red and (
            self._was_answered(pull, posted) or self._has_passed(pull, posted)
        )

    def _outdated(self) -> Iterator[int]:
        """Those that a branch's reconcile has noted, since they should name a fix or an issue."""
        for number, noted in self._history.outdated.items():
            at, pull = datetime.fromtimestamp(noted, UTC), self.pulls.get(number)
            # A reconcile may find nothing to change, so it is tried again only once an hour.
            is_due = self._is_hourly or self._is_new(at)
            if is_due and pull and not pull.merged_at and self._posted(number).is_older_than(at):
                yield number

    def _changed_pulls(self) -> Iterator[Pull]:
        """A page of those that changed last, and all others whose push may have runs with news."""
        listed = self._repository.pulls(state="all", sort="updated", direction="desc")
        start, pull = self._start, None
        for pull in islice(listed, PAGE_SIZE):
            yield pull
        if pull and (pull.updated_at or start) > start:
            yield from takewhile(lambda older: (older.updated_at or start) > start, listed)

    def _read_comments(self) -> tuple[Sequence[Comment], dict[int, PostedOnPull]]:
        start, bots = self._start, self._config.bots
        if self._is_hourly:
            teams, snoozes = self._config.rules.teams.values(), self._history.snoozes
            waits = [team.escalate.after for team in teams if team.escalate]
            waits += [timedelta(seconds=snooze.until - snooze.at) for snooze in snoozes]
            start = self._since - WAKE_WINDOW - max(waits, default=timedelta())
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
        locked = {number: PostedOnPull(*its) for number, its in self._issues.stand_ins.items()}
        return comments, locked | posted

    def _posted(self, number: int) -> PostedOnPull:
        return self._posts.get(number, PostedOnPull())

    def _is_new(self, moment: datetime | None) -> bool:
        return moment is None or moment >= self._since

    def _is_past(self, wake_at: int | None) -> bool:
        return wake_at is not None and wake_at <= self._services.now

    def _ended_red(self, run: Run) -> bool:
        is_red = run.failed or run.conclusion == "cancelled"
        return is_red and self._is_new(run.updated_at)

    def _may_look_into(self, run: Run) -> bool:
        return run.pending and self.spare_requests > 0

    def _was_answered(self, pull: Pull, posted: PostedOnPull) -> bool:
        knows_teams = self._config.login != ACTIONS_BOT
        return any(
            posted.may_be_answered_by(comment, knows_teams=knows_teams)
            for comment in self._new_comments
            if comment.number == pull.number and posted.is_older_than(comment.created_at)
        )

    def _has_passed(self, pull: Pull, posted: PostedOnPull) -> bool:
        """Whether a job that the summary shows as red, or waits for, has passed."""
        head = pull.head.sha
        runs = [run for run in self._runs[pull.number] if run.head_sha == head]
        outdated = {e for e in posted.ledger.seen if e.is_open and e.commit != head}
        if outdated and posted.is_older_than(self._start):
            # The edit says that the new push is awaited, and keeps the summary in the listing.
            return self._is_new(pull.updated_at) and any(e.state == "failing" for e in outdated)
        if outdated.difference(entry for run in runs for entry in posted.open_in(run)):
            runs = list(filter(is_ci, self._repository.runs(head_sha=head)))
        watched = [r for r in runs if posted.open_in(r) and (r.passed or self._ended_red(r))]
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
