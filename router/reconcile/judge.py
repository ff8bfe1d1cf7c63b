"""Gives the failures of a pull request their verdicts, and fetches only the evidence they need."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from msgspec import Struct
from msgspec.structs import replace

from router.model.errors import UnprocessableError
from router.model.failure import Verdict
from router.model.github import ChangedFile, Issue, Pull, seconds
from router.model.history import History, PullFacts
from router.model.ledger import Ledger
from router.plan.branch import room_today
from router.plan.situation import Merge
from router.reconcile.services import Services
from router.services.parallel import each, pool
from router.sources import posts
from router.sources.ancestry import Ancestry, ancestry_of
from router.sources.branch import stored_name
from router.sources.config import Config
from router.sources.history import onset_facts, read_history, reread, with_passes, with_push_before
from router.sources.posts import OwnIssues
from router.sources.runs import JobReader
from router.sources.source import Base, Source
from router.sources.stacks import Stack
from router.triage.baseline import Baselines
from router.triage.flakes import with_flakes
from router.triage.incidents import OpenIssues
from router.triage.jobs import JobResult
from router.triage.known import KnownIssues
from router.triage.sightings import MAX_FILES, file_hashes
from router.triage.verdicts import Triage
from router.triage.witnesses import Witnesses

# Three pages. The CI health issue holds what is older.
MAX_COMMENTS = 300
# For this many of a branch's red runs, it is checked that the pull request had no part in them.
MAX_ONSETS = 5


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
    merge: Merge | None = None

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

    @cached_property
    def branch(self) -> str | None:
        """The base branch's name in the history, or None if it is not watched."""
        return stored_name(self.services.repository, self.stack.branch, self.config.rules)

    def judge(
        self, source: Source, ledger: Ledger, commit: str, expects_failures: bool = False
    ) -> Judgement:
        """Reads and judges one commit's results.

        With `expects_failures`, the bot's issues are read first, as their markers save requests.
        """
        repository = self.services.repository
        ancestry = cache(partial(ancestry_of, repository, self.pull, commit, self.stack.branch))
        # An earlier push's failure is merged too, unless its job has run without it since.
        has_unheard = any(s.unheard and not s.gone for s in ledger.sightings)
        merge = self._merge(ancestry) if has_unheard else None
        own = self._own_issues() if expects_failures else None
        results = source.results(self.config.ownership, ledger)
        facts = self._facts(None, ledger)
        if not any(result.failures for result in results):
            return Judgement(results, facts=facts, merge=merge)
        own = own or self._own_issues()
        # Most red pull requests only meet breaks of their branch that already have their issue.
        certain = self._open_issues(own, own_commits=None)
        if all(_is_covered(result, certain) for result in results):
            triage = self._triage(ledger, KnownIssues((), self.config.flaky), certain)
            triage.witnesses = Witnesses(facts=facts or PullFacts(author=""))
            results = list(map(triage.judged, results))
            return Judgement(results, facts=facts, issues=own, merge=merge)
        failed = [r for r in results if r.failed and not _is_covered(r, certain)]
        judged = self._weigh(source, ledger, ancestry, results, failed, own)
        return replace(judged, merge=self._merge(ancestry) if failed else merge)

    def _weigh(
        self,
        source: Source,
        ledger: Ledger,
        ancestry: Callable[[], Ancestry],
        results: Sequence[JobResult],
        failed: Sequence[JobResult],
        own: OwnIssues,
    ) -> Judgement:
        """Fetches the changed files, the baselines and the history, and judges by them."""
        repository, ownership = self.services.repository, self.config.ownership
        with pool() as threads:
            labelled = threads.submit(posts.labelled_issues, repository) if failed else None
            recent = threads.submit(self._history, own)
            files = self._files()
            if added := [
                f.filename for f in files or () if f.status in ("added", "renamed", "copied")
            ]:
                ownership = ownership.with_files(added)
                results = source.results(ownership, ledger)
            base = Base(self.branch or self.stack.branch, own.history, ancestry)
            baselines = source.baselines(ownership, failed, base) if failed else Baselines()
        known = KnownIssues(labelled.result() if labelled else (), self.config.flaky, self.pull)
        facts, history = self._facts(files, ledger), recent.result()
        triage = self._triage(ledger, known, self._open_issues(own, baselines.own_commits))
        triage.baselines, triage.changed = baselines, _paths(files or ())
        triage.can_file = self._can_file(own)
        reader = JobReader(self.services.ci.actions, ownership)
        if facts:
            history = replace(history, sightings=reread(history.sightings, results, reader))
            triage.witnesses = Witnesses(history, facts, self.services.now, baselines.own_commits)
            triage.witnesses = self._cross_examined(triage, results, reader)
            history = triage.witnesses.history

        def with_verdicts(result: JobResult) -> JobResult:
            judged = triage.judged(result)
            if facts and triage.is_first_excuse(judged):
                return triage.judged(with_push_before(result, self.pull, reader))
            return judged

        results = list(map(with_verdicts, results))
        return Judgement(results, files or (), facts, history, own, known.sevs)

    def _open_issues(self, own: OwnIssues, own_commits: Collection[str] | None) -> OpenIssues:
        incidents = own.incidents if self.branch else ()
        return OpenIssues(incidents, self.pull.number, own_commits, self.branch or "")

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

    def _cross_examined(
        self, triage: Triage, results: Sequence[JobResult], reader: JobReader
    ) -> Witnesses:
        """Looks up what could change a verdict: a later pass, and whose commit began a row."""
        witnesses = triage.witnesses
        doubtful, rows = triage.doubts(results)
        history = with_passes(witnesses.history, reader, doubtful)
        onsets = each(partial(onset_facts, self.services.kept), list(rows.values())[:MAX_ONSETS])
        return dataclasses.replace(
            witnesses, history=history, onsets=dict(zip(rows, onsets, strict=False))
        )

    def _merge(self, ancestry: Callable[[], Ancestry]) -> Merge | None:
        """The commit that the pull request landed as, if it did.

        PyTorch's bot pushes a commit and closes the pull request unmerged, which counts too.
        """
        pull = self.pull
        if pull.state != "closed":
            return None
        if pull.merged_at and pull.merge_commit_sha and pull.base.ref == self.stack.branch:
            return Merge(pull.merge_commit_sha, seconds(pull.merged_at))
        landed = (c.sha for c in ancestry().branch.commits if c.pull == pull.number)
        return Merge(sha, seconds(pull.closed_at)) if (sha := next(landed, None)) else None

    def _own_issues(self) -> OwnIssues:
        if not self.config.rules.incidents:
            return OwnIssues()
        own = posts.own_issues(self.services.repository, self.config.bots, "open")
        # What a branch's reconcile has read, such as its newest runs, is of use here too.
        self.services.kept.recall(own.health[1].cache if own.health else {})
        return own

    def _history(self, own: OwnIssues) -> History:
        services, config = self.services, self.config
        recent = read_history(
            services.repository, own, config.bots, config.ownership, services.now, MAX_COMMENTS
        )
        return with_flakes(recent.history, config.rules, services.now)

    def _can_file(self, own: OwnIssues) -> bool:
        is_on = self.config.rules.incidents and self.services.repository.about.has_issues
        return is_on and room_today(own.incidents, self.services.now) > 0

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
        """The pull request's facts for the history, with the files of all of its pushes."""
        if not self.branch:
            return None
        earlier = ledger.pull.files if ledger.pull else None
        present = file_hashes(_paths(files)) if files is not None else earlier
        if present is not None:
            present = tuple(sorted({*present, *(earlier or ())}))[: 2 * MAX_FILES]
        lowest = [self.pull, *self.stack.below][-1]
        return PullFacts(
            author=self.pull.author,
            files=present,
            fork=self.pull.is_from_fork,
            stack=lowest.number,
            branch=self.branch,
            closed=self.pull.state == "closed",
        )


def branch_judge(services: Services, config: Config) -> Callable[[JobResult], JobResult]:
    """Judges a branch's results by the maintainers' marks, which are read at the first failure."""

    @cache
    def triage() -> Triage:
        known = KnownIssues(posts.labelled_issues(services.repository), config.flaky)
        return Triage(rules=config.rules, known=known, now=services.now)

    return lambda result: triage().judged(result) if result.failures else result


def _is_covered(result: JobResult, issues: OpenIssues) -> bool:
    """Whether each of the job's failures is part of a break that has an open issue."""
    return all(
        failure.verdict is Verdict.UNKNOWN and issues.break_of(failure, result, Verdict.NEW)
        for failure in result.failures
    )


def _paths(files: Sequence[ChangedFile]) -> list[str]:
    return [name for file in files for name in (file.filename, file.previous_filename) if name]
