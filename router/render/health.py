"""The CI health issue. It mentions nobody."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from router.model.history import Handover
from router.model.identity import ProblemKey
from router.model.incident import IssueKind
from router.model.targets import DEFAULT_BRANCH
from router.render.facts import error_line
from router.render.markup import GITHUB, name, some
from router.render.wording import counted, left_out, moment
from router.triage.standing import StandingProblem

MAX_ROWS = 25
_HEADINGS = {
    IssueKind.TRUNK: "Red on {branch}",
    IssueKind.ELSEWHERE: "Failing on unrelated pull requests into {branch}",
    IssueKind.FLAKY: "Flaky on {branch} in the last seven days",
}
_INTRODUCTION = "What fails through no open pull request's fault."
_FOOTER = (
    "<sub>owner-router keeps this issue up to date and stores recent results in it, so please "
    "leave it open. `incidents: false` in owners.yaml turns it off.</sub>"
)


def render_health(problems: Sequence[StandingProblem], default_branch: str, room: int) -> str:
    """The issue's text, with as many rows as fit into `room` bytes."""
    for rows in (MAX_ROWS, 10, 3, 0):
        text = "\n\n".join([_INTRODUCTION, *_sections(problems, default_branch, rows), _FOOTER])
        if len(text.encode()) <= room:
            break
    return text


def result_line(handover: Handover) -> str:
    """The visible text of the comment in which `notify --commit` stores another CI's result."""
    run = handover.run
    result = f"{GITHUB.code(handover.job)} {'failed' if run.red else 'passed'} at {run.commit[:7]}"
    return f"<sub>{result}. This comment stores that result until the issue has it.</sub>"


def _sections(problems: Sequence[StandingProblem], default_branch: str, rows: int) -> Iterator[str]:
    if not problems:
        yield "✅ Nothing is red or flaky now."
    for kind, heading in _HEADINGS.items():
        branches: dict[str, dict[ProblemKey, StandingProblem]] = defaultdict(dict)
        for problem in problems:
            if problem.kind is kind:
                branches[problem.branch].setdefault(problem.key, problem)
        for branch in sorted(branches, key=lambda branch: (branch != DEFAULT_BRANCH, branch)):
            found = list(branches[branch].values())
            shown = GITHUB.code(default_branch if branch == DEFAULT_BRANCH else branch)
            yield f"### {heading.format(branch=shown)} ({len(found):,})"
            yield "\n".join([*map(_row, found[:rows]), *left_out(found, rows, "- ")])


def _row(problem: StandingProblem) -> str:
    failure, newest, issue = problem.failure, problem.newest, problem.issue
    owners = some(failure.teams or failure.cc, 3, lambda owner: name(owner, GITHUB))
    is_flaky = problem.kind is IssueKind.FLAKY
    when = f", last at {moment(newest.at)}" if is_flaky else f" since {moment(problem.since)}"
    parts = (
        f"Failed {counted(problem.times, 'time')}{when}",
        f"Owned by {owners}" if owners else "No owner",
        GITHUB.link(f"Issue {issue[0]}", issue[1]) if issue else "",
    )
    what = GITHUB.link(GITHUB.code(failure.test or failure.job, 160), newest.step_url or newest.url)
    return f"- {what}: {error_line(failure, GITHUB, 120)}\n  - {' · '.join(filter(None, parts))}"
