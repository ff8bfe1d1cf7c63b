"""Gives one issue to each problem that the history excuses on pull requests."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Failure, Verdict
from router.model.github import Issue, JobStep, seconds
from router.model.history import WINDOW_SECONDS, History, Sighting
from router.model.identity import ProblemKey, key_of
from router.model.incident import Incident, IssueKind
from router.model.job_names import job_key
from router.plan.assignments import owners, shared_causes
from router.plan.incidents import IncidentIssue, parties_of
from router.rules import Rules
from router.triage.history import can_be_flaky, flakes_among
from router.triage.jobs import JobResult, JobState
from router.triage.sightings import TESTS_PER_CAUSE, by_problem

FLAKY_SIGHTINGS = 3
# Forks can print any log, and so could open issues without end.
MAX_NEW_PER_DAY = 10
DAY_SECONDS = 24 * 3600


class StandingProblem(Struct, frozen=True):
    """A test or job that is flaky, or that fails whatever a pull request changes."""

    kind: IssueKind
    # Newest first.
    sightings: Sequence[Sighting]
    # Nothing but a fork's word makes it due, so it needs telling only if its owners have not heard.
    is_doubtful: bool = False

    @property
    def failure(self) -> Failure:
        return self.sightings[0].failure

    @property
    def on_forks_word(self) -> bool:
        return any(sighting.on_forks_word for sighting in self.sightings)


def times_seen(sightings: Sequence[Sighting]) -> int:
    """Counts each run of trunk, and each pull request that met trunk's failure.

    Those that met the only sighting are left out: they may all have been tested with one mistake.
    """
    met = sum(len(sighting.met_by) for sighting in sightings) if len(sightings) > 1 else 0
    return sum(sighting.runs for sighting in sightings) + met


def standing_problems(history: History, rules: Rules) -> dict[ProblemKey, StandingProblem]:
    """Those that are due for an issue."""
    found = {}
    for key, sightings in by_problem(history.sightings).items():
        # One author's flake may be that author's own work.
        origins = {history.pulls[s.pull].author.lower() if s.pull else s.commit for s in sightings}
        is_often = times_seen(sightings) >= FLAKY_SIGHTINGS and len(origins) > 1
        can_flake = can_be_flaky(sightings[0].failure, rules)
        if can_flake and is_often and flakes_among(sightings):
            found[key] = StandingProblem(IssueKind.FLAKY, sightings)
        elif any(s.failure.verdict is Verdict.ELSEWHERE and not s.gone for s in sightings):
            found[key] = StandingProblem(IssueKind.ELSEWHERE, sightings)
        elif can_flake and any(sighting.on_forks_word for sighting in sightings):
            found[key] = StandingProblem(IssueKind.FLAKY, sightings, is_doubtful=True)
    return found


def room_today(issues: Sequence[tuple[Issue, Incident | None]], now: int) -> int:
    """How many more issues may be opened for standing problems."""
    recent = (
        incident for issue, incident in issues if seconds(issue.created_at) > now - DAY_SECONDS
    )
    opened = sum(bool(incident and incident.kind is not IssueKind.TRUNK) for incident in recent)
    return max(MAX_NEW_PER_DAY - opened, 0)


def file_problems(
    problems: Sequence[StandingProblem], issues: list[IncidentIssue], rules: Rules, now: int
) -> None:
    """Reopens a closed issue for each problem that has no open one, or appends a new one."""
    shared = shared_causes((problem.failure for problem in problems), rules)
    groups: dict[object, list[StandingProblem]] = defaultdict(list)
    # Where the day's room is short, what rests on a fork's word comes last.
    for problem in sorted(problems, key=lambda problem: problem.on_forks_word):
        failure = problem.failure
        if sibling := next((i for i in issues if _belongs_in(i, problem, rules)), None):
            sibling.keys.add(key_of(failure))
        elif earlier := next((i for i in issues if key_of(failure) in i.keys), None):
            _reopen(earlier, problem, rules, now)
        else:
            is_one_error = problem.kind is IssueKind.ELSEWHERE and not failure.generic
            job = "" if is_one_error else job_key(next(iter(failure.jobs), ""))
            place = () if failure.cause in shared else (failure.cc, job)
            groups[problem.kind, failure.cause, place].append(problem)

    room = room_today([(each.issue, each.incident) for each in issues if each.issue], now)
    for group in groups.values():
        # Flaky tests get an issue each, unless one cause fails many of them at once.
        is_single = group[0].kind is IssueKind.FLAKY and len(group) < TESTS_PER_CAUSE
        for together in [[problem] for problem in group] if is_single else [group]:
            if (room := room - 1) >= 0:
                issues.append(IncidentIssue(_incident(together, rules), is_renewed=True))
                issues[-1].keys.update(key_of(problem.failure) for problem in together)


def _belongs_in(issue: IncidentIssue, problem: StandingProblem, rules: Rules) -> bool:
    """An error that fails for everyone is one problem, in however many tests and jobs it shows."""
    failure, kinds = problem.failure, {problem.kind, issue.incident.kind}
    if kinds != {IssueKind.ELSEWHERE} or failure.generic or not issue.is_open:
        return False
    has_cause = any(key.cause == failure.cause for key in issue.keys)
    return has_cause and all(map(issue.is_for, parties_of(failure, rules)))


def _reopen(earlier: IncidentIssue, problem: StandingProblem, rules: Rules, now: int) -> None:
    if earlier.is_open or earlier.issue is None:
        return
    by_hand = not earlier.incident.resolved
    later = [s for s in problem.sightings if s.at > seconds(earlier.issue.closed_at)]
    # What a person closed stays closed until it fails again, or for good if it is not planned.
    is_dismissed = earlier.issue.state_reason == "not_planned" or earlier.is_break or not later
    # However it was closed, a fork's word must not keep a later failure from the owners.
    is_buried = any(sighting.on_forks_word for sighting in later)
    if not is_buried and (problem.is_doubtful or (by_hand and is_dismissed)):
        return
    accounts = earlier.ledger.accounts.values()
    last_ping = max((t.last_at for a in accounts for t in a.told.values()), default=0)
    keys = set(earlier.keys)
    is_news = (by_hand and is_buried) or last_ping < now - WINDOW_SECONDS
    earlier.renew(_incident([problem], rules), ping=is_news)
    earlier.keys = keys


def _incident(problems: Sequence[StandingProblem], rules: Rules) -> Incident:
    failures = [problem.failure for problem in problems]
    names = tuple(dict.fromkeys(name for failure in failures for name in owners(failure, rules)))
    is_mass = bool(shared_causes(failures, rules))
    return Incident(
        kind=problems[0].kind,
        owners=tuple(filter(None, [rules.fallback])) if is_mass else names,
        affected=names if is_mass else (),
        first_red=problems[0].sightings[-1].commit,
    )


def present_results(
    issue: IncidentIssue, history: History, due: dict[ProblemKey, StandingProblem]
) -> list[JobResult]:
    """The newest sighting of each of the issue's problems that has not gone, as a job's result.

    A flaky test has gone when the history no longer holds it, and any other once its job passes.
    """
    if issue.incident.kind is IssueKind.ELSEWHERE and any(
        key in due and due[key].kind is IssueKind.FLAKY and not due[key].is_doubtful
        for key in issue.keys
    ):
        issue.renew(replace(issue.incident, kind=IssueKind.FLAKY), ping=False)
    is_flaky = issue.incident.kind is IssueKind.FLAKY
    newest = (
        sightings[0]
        for key, sightings in by_problem(history.sightings).items()
        if key in issue.keys and (is_flaky or not all(sighting.gone for sighting in sightings))
    )
    verdict = Verdict.FLAKY if is_flaky else Verdict.ELSEWHERE
    return [
        JobResult(
            name=sighting.job,
            commit=sighting.commit,
            state=JobState.FAILED,
            url=sighting.step_url or sighting.url,
            step=JobStep(name=sighting.step),
            failures=(replace(sighting.failure, verdict=verdict, evidence=None),),
        )
        for sighting in newest
    ]


def told_of_fixes(history: History) -> set[tuple[int, ProblemKey, str]]:
    """Each pull request that has met a break which trunk has since fixed, with the fix."""
    found = set()
    for key, sightings in by_problem(history.sightings).items():
        theirs = [s.pull for s in sightings if s.failure.verdict is Verdict.ELSEWHERE]
        for sighting in sightings:
            if sighting.fix:
                found |= {(pull, key, sighting.fix.commit) for pull in (*sighting.met_by, *theirs)}
    return found
