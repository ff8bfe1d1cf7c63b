"""Gives a finding its path, its owners and the rule that won."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

from msgspec.structs import replace

from router.attribute.codeowners import CodeOwners
from router.attribute.files import FileList
from router.attribute.lint_jobs import only_lints
from router.attribute.locate import Locator
from router.attribute.names import canonical_id, name_and_parameters
from router.attribute.paths import PathResolver
from router.attribute.rerun import likely_runner, rerun_command
from router.attribute.steps import OwnerLookup, OwnerMatch, distinct_handles
from router.model.failure import Evidence, Failure, Finding, Kind, Place, Verdict
from router.model.inert import mask
from router.rules import RuleFile


class Ownership:
    """The rules, with the repository's file list and CODEOWNERS. `files` is read on first use."""

    def __init__(
        self,
        rule_file: RuleFile,
        files: Iterable[str] | None = None,
        codeowners: CodeOwners | None = None,
    ) -> None:
        self.rule_file = rule_file
        self.rules = rule_file.rules
        self.codeowners = codeowners
        self.files = FileList(files or ())
        self.locator = Locator(PathResolver(self.rules, self.files))
        self._lookup = OwnerLookup(rule_file, codeowners)
        self._masked = lru_cache(maxsize=4096)(self._masked_place)

    def with_files(self, more: Iterable[str]) -> "Ownership":
        """A copy whose file list also has these files, such as a pull request's new ones."""
        # Without a list, the new files stay out: among so few, any base name would look unique.
        files = chain(self.files.paths, more) if self.files.paths else None
        return Ownership(self.rule_file, files, self.codeowners)

    def attribute(self, finding: Finding, job: str | None) -> Failure:
        if job and finding.kind is not Kind.INFRA and only_lints(job):
            finding = replace(finding, kind=Kind.LINT)
        finding = self._with_masked_places(finding)
        place = self.locator.locate(finding)
        path = place.path if place else None
        test = canonical_id(finding, path)
        match = self.match(finding, path, job)
        runner = finding.runner or likely_runner(test, path, self.files)
        verdict, evidence = _first_verdict(finding)
        return Failure(
            kind=finding.kind,
            test=test,
            path=path,
            line=place.line if place else None,
            error_type=finding.error_type,
            message=finding.message,
            operators=finding.operators,
            target=finding.target,
            cause=finding.cause,
            jobs=(job,) if job else (),
            verdict=verdict,
            teams=match.teams,
            cc=self.cc(match),
            reason=match.reason,
            evidence=evidence,
            rerun=rerun_command(runner, test, path, finding.module),
            traceback_paths=self.locator.traceback_paths(finding),
            generic=finding.generic,
            uncovered=match.uncovered,
            raised_at=self.locator.raised_at(finding, place),
            frames=self.locator.last_frames(finding, place),
            excerpt=finding.excerpt,
        )

    def _with_masked_places(self, finding: Finding) -> Finding:
        place = finding.place and self._masked(finding.place)
        return replace(finding, place=place, frames=tuple(map(self._masked, finding.frames)))

    def _masked_place(self, place: Place) -> Place:
        """The place with secrets masked, unless its path names a file of the repository."""
        path = mask(place.path)
        found = self.locator.paths.resolve(place.path) if path != place.path else None
        if found and found in self.files:
            path = found
        return Place(path, place.line, place.function and mask(place.function))

    def cc(self, match: OwnerMatch) -> tuple[str, ...]:
        lists = (self.rules.teams[name].cc for name in match.teams)
        return distinct_handles(chain(*lists, match.handles))

    def match(self, finding: Finding, path: str | None, job: str | None) -> OwnerMatch:
        """The owners of a finding whose path is settled."""
        lookup = self._lookup
        if finding.kind is Kind.LINT:
            return OwnerMatch(reason="lint failures go to the author")
        if finding.kind is Kind.INFRA:
            infra = lookup.by_role("infra", self.rules.infra, "infrastructure faults")
            return infra or OwnerMatch(reason="an infrastructure fault, and no `infra` team is set")
        first = next(filter(None, self._leading_matches(finding, path, job)), OwnerMatch())
        by_error = lookup.by_words("errors", _error_text(finding))
        return (
            _with_teams_added(first, by_error)
            or lookup.by_words("jobs", job)
            or self._uncovered(finding, path)
        )

    def _leading_matches(
        self, finding: Finding, path: str | None, job: str | None
    ) -> Iterator[OwnerMatch]:
        """Yields the result of each step before `errors`, in order of precedence."""
        # In a bare traceback, a frame in a shared layer says less than the job does.
        if finding.frames and not finding.test and finding.kind is not Kind.BUILD:
            yield self._lookup.by_words("jobs", job)
        # The same holds for a gtest helper in which a check failed, if the test's file is unknown.
        own_file = finding.place and finding.place.line
        if (
            finding.runner == "gtest"
            and not own_file
            and path in self.locator.traceback_paths(finding)
        ):
            yield self._lookup.by_words("tests", name_and_parameters(finding))
            yield self._lookup.by_words("jobs", job)
        yield self._lookup.by_path(path)
        yield self._lookup.by_words("tests", name_and_parameters(finding))
        yield self._lookup.by_codeowners(path)

    def _uncovered(self, finding: Finding, path: str | None) -> OwnerMatch:
        """The fallback team or no owner, with a reason that says what was tried."""
        tried = path or finding.module or finding.test
        lack = f"no rule covers {tried}" if tried else "no rule covers its job"
        if note := self._lookup.by_codeowners(path).reason:
            lack += f" ({note})"
        fallback = self._lookup.by_role("fallback", self.rules.fallback, f"the fallback: {lack}")
        reason = fallback.reason or f"unowned: {lack}"
        return OwnerMatch(fallback.teams, reason=reason, uncovered=True)


def _error_text(finding: Finding) -> str:
    # An exception's package says where it was defined, not what went wrong.
    error_type = (finding.error_type or "").rpartition(".")[2]
    return ": ".join(filter(None, (error_type, finding.message)))


def _with_teams_added(first: OwnerMatch, added: OwnerMatch) -> OwnerMatch:
    if not first:
        return added
    if set(added.teams) <= set(first.teams):
        return first
    teams = tuple(dict.fromkeys(first.teams + added.teams))
    return OwnerMatch(teams, first.handles, f"{first.reason}; {added.reason}")


def _first_verdict(finding: Finding) -> tuple[Verdict, Evidence | None]:
    """What the input shows by itself, before any other run is consulted."""
    if finding.kind is Kind.INFRA:
        return Verdict.INFRA, None
    if finding.recovered:
        return Verdict.FLAKY, Evidence("it passed on a retry")
    return Verdict.UNKNOWN, None
