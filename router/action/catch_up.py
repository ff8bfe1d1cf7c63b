"""Finds the work that no event has brought, since there is none, or its job failed or was lost."""

import math
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import compress, islice

from router.action.failures import FailureFinder
from router.action.posted import PostedOnBranch
from router.action.recent import read_recent
from router.action.work import BRANCH_GROUP, Work, branch_work, combined, group_of
from router.model.github import Pull, Run
from router.model.job_names import by_key, job_key
from router.model.targets import DEFAULT_BRANCH
from router.reconcile.services import Services
from router.services.github.auth import ACTIONS_BOT
from router.services.parallel import each
from router.sources.branch import stored_name
from router.sources.runs import JobReader, is_branch_run
from router.sources.stacks import GHSTACK_BRANCH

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
    search = _Search(services, since, group)
    branches = combined(search.branches()) if group in (None, BRANCH_GROUP) else []
    pulls = [one for one in search.pulls() if group in (None, one.group)]
    return [*branches, *pulls] if search.spare_requests else [*pulls, *branches]


class _Search:
    """Looks into the runs and checks for which `Recent` cannot tell whether they are news."""

    def __init__(self, services: Services, since: datetime, group: str | None) -> None:
        self._repository, self._ci = services.repository, services.ci
        self._config, self._recent = read_recent(
            services, since, lambda pull: not group or group == group_of(self._repository, pull)
        )
        self._rules = self._config.rules
        self._jobs = JobReader(services.ci.actions, self._config.ownership)
        self._finder = FailureFinder(self._jobs, services.ci.checks, self._rules, since)

    @property
    def spare_requests(self) -> float:
        remaining = self._repository.client.remaining
        return math.inf if remaining is None else max(remaining - RESERVE, 0)

    def branches(self) -> Iterator[Work]:
        """Work for each branch that is due, or has a result that its issues do not reflect."""
        recent, repository = self._recent, self._repository
        if not self._rules.incidents:
            return
        yield from map(branch_work, recent.due_branches())
        by_branch: dict[str, list[Run]] = {DEFAULT_BRANCH: []}
        for run in recent.runs:
            name = stored_name(repository, run.head_branch or "", self._rules)
            if name and is_branch_run(run, repository.name):
                if recent.has_rested(run):
                    yield branch_work(name, run.id)
                if run.pending or recent.is_new(run.updated_at):
                    by_branch.setdefault(name, []).append(run)
        for name, runs in by_branch.items():
            posted = PostedOnBranch(recent.issues, name, self._rules.pattern_for(name))
            unclear = [r for r in runs if r.conclusion == "cancelled" or self._may_look_into(r)]
            news = posted.unread(runs) | self._finder.runs_with_news(unclear, posted)
            if news or self._has_check_news(name, posted):
                yield branch_work(name, *news)

    def pulls(self) -> list[Work]:
        """Work for the pull requests that may be owed a ping, and then for outdated summaries."""
        recent = self._recent
        news = dict.fromkeys([*recent.due_pulls(), *self._pulls_with_check_news()], ())
        found = zip(recent.pulls, each(self._runs_with_news, recent.pulls.values()), strict=True)
        run_ids = news | {number: runs for number, runs in found if runs}
        run_ids |= dict.fromkeys(self._edits(besides=run_ids), ())
        trunk, bases = self._repository.default_branch, {p.base.ref for p in recent.pulls.values()}

        def work(number: int) -> Work:
            pull = recent.pulls.get(number) or self._repository.pull(number)
            is_stacked = pull.base.ref != trunk or pull.head.ref in bases
            return Work(
                number,
                group_of(self._repository, pull),
                run_ids=run_ids[number],
                is_screened=True,
                is_alone=not (
                    is_stacked or pull.merged_at or GHSTACK_BRANCH.fullmatch(pull.head.ref)
                ),
            )

        return each(work, run_ids)

    def _may_look_into(self, run: Run) -> bool:
        return run.pending and self.spare_requests > 0

    def _has_check_news(self, name: str, posted: PostedOnBranch) -> bool:
        ref = self._repository.default_branch if name == DEFAULT_BRANCH else name
        commits = self._repository.history(ref) if self._rules.checks else []
        return any(self._finder.has_check_news(c.sha, posted) for c in commits[:CHECKED_COMMITS])

    def _runs_with_news(self, pull: Pull) -> tuple[int, ...]:
        """The ids of the runs with a failed job that the summary lacks, or that a re-run awaits."""
        recent = self._recent
        posted, runs = recent.posted(pull.number), recent.runs_of(pull)
        is_just_merged = pull.merged_at and recent.is_new(pull.merged_at)
        suspects = [r for r in runs if recent.has_ended_red(r) or (is_just_merged and r.failed)]
        # A draft's failures ping nobody, so they can wait until their run ends.
        suspects += [run for run in runs if self._may_look_into(run) and not pull.draft]
        found = self._finder.runs_with_news(suspects, posted)
        found |= {run.id for run in runs if not run.pending and posted.awaits_end_of(run)}
        return tuple(sorted(found))

    def _pulls_with_check_news(self) -> list[int]:
        """Asks for only a few, since no listing covers the outside checks of several commits."""
        recent = self._recent
        active = (p for p in recent.pulls.values() if p.updated_at and p.updated_at > recent.start)
        pulls = list(islice(active, CHECKED_PULLS if self.spare_requests else 0))
        news = each(
            lambda p: self._finder.has_check_news(p.head.sha, recent.posted(p.number)), pulls
        )
        return [pull.number for pull in compress(pulls, news)]

    def _edits(self, besides: Collection[int]) -> list[int]:
        """The pull requests whose summaries are out of date, as far as the rate limit allows."""
        recent = self._recent
        if not self.spare_requests:
            return []
        others = [p for p in recent.pulls.values() if p.number not in besides and not p.merged_at]
        numbers = [pull.number for pull in compress(others, each(self._needs_edit, others))]
        numbers += [n for n in recent.outdated_pulls() if n not in besides and n not in numbers]
        # One fix of trunk can outdate every summary. Half of the spare requests stay for pings.
        return numbers[: int(min(self.spare_requests / 2 / EDIT_REQUESTS, len(numbers)))]

    def _needs_edit(self, pull: Pull) -> bool:
        knows_teams = self._config.login != ACTIONS_BOT
        return self._recent.posted(pull.number).ledger.is_red and (
            self._recent.was_answered(pull.number, knows_teams=knows_teams)
            or self._has_passed(pull)
        )

    def _has_passed(self, pull: Pull) -> bool:
        """Whether a job that the summary shows as red, or waits for, has passed."""
        recent, head = self._recent, pull.head.sha
        posted = recent.posted(pull.number)
        runs = [run for run in recent.runs_of(pull) if run.head_sha == head]
        outdated = {e for e in posted.ledger.seen if e.is_open and e.commit != head}
        if outdated and posted.is_older_than(recent.start):
            # The edit says that the new push is awaited, and keeps the summary in the listing.
            return recent.is_new(pull.updated_at) and any(e.state == "failing" for e in outdated)
        if outdated.difference(entry for run in runs for entry in posted.open_in(run)):
            runs = self._ci.actions.runs_on(head)
        watched = [r for r in runs if posted.open_in(r) and (r.passed or recent.has_ended_red(r))]
        workflows = {run.workflow_id for run in watched}
        jobs = by_key(self._jobs.attempts([run for run in runs if run.workflow_id in workflows]))
        # A pass from before the failure, as before the merge queue's run, says nothing.
        keys = {job_key(e.job) for run in watched for e in posted.open_in(run) if e.run <= run.id}
        return any(all(a.job.passed for a in jobs[key]) for key in keys if key in jobs)
