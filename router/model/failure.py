"""The records that pass between the stages."""

from enum import StrEnum

from msgspec import Struct


class Kind(StrEnum):
    TEST = "test"
    BUILD = "build"
    LINT = "lint"
    INFRA = "infra"
    TIMEOUT = "timeout"
    ERROR = "error"


class Verdict(StrEnum):
    """Whether a pull request brought a failure about. Across jobs, the earlier member wins."""

    NEW = "new"
    UNKNOWN = "unknown"
    BROKEN_TRUNK = "broken_trunk"
    ELSEWHERE = "elsewhere"
    UNSTABLE = "unstable"
    FLAKY = "flaky"
    INFRA = "infra"


class Problem(Struct, frozen=True):
    """Something that could not be read or delivered. Any problem makes the exit status 1."""

    source: str
    message: str


class Place(Struct, frozen=True):
    """A position in a source file, with the path as the log printed it."""

    path: str
    line: int | None = None
    function: str | None = None


class Finding(Struct, frozen=True, kw_only=True):
    """One failure as a log or report shows it, before anything is known of the repository."""

    kind: Kind
    cause: str
    message: str | None = None
    error_type: str | None = None
    # The whole id, as the runner prints it.
    test: str | None = None
    # What ran the test ("pytest", "gtest", ...), which decides how to rerun it.
    runner: str | None = None
    # The file that the runner names: the test's, or the one that did not compile or lint.
    place: Place | None = None
    # The dotted module or class, or the package, for runners that print no file.
    module: str | None = None
    # The traceback, outermost frame first.
    frames: tuple[Place, ...] = ()
    # A few lines around the error, masked and shortened, where there is no traceback to show.
    excerpt: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    target: str | None = None
    # The message (an exit code, say) fits any failure, so it cannot show that two are the same.
    generic: bool = False
    # The test failed, then passed on a retry.
    recovered: bool = False
    # Set where the input itself names the job, as `gh run view --log` does.
    job: str | None = None


class Parsed(Struct, frozen=True):
    """All that one input held."""

    findings: tuple[Finding, ...] = ()
    problems: tuple[Problem, ...] = ()


class Evidence(Struct, frozen=True):
    """Why a failure has its verdict."""

    # A clause such as "the job passed on the merge base".
    text: str
    url: str | None = None


class Failure(Struct, frozen=True, kw_only=True):
    """One test and cause, with its owners and its verdict."""

    kind: Kind
    test: str | None = None
    path: str | None = None
    line: int | None = None
    error_type: str | None = None
    message: str | None = None
    operators: tuple[str, ...] = ()
    target: str | None = None
    cause: str
    jobs: tuple[str, ...] = ()
    verdict: Verdict = Verdict.UNKNOWN
    teams: tuple[str, ...] = ()
    # Handles with their "@": the teams' lists, and what CODEOWNERS names.
    cc: tuple[str, ...] = ()
    # The rule that won, or what was tried.
    reason: str = ""
    evidence: Evidence | None = None
    # A shell command that runs the test again.
    rerun: str | None = None
    # The repository's files that the traceback passes through.
    traceback_paths: tuple[str, ...] = ()
    generic: bool = False
    # No rule covers it, so it is the fallback team's or nobody's.
    uncovered: bool = False
    # The deepest frame that lies in the repository, or the line that did not compile.
    raised_at: Place | None = None
    # The last few frames in the repository, outermost first. Paths are from its root.
    frames: tuple[Place, ...] = ()
    # The lines of the log around the error.
    excerpt: tuple[str, ...] = ()
    # How many more failures of the same owners it stands for, in a job with too many to keep.
    omitted: int = 0

    @property
    def job(self) -> str:
        """The first job that shows it, or "" where none is named."""
        return self.jobs[0] if self.jobs else ""


class Result(Struct, frozen=True):
    """Routed failures, and the inputs that could not be read whole."""

    failures: tuple[Failure, ...] = ()
    problems: tuple[Problem, ...] = ()
