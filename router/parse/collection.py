"""Reads the files of a folder or an archive as one input."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Finding, Parsed, Problem
from router.parse.formats import Unreadable

_NOTHING = Unreadable("holds no log and no JUnit XML report; check the path, or what was uploaded")

# GitHub's archive of a run's logs: "0_job.txt", and often "job/1_step.txt" with the same lines.
_JOB_LOG = r"-?\d+_([^/]+)\.txt"
_STEP_LOG = r"([^/]+)/(?:\d+_[^/]*|system)\.txt"


class Member(Struct, frozen=True):
    """One file of a folder or an archive. `name` is its path inside that."""

    name: str
    source: str
    read: Callable[[], Parsed | Unreadable]


def read_collection(members: Sequence[Member]) -> Parsed | Unreadable:
    findings: list[Finding] = []
    problems: list[Problem] = []
    read_any = False
    for member, job in _run_logs(members) or [(member, None) for member in members]:
        content = member.read()
        if isinstance(content, Parsed):
            read_any = True
            findings += (replace(found, job=found.job or job) for found in content.findings)
            problems += content.problems
        elif content.matters:
            problems.append(Problem(member.source, content.message))
    return Parsed(tuple(findings), tuple(problems)) if read_any or problems else _NOTHING


def _run_logs(members: Sequence[Member]) -> list[tuple[Member, str | None]]:
    """The logs to read, with their jobs, if the members are laid out as a run's logs."""
    jobs: list[tuple[Member, str]] = []
    steps: list[tuple[Member, str]] = []
    for member in members:
        if found := re.fullmatch(_JOB_LOG, member.name):
            jobs.append((member, found[1].strip()))
        elif found := re.fullmatch(_STEP_LOG, member.name):
            steps.append((member, found[1].strip()))
        else:
            return []
    whole = {job for _, job in jobs}
    jobs += [(member, job) for member, job in steps if job not in whole]
    # A file name can't hold the slash of "caller / job".
    return [(member, job.replace(" _ ", " / ")) for member, job in jobs]
