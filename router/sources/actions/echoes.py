"""Tells the red jobs that only repeat other jobs' results: gates, and test reporters' checks."""

import re
from collections.abc import Callable, Sequence

from router.model.failure import Finding, Kind
from router.model.github import Job, seconds
from router.parse.wrappers import FAILURE_WORDS, FILLER_WORDS
from router.sources.workflows import DeclaredJobs

# A gate starts a runner, at most checks out a script, and compares a few words.
LONGEST_GATE_SECONDS = 180

_OUTCOME = re.compile(r"fail|cancel|succe|pass")
# What a gate calls the jobs that it reports on.
_JOB_WORDS = {"job", "needed", "needs", "required", "upstream", "dependent", "result", "status"}
_GATE_WORDS = (
    {*FAILURE_WORDS, *FILLER_WORDS, *_JOB_WORDS}
    | {"one", "or", "all", "did", "not", "ci", "check", "checks", "outputs", "skipped"}
    | {"success", "succeed", "successful", "pass", "passed", "cancelled", "canceled"}
)
# With these, a test reporter says that the reports of other jobs hold failures.
_REPORTER_WORDS = {
    "test",
    "tests",
    "were",
    "found",
    "and",
    "on",
    "option",
    "is",
    "set",
    "to",
    "true",
}
_GATE_NAME = re.compile(r"(?i)(?:\b|_)(?:gate|summary|conclusion|green|passed|success)$")


def is_gate(
    job: Job,
    findings: Sequence[Finding],
    others: Sequence[Job],
    workflow: Callable[[], DeclaredJobs],
) -> bool:
    """Whether a failed job only reports that `others` of its run failed or were cancelled.

    `workflow` costs a request, so it is called only where the job and its log leave that open.
    """
    red = [o for o in others if o.conclusion == "cancelled" or (o.failed and not o.never_ran)]
    if (
        any(map(_is_own_error, findings))
        or not red
        or job.timed_out
        or job.duration > LONGEST_GATE_SECONDS
    ):
        return False
    names = {word for other in others for word in _words(other.name)}
    declared = workflow()
    entry = declared.find(job.name)
    if entry and entry.gate_script is not None:
        known = names | _words(entry.gate_script) | _REPORTER_WORDS
        return any(declared.needs(entry, other.name) for other in red) and all(
            f.generic or _words(f.message) <= known | _GATE_WORDS or _reports(f, red, known)
            for f in findings
        )
    if entry and not (entry.needs or entry.calls_workflow):
        return False
    # The file does not settle it. Only an earlier job counts, so two jobs never excuse each other.
    red = [o for o in red if (seconds(o.completed_at), o.id) < (seconds(job.completed_at), job.id)]
    has_gate_name = bool(_GATE_NAME.search(job.name or ""))
    return bool(red and findings) and all(
        (f.generic and has_gate_name) or _reports(f, red, names) for f in findings
    )


def _is_own_error(finding: Finding) -> bool:
    """Whether the error comes from the repository's code. A step's script lies in `_temp`."""
    places = (*finding.frames, *filter(None, [finding.place]))
    return finding.kind is not Kind.ERROR or any("/_temp/" not in place.path for place in places)


def _reports(finding: Finding, red: Sequence[Job], known: set[str]) -> bool:
    """Whether an error says how jobs ended. `known` are the words that it may use for them."""
    words = _words(finding.message)
    if finding.generic or not any(map(_OUTCOME.match, words)):
        return False
    names_a_job = bool(words & _JOB_WORDS) or any(_words(job.name) <= words for job in red)
    return "jobs" in words or (names_a_job and words <= known | _GATE_WORDS)


def _words(text: str | None) -> set[str]:
    return set(re.findall(r"[a-z]{2,}", (text or "").lower()))
