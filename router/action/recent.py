"""The repository's recent runs, pull requests and posts, and what they alone show to be due."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain, islice, takewhile

from msgspec import Struct

from router.action.listings import LONGEST_RUN, pages_back_to, recent_runs
from router.action.posted import PostedOnPull, is_red, open_issues, posted_in
from router.model.github import Comment, Pull, Run, seconds
from router.model.history import MEMORY_SECONDS
from router.model.incident import Incident, IssueKind
from router.model.marker import has_marker
from router.model.targets import DEFAULT_BRANCH
from router.plan.incidents import IssuePlan
from router.reconcile.issue import has_new_comments
from router.reconcile.services import Services
from router.rules import Rules
from router.services.github.client import PAGE_SIZE
from router.services.parallel import each
from router.sources.config import Config
from router.sources.posts import OwnIssues
from router.sources.runs import own_runs, queued_pull
from router.triage.standing import Pattern

# Once an hour, the summaries that changed within this are read for what has fallen due, as none
# waits for over a week. In between, only those within LONGEST_RUN are read.
WAKE_WINDOW = timedelta(days=8)
# The times after which a branch's red run gets an issue, if no newer result has come.
RESTS = [timedelta(seconds=pattern.rest) for pattern in Pattern if pattern.rest]


class Recent(Struct, frozen=True, kw_only=True, dict=True):
    """What a catch-up has listed. Its methods make no request."""

    # When the last catch-up began.
    since: datetime
    now: datetime
    rules: Rules
    has_issues: bool = True
    issues: OwnIssues = OwnIssues()
    # The open and the merged ones, by number. The one that changed last comes first.
    pulls: Mapping[int, Pull] = {}
    runs: Sequence[Run] = ()
    comments: Sequence[Comment] = ()
    # By the pull request's number.
    posts: Mapping[int, PostedOnPull] = {}

    @property
    def start(self) -> datetime:
        """The earliest beginning of a run that may have ended since the last catch-up."""
        return self.since - LONGEST_RUN

    def is_new(self, moment: datetime | None) -> bool:
        return moment is None or moment >= self.since

    def posted(self, number: int) -> PostedOnPull:
        return self.posts.get(number, PostedOnPull())

    def runs_of(self, pull: Pull) -> list[Run]:
        """The runs of its head commit, and those of its turns in the merge queue."""
        by_target = self._runs_by_target
        return own_runs(pull, [*by_target.get(pull.head.sha, ()), *by_target.get(pull.number, ())])

    def has_ended_red(self, run: Run) -> bool:
        return _may_be_red(run) and self.is_new(run.updated_at)

    def has_rested(self, run: Run) -> bool:
        """Whether one of the `RESTS` after a red run has ended since the last catch-up.

        It is asked only where issues are off. Elsewhere the history holds the exact time.
        """
        ends = ((run.updated_at or self.now) + rest for rest in RESTS)
        is_over = any(self.since <= end <= self.now for end in ends)
        return is_over and _may_be_red(run) and not self.has_issues

    def due_branches(self) -> Iterator[str]:
        """The branches with a deadline, an answer in an issue, or news from a pull request."""
        history = self.issues.history
        yield from (name for name, log in history.branches.items() if self._is_past(log.wake_at))
        passed = [run for run in self.runs if run.passed and self.is_new(run.updated_at)]
        for issue, ledger in self.issues.incidents:
            incident = ledger.incident or Incident()
            may_be_over = incident.kind is IssueKind.ELSEWHERE and any(
                entry.is_open and entry.workflow == run.workflow_id and entry.run < run.id
                for entry in ledger.seen
                for run in passed
            )
            replies = [c for c in self._new_comments(issue.number) if not has_marker(c.body)]
            has_reply = replies and has_new_comments(IssuePlan(issue=issue, ledger=ledger), replies)
            if may_be_over or has_reply or self._is_past(ledger.wake_at):
                yield incident.branch
        for ledger, written in ((posted.ledger, posted.written) for posted in self.posts.values()):
            is_unstored = self.is_new(written) and seconds(written) > history.read_until
            if is_unstored and (ledger.sightings or ledger.snoozes):
                # The default branch stores the flakes and the snoozes of every branch.
                yield DEFAULT_BRANCH
                if ledger.pull and self.rules.pattern_for(ledger.pull.branch):
                    yield ledger.pull.branch

    def due_pulls(self) -> Iterator[int]:
        """The pull requests that may be owed a ping or an answer, whatever their runs show."""
        # A reminder, the end of a mute or a snooze, or a ping that could not be delivered.
        yield from (n for n, posted in self.posts.items() if self._is_past(posted.ledger.wake_at))
        for number, pull in self.pulls.items():
            posted, merged_at = self.posted(number), pull.merged_at
            is_ready = self.is_new(pull.updated_at) and posted.holds_back_a_ping(pull)
            has_command = any(map(posted.lacks_answer, self._new_comments(number)))
            is_merged = merged_at and self.is_new(merged_at) and posted.is_older_than(merged_at)
            if is_ready or has_command or (is_merged and posted.ledger.is_red):
                yield number

    def was_answered(self, number: int, *, knows_teams: bool) -> bool:
        """Whether someone who was pinged may have replied since the summary was written."""
        posted = self.posted(number)
        return any(
            posted.may_be_answered_by(comment, knows_teams=knows_teams)
            for comment in self._new_comments(number)
            if posted.is_older_than(comment.created_at)
        )

    def outdated_pulls(self) -> Iterator[int]:
        """The pull requests whose summaries should name a branch's fix or its new issue."""
        for number, noted in self.issues.history.outdated.items():
            at, pull = datetime.fromtimestamp(noted, UTC), self.pulls.get(number)
            # A reconcile may find nothing to change, so it is tried again only once an hour.
            is_due = _is_first_of_hour(self.since, self.now) or self.is_new(at)
            if is_due and pull and not pull.merged_at and self.posted(number).is_older_than(at):
                yield number

    def _is_past(self, wake_at: int | None) -> bool:
        return wake_at is not None and wake_at <= seconds(self.now)

    def _new_comments(self, number: int) -> list[Comment]:
        return [c for c in self.comments if self.is_new(c.created_at) and c.number == number]

    @cached_property
    def _runs_by_target(self) -> dict[int | str, list[Run]]:
        found: dict[int | str, list[Run]] = defaultdict(list)
        for run in self.runs:
            found[queued_pull(run) or run.head_sha].append(run)
        return found


def read_recent(
    services: Services, since: datetime, is_wanted: Callable[[Pull], bool]
) -> tuple[Config, Recent]:
    """Lists what may have changed since the last catch-up, and loads the rules on the way."""
    repository, now, start = services.repository, services.runtime.clock(), since - LONGEST_RUN
    listed = repository.comments_since(since - timedelta(seconds=MEMORY_SECONDS))
    # The summaries on the first page hold copies of the rules, which tell how far to read on.
    newest = list(islice(listed, PAGE_SIZE))
    config = services.load_config(newest)
    issues, has_issues = open_issues(repository, config.bots, now), repository.about.has_issues
    oldest = start
    if _is_first_of_hour(since, now):
        oldest = since - WAKE_WINDOW
    comments = list(takewhile(lambda c: (c.updated_at or now) >= oldest, chain(newest, listed)))
    posts = posted_in(comments, config.bots)

    changed = repository.pulls(state="all", sort="updated", direction="desc")
    pulls = {
        pull.number: pull
        for pull in pages_back_to(start, changed, lambda pull: pull.updated_at)
        if (pull.state == "open" or pull.merged_at) and is_wanted(pull)
    }
    # A pull request that has come back to life may have a summary from before `oldest`.
    revived = [
        number
        for number, pull in pulls.items()
        if number not in posts and (pull.updated_at or now) >= since
        if (pull.created_at or oldest) <= oldest
    ]
    posts |= posted_in(chain.from_iterable(each(repository.comments, revived)), config.bots)
    posts = {number: PostedOnPull(*its) for number, its in issues.stand_ins.items()} | posts
    for posted in posts.values():
        services.kept.recall(posted.ledger.cache)
    return config, Recent(
        since=since,
        now=now,
        rules=config.rules,
        has_issues=has_issues,
        issues=issues,
        pulls=pulls,
        runs=recent_runs(repository, start if has_issues else start - max(RESTS), now),
        comments=comments,
        posts=posts,
    )


def _is_first_of_hour(since: datetime, now: datetime) -> bool:
    return since < now.replace(minute=0, second=0)


def _may_be_red(run: Run) -> bool:
    """GitHub calls a run cancelled if one of its jobs ran out of time."""
    return is_red(run) or run.conclusion == "cancelled"
