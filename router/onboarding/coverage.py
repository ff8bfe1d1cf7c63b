"""`check --coverage`: the test files and jobs whose failures nobody would hear of."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from router.attribute import Ownership
from router.model.failure import Finding, Kind
from router.onboarding.workflow import is_own
from router.rules import Rules
from router.rules.words import matches_words
from router.sources.workflows import WorkflowFile

# The names that test runners look for by default.
_TEST_FILE = re.compile(
    r"""(?x) (?:^|/)
    (?: test[_-][^/]*\.(?:py|cpp|cc|cu|c|rb|R) | tests\.py | runtests\.jl
      | [^/]*_(?:unit)?tests?\.(?:py|cpp|cc|cxx|cu|c|go|rs|rb|dart|exs|zig|sh|[jt]s)
      | [^/]*\.(?:test|spec|cy)\.[cm]?[jt]sx? | [^/]*_spec\.(?:rb|lua)
      | [^/]*(?:Tests?|IT)\.(?:java|kt|scala|groovy|swift|m|mm|cpp|cs|php)
      | [^/]*(?:Spec|Suite)\.(?:scala|groovy) | [^/]*\.(?:bats|feature|robot)
      | tests/[^/]*\.rs | t/[^/]*\.t | (?:__tests__|test)/[^/]*\.[cm]?[jt]sx?
      | tests?/(?:(?!Inputs/)[^/]+/)*[^/]*\.(?:mlir|ll|mir|test) ) $
    """
)
# Under a test folder with one of these, lit runs source files of any name, except its Inputs.
_LIT_CONFIG = re.compile(r"(?:^|/)tests?/(?:.*/)?lit(?:\.local|\.site)?\.cfg(?:\.py)?(?:\.in)?$")
_LIT_SOURCE = re.compile(r"\.(?:c|cpp|cu|m|mm|s|td|py|swift|f90|fir|sil)$")
_LIT_SUPPORT = re.compile(r"/(?:Inputs|lib)/|/lit\.[^/]*$|/__init__\.py$")


class FileCoverage(Struct, frozen=True):
    total: int
    # Test files that neither `paths` nor CODEOWNERS gives an owner, counted by folder.
    unowned: dict[str, int]
    # Test files whose team has nobody to tell, counted by team.
    unheard: dict[str, int]

    @property
    def covered(self) -> int:
        return self.total - sum(self.unowned.values()) - sum(self.unheard.values())


class JobCoverage(Struct, frozen=True):
    """Which jobs have an owner. A matrix counts as one job, owned if each combination is."""

    total: int
    # For each job, the names under which no team that would hear claims it.
    unowned: list[list[str]]
    # The jobs that several teams claim, with those teams. A matrix is listed once per set of teams.
    shared: dict[str, tuple[str, ...]]


def cover_tests(ownership: Ownership) -> FileCoverage:
    tests = sorted(_test_files(ownership.files.paths))
    unowned, unheard = Counter[str](), Counter[str]()
    for path in tests:
        match = ownership.match(Finding(kind=Kind.BUILD, cause=""), path, None)
        if match.uncovered:
            unowned[posixpath.dirname(path) or "."] += 1
        elif not (match.handles or _is_heard(ownership.rules, match.teams)):
            unheard[", ".join(match.teams)] += 1
    return FileCoverage(len(tests), dict(sorted(unowned.items())), dict(sorted(unheard.items())))


def cover_jobs(rules: Rules, workflows: Iterable[WorkflowFile]) -> JobCoverage:
    total = 0
    unowned = []
    shared: dict[str, tuple[str, ...]] = {}
    ci = (workflow for workflow in workflows if workflow.has_runs and not is_own(workflow))
    for job in (job for workflow in ci for job in workflow.jobs if not job.is_gate):
        names = [name for name in job.names if not matches_words(rules.ignore_jobs, name)]
        claims = {name: _claimants(rules, name) for name in names}
        if names:
            total += 1
        if unheard := [name for name in names if not _is_heard(rules, claims[name])]:
            unowned.append(unheard)
        for name, teams in claims.items():
            if len(teams) > 1 and not any(shared.get(other) == teams for other in names):
                shared[name] = teams
    return JobCoverage(total, unowned, shared)


def _claimants(rules: Rules, job: str) -> tuple[str, ...]:
    return tuple(
        sorted(name for name, team in rules.teams.items() if matches_words(team.jobs, job))
    )


def _is_heard(rules: Rules, teams: Iterable[str]) -> bool:
    return any(rules.teams[name].cc or rules.teams[name].chats for name in teams)


def _test_files(paths: frozenset[str]) -> Iterator[str]:
    lit_folders = tuple(posixpath.dirname(path) + "/" for path in paths if _LIT_CONFIG.search(path))
    for path in paths:
        is_lit_source = path.startswith(lit_folders) and _LIT_SOURCE.search(path)
        if _TEST_FILE.search(path) or (is_lit_source and not _LIT_SUPPORT.search(path)):
            yield path
