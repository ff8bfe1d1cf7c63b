"""Tells what calls for another reconcile: a pull request's news for a branch, or a green run."""

from collections.abc import Sequence

from router.model.github import Issue
from router.model.history import History, flake_id
from router.model.incident import IssueKind
from router.model.ledger import Ledger
from router.model.snoozes import merged
from router.model.targets import DEFAULT_BRANCH
from router.plan.branch import with_issues
from router.plan.situation import Situation
from router.triage.flakes import with_flakes
from router.triage.sightings import with_pulls
from router.triage.standing import StandingProblem, standing_problems


def branches_to_tell(
    ledger: Ledger, situation: Situation, stored: History, issues: Sequence[tuple[Issue, Ledger]]
) -> list[str]:
    """The branches that must open an issue, or store a flake or a snooze, for a pull request.

    `stored` is the history as the CI health issue has it.
    """
    rules, now, number = situation.rules, situation.now, situation.subject.number
    found = (
        {DEFAULT_BRANCH}
        if rules.incidents and set(merged(stored.snoozes, ledger.snoozes, now)) - {*stored.snoozes}
        else set()
    )
    if not (rules.incidents and ledger.pull and number):
        return sorted(found)
    history = with_pulls(situation.history, [(number, ledger.pull, ledger.sightings)], now)
    history = with_flakes(history, rules, now)
    keys = {sighting.key for sighting in ledger.sightings}
    for problem in with_issues(standing_problems(history, rules, now), issues):
        if problem.key not in keys or problem.branch != ledger.pull.branch:
            continue
        is_flaky = problem.kind is IssueKind.FLAKY
        id_ = flake_id(problem.branch, problem.key.fingerprint)
        is_unstored = is_flaky and history.flakes.get(id_) != stored.flakes.get(id_)
        if is_unstored or (problem.is_due(now) and not problem.issue):
            found.add(DEFAULT_BRANCH if is_flaky else problem.branch)
    return sorted(found)


def awaited_on_pull(ledger: Ledger) -> frozenset[int]:
    """The workflows whose green run could show a fix on a pull request. 0 stands for any."""
    red = [entry.workflow for entry in ledger.seen if entry.is_open]
    return frozenset([*red, *(s.workflow for s in ledger.sightings if not s.gone)])


def awaited_on_branch(
    name: str, history: History, issues: Sequence[tuple[Issue, Ledger]]
) -> frozenset[int]:
    """The workflows whose green run could show a fix on the branch stored under `name`."""
    sightings = (s for s in history.sightings if s.branch == name and not s.gone)
    red = {s.workflow for s in sightings if s.merged or not s.pull}
    red |= {job.workflow for job in history.log(name).jobs.values() if job.runs[-1].red}
    for incident, ledger in ((ledger.incident, ledger) for _, ledger in issues):
        if incident and incident.branch == name and incident.kind is not IssueKind.FLAKY:
            red |= awaited_on_pull(ledger)
    return frozenset(red)


def awaits_list(problems: Sequence[StandingProblem], branch: str, now: int) -> bool:
    """Whether a flake of this branch is due for its team's list, which the default branch keeps."""
    flaky = (p for p in problems if p.branch == branch and p.kind is IssueKind.FLAKY)
    return any(problem.is_due(now) and not problem.issue for problem in flaky)
