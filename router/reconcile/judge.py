"""Gives the failures of a pull request their verdicts, and fetches only the evidence they need."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from router.attribute import Ownership
from router.model.errors import UnprocessableError
from router.model.failure import Failure, Verdict
from router.model.github import ChangedFile, Issue, Pull
from router.model.history import History, PullFacts, Sighting
from router.model.ledger import Ledger
from router.plan.standing import room_today
from router.reconcile.services import Services
from router.services.parallel import pool
from router.sources import posts
from router.sources.actions.results import JobReader
from router.sources.config import Config
from router.sources.history import with_comments, with_passes
from router.sources.posts import OwnIssues
from router.sources.source import Source
from router.sources.stacks import Stack
from router.triage.baseline import Baselines
from router.triage.history import Witnesses
from router.triage.incidents import OpenIssues
from router.triage.jobs import JobResult
from router.triage.known import KnownIssues
from router.triage.sightings import MAX_FILES, file_hashes
from router.triage.verdicts import Triage

# Three pages. The CI health issue holds what is older.
MAX_COMMENTS = 300


class Judgement(Struct, frozen=True):
    """A pull request's judged results, and what else came to light on the way."""

    results: Sequence[JobResult]
    # Empty where no verdict needed them.
    files: Sequence[ChangedFile] = ()
    facts: PullFacts | None = None
    history: History = History()
    issues: OwnIssues = OwnIssues()
    # The open issues that announce an outage of CI.
    sevs: Sequence[Issue] = ()

    @property
    def changed(self) -> list[str]:
        return _paths(self.files)


@dataclass
class Judge:
    """Gathers the evidence for one pull request's failures, and has `Triage` weigh it."""

    services: Services
    config: Config
    pull: Pull
    stack: Stack
    # For `replay`: the history of the time, and the first run that lay in its future.
    past: tuple[History, int] | None = None

    @property
    def targets_trunk(self) -> bool:
        """Of a pull request to another branch, trunk and the history say nothing."""
        return self.stack.branch == self.services.repository.default_branch

    def judge(self, source: Source, ledger: Ledger, expects_failures: bool = False) -> Judgement:
        """With `expects_failures`, the bot's issues come first, as their markers save requests."""
        own = self._own_issues() if expects_failures else None
        results = source.results(self.config.ownership, ledger)
        facts = self._facts(None, ledger)
        if not any(result.failures for result in results):
            return Judgement(results, facts=facts)
        own = own or self._own_issues()
        # Most red pull requests only meet breaks of trunk that already have their issue.
        certain = OpenIssues(own.incidents, self.pull.number, own_commits=None)
        if all(_is_covered(result, certain) for result in results):
            triage = self._triage(ledger, KnownIssues((), self.config.flaky), certain)
            return Judgement(list(map(triage.judged, results)), facts=facts, issues=own)
        return self._weigh(source, ledger, results, own, certain)

    def _weigh(
        self,
        source: Source,
        ledger: Ledger,
        results: Sequence[JobResult],
        own: OwnIssues,
        certain: OpenIssues,
    ) -> Judgement:
        repository, ownership = self.services.repository, self.config.ownership
        failed = [
            result for result in results if result.failed and not _is_covered(result, certain)
        ]
        with pool() as threads:
            labelled = threads.submit(posts.labelled_issues, repository) if failed else None
            recent = threads.submit(self._history, own)
            files = self._files()
            if added := [
                f.filename for f in files or () if f.status in ("added", "renamed", "copied")
            ]:
                ownership = ownership.with_files(added)
                results = source.results(ownership, ledger)
            baselines = source.baselines(ownership, failed) if failed else Baselines()
        known = KnownIssues(labelled.result() if labelled else (), self.config.flaky, self.pull)
        facts = self._facts(files, ledger)
        triage = self._triage(
            ledger, known, OpenIssues(own.incidents, self.pull.number, baselines.own_commits)
        )
        triage.baselines, triage.changed = baselines, _paths(files or ())
        triage.can_file = self._can_file(own)
        history = recent.result()
        if facts:
            triage.witnesses = Witnesses(history, facts, baselines.own_commits)
            history = self._with_passes(triage, results, ownership)
            triage.witnesses = Witnesses(history, facts, baselines.own_commits)
        return Judgement(
            list(map(triage.judged, results)), files or (), facts, history, own, known.sevs
        )

    def _triage(self, ledger: Ledger, known: KnownIssues, issues: OpenIssues) -> Triage:
        return Triage(
            rules=self.config.rules,
            known=known,
            now=self.services.now,
            pull=self.pull.number,
            issues=issues,
            earlier=ledger.sightings,
            repository_url=self.services.repository.about.html_url,
        )

    def _with_passes(
        self, triage: Triage, results: Sequence[JobResult], ownership: Ownership
    ) -> History:
        """Looks whether a job has passed since a sighting, where that would change a verdict."""

        def matters(sighting: Sighting, failure: Failure, result: JobResult) -> bool:
            if sighting.pull:
                return failure.verdict is Verdict.ELSEWHERE
            # Trunk's one red run may have been a flake, which this change has made constant.
            is_lone = failure.verdict is Verdict.BROKEN_TRUNK and sighting.runs == 1
            return is_lone and triage.is_insistent(failure, result)

        doubtful = [
            sighting
            for result in results
            for failure in triage.judged(result).failures
            for sighting in triage.witnesses.of(failure, result)
            if not sighting.gone and matters(sighting, failure, result)
        ]
        reader = JobReader(self.services.logs, ownership)
        return with_passes(triage.witnesses.history, reader, doubtful, self.past and self.past[1])

    def _own_issues(self) -> OwnIssues:
        if not (self.config.rules.incidents and self.targets_trunk):
            return OwnIssues()
        own = posts.own_issues(self.services.repository, self.config.bots, "open")
        # What trunk's reconcile has read, such as its newest runs, is of use here too.
        self.services.kept.recall(own.health[1].cache if own.health else {})
        return own

    def _history(self, own: OwnIssues) -> History:
        if self.past or not self.targets_trunk:
            return self.past[0] if self.past else History()
        stored = (own.health and own.health[1].history) or History()
        repository, now = self.services.repository, self.services.now
        return with_comments(stored, repository, self.config.bots, now, MAX_COMMENTS)[0]

    def _can_file(self, own: OwnIssues) -> bool:
        issues = [(issue, ledger.incident) for issue, ledger in own.incidents]
        is_on = self.config.rules.incidents and self.services.repository.about.has_issues
        return is_on and room_today(issues, self.services.now) > 0

    def _files(self) -> list[ChangedFile] | None:
        try:
            return self.services.repository.changed_files(self.pull.number)
        except UnprocessableError:
            self.services.diagnostics.warnings.append(
                "GitHub cannot list the changed files, as happens with a very large diff. No "
                "failure is excused by what the pull request does or does not change."
            )
            return None

    def _facts(self, files: Sequence[ChangedFile] | None, ledger: Ledger) -> PullFacts | None:
        """A file counts as changed if any of its pushes changed it."""
        if not self.targets_trunk:
            return None
        earlier = ledger.pull.files if ledger.pull else None
        present = file_hashes(_paths(files)) if files is not None else earlier
        if present is not None:
            present = tuple(sorted({*present, *(earlier or ())}))[: 2 * MAX_FILES]
        lowest = [self.pull, *self.stack.below][-1]
        return PullFacts(
            author=self.pull.author, files=present, fork=self.pull.is_from_fork, stack=lowest.number
        )


def _is_covered(result: JobResult, issues: OpenIssues) -> bool:
    return all(
        failure.verdict is Verdict.UNKNOWN and issues.break_of(failure, result, Verdict.NEW)
        for failure in result.failures
    )


def _paths(files: Sequence[ChangedFile]) -> list[str]:
    return [name for file in files for name in (file.filename, file.previous_filename) if name]
