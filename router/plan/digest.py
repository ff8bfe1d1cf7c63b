"""Counts, per team, what never earned a ping."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from router.model.causes import error_text
from router.model.failure import Failure, Kind, Verdict
from router.model.github import Issue
from router.model.incident import IssueKind
from router.model.inert import plain, shorten
from router.model.ledger import Ledger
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


class Digest(Struct, frozen=True):
    owner: str
    # By the keys of TOPICS, most frequent first.
    topics: dict[str, list[Item]]


def digests(
    results: Sequence[JobResult],
    incidents: Iterable[tuple[Issue, Ledger]],
    health: Iterable[StandingProblem],
    rules: Rules,
) -> list[Digest]:
    """`health` is what the CI health issue lists. `results` add the flakes that it never saw."""
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    urls: dict[tuple[str, str], str | None] = {}
    errors: dict[tuple[str, str], str] = {}
    for result in results:
        entries = (
            ((owner, *entry), failure)
            for failure in result.failures
            if (entry := _entry(failure, result))
            for owner in owners(failure, rules) or [UNOWNED]
        )
        for (owner, topic, name, url), failure in dict(entries).items():
            counts[owner][topic][name] += 1
            urls.setdefault((topic, name), url)
            errors.setdefault((topic, name), _error(failure))
    for item in (item for item in health if item.kind is IssueKind.FLAKY):
        name = label(item.failure)
        urls.setdefault(("flaky", name), item.newest.step_url or item.newest.url)
        errors.setdefault(("flaky", name), _error(item.failure))
        for owner in owners(item.failure, rules) or [UNOWNED]:
            # Both may have seen the same job, so their counts cannot be added.
            counts[owner]["flaky"][name] = max(counts[owner]["flaky"][name], item.times)
    for issue, ledger in incidents:
        name = f"#{issue.number} {issue.title}"
        topic = (
            "incidents"
            if ledger.incident and ledger.incident.kind is IssueKind.TRUNK
            else "standing"
        )
        urls[topic, name] = issue.html_url
        for owner in (ledger.incident and ledger.incident.owners) or [UNOWNED]:
            counts[owner][topic][name] += 1
    return [
        Digest(
            owner,
            {
                topic: [
                    Item(name, n, urls[topic, name], errors.get((topic, name), ""))
                    for name, n in found[topic].most_common()
                ]
                for topic in TOPICS
                if topic in found
            },
        )
        for owner, found in sorted(counts.items())
    ]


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
