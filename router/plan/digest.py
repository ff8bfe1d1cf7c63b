"""Counts, per team, what never earned a ping."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from router.model.causes import error_text
from router.model.failure import Failure, Kind, Verdict
from router.model.github import Issue
from router.model.incident import IssueKind
from router.model.inert import plain, shorten
from router.model.ledger import Ledger
from router.model.targets import DEFAULT_BRANCH
from router.plan.assignments import owners
from router.plan.progress import label
from router.rules import Rules
from router.triage.jobs import JobResult, JobState
from router.triage.standing import StandingProblem

UNOWNED = "(unowned)"
TOPICS = {
    "flaky": "Flaky tests",
    "unstable": "Unstable jobs",
    "incidents": "Open incidents",
    "red": "Red now",
    "standing": "Open issues for flaky tests, and for failures on unrelated pull requests",
    "green_jobs": "Failing tests in jobs that stay green",
}


class Item(Struct, frozen=True):
    name: str
    # In how many job runs.
    count: int
    url: str | None
    # The error that `url` shows. Empty for an issue.
    error: str = ""
    # The watched branch or pattern of tags that it is about, if it is about one.
    branch: str | None = None


class Digest(Struct, frozen=True):
    owner: str
    # By the keys of TOPICS, each branch's most frequent first.
    topics: dict[str, list[Item]]


def digests(
    results: Sequence[JobResult],
    incidents: Iterable[tuple[Issue, Ledger]],
    health: Iterable[StandingProblem],
    rules: Rules,
    default_branch: str,
) -> list[Digest]:
    """Each team's digest.

    `health` is what the CI health issue lists, and `results` add the flakes that it never saw.
    """
    found: dict[str, dict[str, dict[tuple[str | None, str], Item]]]
    found = defaultdict(lambda: defaultdict(dict))

    def add(names: Sequence[str], topic: str, item: Item, total: Callable[[int, int], int]) -> None:
        if item.branch == DEFAULT_BRANCH:
            item = replace(item, branch=default_branch)
        for items in (found[owner][topic] for owner in names or [UNOWNED]):
            first = items.get(key := (item.branch, item.name), replace(item, count=0))
            items[key] = replace(first, count=total(first.count, item.count))

    for result in results:
        entries = (
            ((owner, *entry), failure)
            for failure in result.failures
            if (entry := _entry(failure, result))
            for owner in owners(failure, rules) or [UNOWNED]
        )
        for (owner, topic, name, url), failure in dict(entries).items():
            add([owner], topic, Item(name, 1, url, _error(failure)), operator.add)
    for problem in (each for each in health if each.kind is not IssueKind.ELSEWHERE):
        failure, url = problem.failure, problem.newest.step_url or problem.newest.url
        is_break = problem.kind is IssueKind.TRUNK
        name = failure.job if is_break and not failure.test else label(failure)
        item = Item(name, problem.times, url, _error(failure), problem.branch if is_break else None)
        # The history and `results` may have seen the same job, so their counts cannot be added.
        add(owners(failure, rules), "red" if is_break else "flaky", item, max)
    for issue, ledger in incidents:
        if incident := ledger.incident:
            branch = None if incident.kind is IssueKind.FLAKY else incident.branch
            item = Item(f"#{issue.number} {issue.title}", 1, issue.html_url, branch=branch)
            topic = "incidents" if incident.kind is IssueKind.TRUNK else "standing"
            add(incident.owners, topic, item, max)
    return [
        Digest(owner, {topic: _in_order(its[topic].values()) for topic in TOPICS if topic in its})
        for owner, its in sorted(found.items())
    ]


def _in_order(items: Iterable[Item]) -> list[Item]:
    """Sorts by count, with the branches in turns, so that the first few items name each branch."""
    turns: dict[str | None, Iterator[int]] = defaultdict(count)
    by_count = sorted(items, key=lambda item: -item.count)
    return sorted(by_count, key=lambda item: next(turns[item.branch]))


def _error(failure: Failure) -> str:
    return shorten(plain(error_text(failure)), 300)


def _entry(failure: Failure, result: JobResult) -> tuple[str, str, str | None] | None:
    if failure.verdict == Verdict.FLAKY:
        return None if failure.kind == Kind.INFRA else ("flaky", label(failure), result.step_url)
    if result.state == JobState.PASSED:
        return "green_jobs", label(failure), result.step_url
    if failure.verdict == Verdict.UNSTABLE:
        return "unstable", result.name, (failure.evidence and failure.evidence.url) or result.url
    return None
