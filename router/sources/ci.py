"""Where the three sources of job results meet: Actions, outside checks and handed-over files."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from router.attribute import Ownership
from router.model.diagnostics import Diagnostics
from router.model.errors import ForbiddenError, NotFoundError
from router.model.github import Pull, Run
from router.model.ledger import Ledger, TrackedFailure
from router.model.timeline import BranchLog
from router.rules import Rules
from router.sources.actions.branch import ActionsBranch
from router.sources.actions.reader import ActionsReader
from router.sources.actions.source import ActionsSource, runs_of_pull
from router.sources.actions.unfinished import ALL_FRESH, Freshness
from router.sources.branch import BranchReading, BranchSource
from router.sources.checks.reader import CheckReader
from router.sources.checks.source import CheckBranch, CheckSource
from router.sources.kept import Kept
from router.sources.local import FileSource, LocalFiles
from router.sources.source import Base, Source
from router.sources.stacks import Stack
from router.triage.baseline import Baselines
from router.triage.branches import WatchedBranch
from router.triage.jobs import JobResult


class CI:
    """All of a repository's CI, as one reconcile reads it."""

    def __init__(self, kept: Kept, diagnostics: Diagnostics, now: int) -> None:
        self.diagnostics = diagnostics
        self.actions = ActionsReader(kept, diagnostics, now)
        self.checks = CheckReader(kept, diagnostics)

    def runs_of(
        self, pull: Pull, given: Sequence[Run], freshness: Freshness, *, has_files: bool
    ) -> list[Run]:
        """The runs of a pull request's head, with the `given` ones, which a listing may lack."""
        with _without_actions(has_files):
            return runs_of_pull(self.actions.repository, pull, given, freshness.news)
        return []

    def read_branch(
        self,
        branch: WatchedBranch,
        log: BranchLog,
        followed: Mapping[str, int],
        ownership: Ownership,
        *,
        given: Sequence[Run],
        freshness: Freshness,
        entries: Sequence[TrackedFailure],
        has_files: bool,
    ) -> list[BranchReading]:
        """Reads a branch's results from Actions and outside checks. See `BranchSource`.

        Handed-over results need no reading, as the history holds them.
        """
        sources: list[BranchSource] = [
            ActionsBranch(self.actions, ownership, given, freshness, entries),
            CheckBranch(
                self.checks, self.actions.repository, ownership, self.actions.now, freshness.checked
            ),
        ]
        readings = []
        for source in sources:
            with _without_actions(has_files):
                readings.append(source.read(branch, log, followed))
        return readings


class PullResults:
    """All sources of one commit as one `Source`. Where two name the same job, the first counts."""

    def __init__(
        self,
        ci: CI,
        pull: Pull,
        stack: Stack,
        runs: Sequence[Run],
        files: LocalFiles | None = None,
        freshness: Freshness = ALL_FRESH,
    ) -> None:
        commit = pull.head.sha
        self.actions = ActionsSource(ci.actions, pull, stack, commit, runs, freshness=freshness)
        self._checks, self._commit = ci.checks, commit
        self._sources: list[Source] = [
            FileSource(files, commit, ci.diagnostics),
            self.actions,
            CheckSource(ci.checks, commit),
        ]

    def has_red_check(self, rules: Rules) -> bool:
        return any(check.failed for check in self._checks.on(self._commit, rules))

    def results(self, ownership: Ownership, ledger: Ledger) -> list[JobResult]:
        found: list[JobResult] = []
        for source in self._sources:
            named = {result.name for result in found}
            found += [r for r in source.results(ownership, ledger) if r.name not in named]
        return found

    def baselines(self, ownership: Ownership, failed: Sequence[JobResult], base: Base) -> Baselines:
        each = (source.baselines(ownership, failed, base) for source in self._sources)
        return sum(each, Baselines())


def _without_actions(has_files: bool) -> suppress:
    """Ignores GitHub's refusal where files were given, as their CI may have no Actions."""
    return suppress(*((ForbiddenError, NotFoundError) if has_files else ()))
