"""How CI systems other than Actions, and the tools they run, say that a step or a job ended."""

from collections.abc import Sequence

from router.model.failure import Kind
from router.model.patterns import rx
from router.parse.error_line import ErrorLine, find_error_line
from router.parse.ranks import GOOD_VERDICT, Rank

# Travis prints this before each command.
STEP_START = "travis_time:start"
TRIGGERS = (STEP_START, "he command ", " marked build as")

# Travis, Buildkite and Jenkins end a failed step with these. What follows is their own cleanup.
STEP_FAILED = (
    r'The command ".*" (?:failed and )?exited with [1-9]'
    r"|\W*+Error: The command exited with status [1-9]"
    r"|Build step '.*' marked build as failure"
)
STEP_PASSED = r'The command ".*" exited with 0\.'
# Travis, Jenkins and GitLab
JOB_PASSED = r"Done\. Your build exited with 0|Finished: SUCCESS|Job succeeded"
JOB_FAILED = (
    r"Done\. Your build exited with [1-9]|Your build has been stopped"
    r"|The (?:build|job) has been terminated|Finished: FAILURE|ERROR: Job failed"
)
# GitLab and a Jenkins pipeline give their verdict only after the cleanup that these start.
_CLEANUP = (
    "Running after_script",
    "Uploading artifacts for failed job",
    "[Pipeline] { (Declarative: Post Actions)",
)
# How make, the shell and test runners end a failed run.
GAVE_UP = (
    r"(?:exit(?:ed with)? (?:code|status):?|exited with) [1-9]",
    r"^g?make\S*+ \*\*\*",
    r"build stopped",
    r"^npm err",
    r"^(?:\*\* |\[info\] )?(?:build|test) fail",
    r"^failed \((?:failures|errors)=",
    r"^=++ [1-9]\d*+ failed",
)
_GAVE_UP = "(?i)" + "|".join(GAVE_UP)
CLOSING_LINES = 12


def before_cleanup(lines: list[str]) -> list[str]:
    return lines[: next((i for i, x in enumerate(lines) if x.startswith(_CLEANUP)), len(lines))]


def ends_well(closing: Sequence[str]) -> bool:
    """Whether a log's closing lines have a tool's good verdict, and no failure after it."""
    good = [index for index, line in enumerate(closing) if rx(GOOD_VERDICT).match(line)]
    if not good or any(map(rx(_GAVE_UP).search, closing[good[-1] :])):
        return False
    later = find_error_line(closing[good[-1] + 1 :])
    return not later or later.rank < Rank.COMPLAINT


def ends_badly(error: ErrorLine, lines: Sequence[str]) -> bool:
    """Whether a log with no verdict of a CI system shows by itself that it failed."""
    if any(rx(_GAVE_UP).search(line) for line in lines[-3:] if not line.startswith("+")):
        return True
    if error.rank is Rank.OPERATOR:
        return error.index >= len(lines) - 10
    if error.rank < Rank.SIGNAL:
        is_fault = error.kind is not Kind.ERROR and error.rank is Rank.COMPLAINT
        return is_fault and not error.lines_after
    # Advice may follow an error. A tool that also said "failed" just before it did not go on.
    announced = any(x.endswith(" failed") for x in lines[max(0, error.index - 3) : error.index])
    return not error.lines_after or (announced and error.lines_after <= CLOSING_LINES)
