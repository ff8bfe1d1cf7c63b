"""Outside checks as the results of a pull request, of its baselines, and of a branch."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from router.attribute import Ownership
from router.model.github import CheckRun, Commit, seconds
from router.model.history import WINDOW_SECONDS
from router.model.job_names import job_key
from router.model.ledger import Ledger
from router.model.targets import DEFAULT_BRANCH
from router.model.timeline import BranchLog
from router.rules import Rules
from router.rules.words import matches_words
from router.services.github.repository import Repository
from router.services.parallel import each
from router.sources.branch import BranchReading, JobReading
from router.sources.checks.reader import CheckReader
from router.sources.source import Base
from router.triage.baseline import Baseline, Baselines, TrunkResult
from router.triage.branches import WatchedBranch
from router.triage.jobs import JobResult

# GitHub lists checks only by commit, at two requests or more for each. So this many commits are
# read at a time, and further ones only while a failed check has yet to show a pass.
COMMITS_PER_STEP = 5
MAX_COMMITS = 30
# Without an event that names its commit, a slow check is found this far down the branch.
NEWEST_COMMITS = 10

# The shards of each job key that came to an end on one commit.
_Ended = dict[str, list[CheckRun]]


@dataclass
class CheckSource:
    reader: CheckReader
    commit: str

    def results(self, ownership: Ownership, ledger: Ledger) -> list[JobResult]:
        checks = self.reader.on(self.commit, ownership.rules)
        return each(lambda check: self.reader.result(check, ownership), checks)

    def baselines(self, ownership: Ownership, failed: Sequence[JobResult], base: Base) -> Baselines:
        """Each check's result nearest to the merge base, and its newest result since."""
        ours = {check.id for check in self.reader.on(self.commit, ownership.rules)}
        keys = {job_key(result.name) for result in failed if result.job_id in ours}

        def nearest(commits: Sequence[Commit]) -> dict[str, TrunkResult]:
            found: dict[str, TrunkResult] = {}
            others = [commit.sha for commit in commits if commit.sha not in ancestry.own]
            for ended in _by_commit(self.reader, others, ownership.rules, first_step=1):
                for key in keys & ended.keys() - found.keys():
                    shards = [self.reader.result(check, ownership) for check in ended[key]]
                    found[key] = TrunkResult(ancestry.where(shards[0].commit), shards)
                if len(found) == len(keys):
                    break
            return found

        if not keys:
            return Baselines()
        ancestry = base.ancestry()
        before, newer = each(nearest, (ancestry.earlier, ancestry.newer[:COMMITS_PER_STEP]))
        red = {key: [r] for key, r in newer.items() if any(shard.failed for shard in r.shards)}
        return Baselines({k: Baseline(before.get(k), red.get(k, ())) for k in keys}, ancestry.own)


@dataclass
class CheckBranch:
    reader: CheckReader
    repository: Repository
    ownership: Ownership
    now: int
    # The commits that the call is about, by id or by its start. They are read however old.
    named: Collection[str] = ()

    def read(
        self, branch: WatchedBranch, log: BranchLog, followed: Mapping[str, int]
    ) -> BranchReading:
        rules = self.ownership.rules
        if not rules.checks:
            return BranchReading()
        stored_until = {key: max(run.at for run in job.runs) for key, job in log.jobs.items()}
        # Each job's results that its timeline may lack, newest first.
        runs: dict[str, list[list[CheckRun]]] = defaultdict(list)
        sought = {k for k, flow in followed.items() if not flow and matches_words(rules.checks, k)}
        commits = self._commits(branch)
        wanted = [
            sha
            for place, sha in enumerate(commits)
            if place < NEWEST_COMMITS or sha.startswith(tuple(self.named))
        ]
        older = commits[commits.index(wanted[-1]) + 1 :] if wanted else []
        for count, ended in enumerate(_by_commit(self.reader, [*wanted, *older], rules), 1):
            for key, shards in ended.items():
                is_new = _end_of(shards) >= stored_until.get(key, 0)
                runs[key] += [shards] if is_new or not runs[key] else []
                is_red = any(check.failed for check in shards)
                sought = sought | {key} if is_new and is_red else sought - {key}
            if count >= len(wanted) and not sought:
                break
        last = max((_end_of(shards) for job in runs.values() for shards in job), default=0)
        if branch.name != DEFAULT_BRANCH and last < self.now - WINDOW_SECONDS and not followed:
            return BranchReading()
        jobs = {
            key: JobReading(
                [[self.reader.result(c, self.ownership) for c in shards] for shards in job[::-1]]
            )
            for key, job in runs.items()
            if key in followed or any(check.failed for shards in job for check in shards)
        }
        return BranchReading(jobs)

    def _commits(self, branch: WatchedBranch) -> list[str]:
        """The branch's commits, less any whose checks are heard of on the default branch."""
        is_default = branch.name == DEFAULT_BRANCH
        trunk = [] if is_default else self.repository.history(self.repository.default_branch)
        shared = {commit.sha for commit in trunk}
        return [c.sha for c in takewhile(lambda commit: commit.sha not in shared, branch.commits)]


def _end_of(shards: Sequence[CheckRun]) -> int:
    return max(seconds(check.completed_at) for check in shards)


def _by_commit(
    reader: CheckReader, commits: Sequence[str], rules: Rules, first_step: int = COMMITS_PER_STEP
) -> Iterator[_Ended]:
    """What each commit's checks showed. Commits are read a few at a time, as they are reached."""
    commits = commits[:MAX_COMMITS]
    ends = [*range(first_step, len(commits), COMMITS_PER_STEP), len(commits)]
    for start, end in zip([0, *ends], ends, strict=False):
        for checks in each(lambda sha: reader.on(sha, rules), commits[start:end]):
            shards: _Ended = defaultdict(list)
            for check in checks:
                shards[job_key(check.name or "")].append(check)
            yield {
                key: its
                for key, its in shards.items()
                if any(check.failed for check in its) or all(check.passed for check in its)
            }
