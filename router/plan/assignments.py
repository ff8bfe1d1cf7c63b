"""Sorts failures by owner, into those that are theirs to fix and those that ping nobody."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from router.model.failure import Failure, Kind, Verdict
from router.model.ledger import Ledger
from router.plan.reasons import UNDECIDED, Reason
from router.plan.situation import Situation
from router.rules import Rules
from router.rules.patterns import matches_path, path_pattern
from router.triage.jobs import JobResult, JobState

# One team, or the handles of one CODEOWNERS rule.
Party = tuple[str, ...]

MAX_SHARED = 200

# A mention of one of these is a command.
_BOTS = (
    "dependabot",
    "renovate",
    "renovate-bot",
    "github-actions",
    "pytorchbot",
    "pytorchmergebot",
)
# Not `.txt`, which is how requirements and CMake's lists end.
_DOCUMENTATION = re.compile(r"(?i)\.(?:mdx?|rst|adoc)$|^docs?/")
_EXCUSES = {
    Verdict.ELSEWHERE: Reason.ELSEWHERE,
    Verdict.BROKEN_TRUNK: Reason.BROKEN_TRUNK,
    Verdict.FLAKY: Reason.FLAKY,
    Verdict.UNSTABLE: Reason.UNSTABLE,
    Verdict.INFRA: Reason.INFRA,
}


class Assignment(Struct, frozen=True):
    """One job's failure, as it concerns one owner."""

    # None for the author's own (lint), and where no rule gives an owner.
    owner: str | None
    failure: Failure
    # Why it pings nobody, and what shows that.
    excuse: Reason | None = None
    url: str | None = None
    # When the excuse ends at the latest, if it ends by the clock.
    ends_at: int | None = None


def parties(failure: Failure, rules: Rules) -> list[Party]:
    """The failure's teams, and one more party for the handles that only CODEOWNERS names."""
    listed = {handle.lower() for team in failure.teams for handle in rules.teams[team].cc}
    handles = tuple(handle for handle in failure.cc if handle.lower() not in listed)
    return [(team,) for team in failure.teams] + ([handles] if handles else [])


def owners(failure: Failure, rules: Rules) -> list[str]:
    return [owner for party in parties(failure, rules) for owner in party]


def shared_causes(failures: Iterable[Failure], rules: Rules) -> set[str]:
    """The causes that hit more than `max_teams` parties."""
    hit: dict[str, set[Party]] = defaultdict(set)
    for failure in failures:
        if not failure.generic:
            hit[failure.cause].update(parties(failure, rules))
    return {cause for cause, found in hit.items() if len(found) > rules.max_teams}


def still_shared(ledger: Ledger, rules: Rules) -> tuple[str, ...]:
    """The ledger's shared causes, less those that are known to hit only a few teams now."""
    hit: dict[str, set[str]] = defaultdict(set)
    for entry in ledger.seen:
        hit[entry.cause].update(entry.owners if entry.is_open else ())
    # An entry without a cause stands for failures that were too many to keep.
    return tuple(c for c in ledger.shared if "" in hit or len(hit[c]) > rules.max_teams)


def with_shared(before: Sequence[str], assignments: Sequence[Assignment]) -> tuple[str, ...]:
    now = (
        assignment.failure.cause
        for assignment in assignments
        if assignment.excuse == Reason.SHARED_FAULT
    )
    return tuple(dict.fromkeys([*before, *now]))[:MAX_SHARED]


def handles_of(owner: str, rules: Rules) -> tuple[str, ...]:
    team = rules.teams.get(owner)
    return team.cc if team else (owner,) if owner.startswith("@") else ()


def answerers_of(owner: str, rules: Rules) -> tuple[str, ...]:
    return rules.teams[owner].answerers if owner in rules.teams else handles_of(owner, rules)


def is_bot(login: str, situation: Situation) -> bool:
    name = login.removeprefix("@").lower()
    is_ours = name in situation.bots or f"{name}[bot]" in situation.bots
    is_typed = situation.subject.author_is_bot and name == situation.subject.author.lower()
    return is_ours or is_typed or name.endswith("[bot]") or name in _BOTS


def assign_failures(results: Sequence[JobResult], situation: Situation) -> list[Assignment]:
    """One assignment for each failure and owner, with its excuse if it is to ping nobody."""
    rules, changed = situation.rules, set(situation.changed)
    excused = [(f, *_excuse(f, result)) for result in results for f in result.failures]
    counting = (failure for failure, excuse, _ in excused if excuse is None or excuse in UNDECIDED)
    shared = {*situation.ledger.shared, *shared_causes(counting, rules)}
    in_reach = _teams_in_reach(situation)
    inside = _teams_around(changed, rules) if excused else set()

    assignments: list[Assignment] = []
    for failure, excuse, url in excused:
        names: list[str | None] = [*owners(failure, rules)] or [None]
        untouched = failure.path not in changed and changed.isdisjoint(failure.traceback_paths)
        withheld: dict[str | None, Reason] = {}
        if excuse or failure.kind is Kind.LINT:
            assignments += [Assignment(name, failure, excuse, url) for name in names]
            continue
        if in_reach is not None and untouched:
            withheld = {name: Reason.OUTSIDE_CHANGE for name in names if name not in in_reach}
        elif failure.cause in shared:
            withheld = {
                name: Reason.SHARED_FAULT for name in names if name and name != rules.fallback
            }
            names = [*withheld, rules.fallback]
        assignments += [
            Assignment(name, failure, withheld[name], situation.rules_url)
            if name in withheld
            else _author_first(name, failure, changed, name in inside, situation)
            for name in names
        ]
    return assignments


def _excuse(failure: Failure, result: JobResult) -> tuple[Reason | None, str | None]:
    if result.unread:
        return Reason.UNREAD, result.url
    if failure.verdict in _EXCUSES:
        return _EXCUSES[failure.verdict], (failure.evidence and failure.evidence.url) or result.url
    if result.state == JobState.PASSED:
        return Reason.GREEN_JOB, result.url
    if result.awaits_evidence:
        return Reason.AWAITS_EVIDENCE, failure.evidence.url if failure.evidence else None
    return None, None


def _teams_in_reach(situation: Situation) -> set[str] | None:
    """The teams that a change inside self-contained paths can break. None for any other change."""
    teams, changed = situation.rules.teams, situation.changed
    inside = {
        name
        for name, team in teams.items()
        if team.self_contained and changed and all(matches_path(team.paths, p) for p in changed)
    }
    dependent = {name for name, team in teams.items() if inside.intersection(team.depends_on)}
    return inside | dependent if inside else None


def _teams_around(changed: Iterable[str], rules: Rules) -> set[str]:
    """The teams whose paths hold the whole change, documentation aside.

    A file belongs to its most specific pattern, so a team that owns `backends` is still pinged
    for a change to another team's `backends/arm`.
    """
    patterns = [(name, path_pattern(p)) for name, team in rules.teams.items() for p in team.paths]
    files = [path.split("/") for path in changed if not _DOCUMENTATION.search(path)]
    teams = set(rules.teams if files else ())
    while teams and files:
        parts = files.pop()
        matches = [(p.specificity, name) for name, p in patterns if p.matches(parts)]
        teams &= {name for specificity, name in matches if specificity == max(matches)[0]}
    return teams


def _author_first(
    owner: str | None,
    failure: Failure,
    changed: Collection[str],
    is_inside: bool,
    situation: Situation,
) -> Assignment:
    """Assigns the failure, with an excuse if it is the author's own. A bot has no such excuse."""
    rules, subject = situation.rules, situation.subject
    team = rules.teams.get(owner or "")
    applies = rules.author_first if team is None or team.author_first is None else team.author_first
    if not (applies and subject.author) or is_bot(subject.author, situation):
        return Assignment(owner, failure)
    if failure.raised_at and failure.raised_at.path in changed:
        return Assignment(owner, failure, Reason.RAISED_IN_CHANGE, f"{subject.url}/files")
    party = next((party for party in parties(failure, rules) if owner in party), ())
    if situation.rights.is_listed(subject.author, team.cc + team.members if team else party):
        return Assignment(owner, failure, Reason.OWN_TEAM, situation.rules_url)
    if is_inside:
        return Assignment(owner, failure, Reason.INSIDE_PATHS, f"{subject.url}/files")
    return Assignment(owner, failure)
