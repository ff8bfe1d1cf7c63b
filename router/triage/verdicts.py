"""Weighs the evidence for each failure of a job."""

from collections.abc import Iterable

from msgspec.structs import replace

from router.model.failure import Evidence, Failure, Kind, Verdict
from router.model.github import Issue
from router.model.ledger import Ledger
from router.rules import Rules
from router.rules.words import matches_words
from router.triage.baseline import Baseline, CommitResults, Judgement
from router.triage.jobs import JobResult, is_specific, job_key
from router.triage.known import KnownIssues


def triage(
    found: CommitResults,
    rules: Rules,
    known: KnownIssues,
    incidents: Iterable[tuple[Issue, Ledger]] = (),
) -> list[JobResult]:
    # An incident that the pull request's own merge began is no excuse for it.
    innocent = _Incidents(
        (issue, ledger)
        for issue, ledger in incidents
        if found.targets_trunk
        if ledger.incident and ledger.incident.first_red not in found.own_commits
    )
    return [_judged(r, found, rules, known, innocent) if r.failures else r for r in found.jobs]


def triage_trunk(result: JobResult, rules: Rules, known: KnownIssues) -> JobResult:
    """On trunk, what nothing excuses is broken."""
    (judged,) = triage(CommitResults([result]), rules, known)
    red = Evidence(f"it fails on trunk at {result.commit[:7]}", result.url)
    failures = (
        replace(f, verdict=Verdict.BROKEN_TRUNK, evidence=red)
        if f.verdict == Verdict.UNKNOWN
        else f
        for f in judged.failures
    )
    return replace(judged, failures=tuple(failures))


def _judged(
    result: JobResult,
    found: CommitResults,
    rules: Rules,
    known: KnownIssues,
    incidents: "_Incidents",
) -> JobResult:
    key = job_key(result.name)
    baseline = found.baselines.get(key, Baseline())
    unstable = known.unstable(result.name)
    deterministic = matches_words(rules.deterministic_jobs, result.name)

    def judge(failure: Failure) -> Judgement:
        if failure.verdict == Verdict.FLAKY:
            return Verdict.FLAKY, failure.evidence or Evidence("it passed on a retry", result.url)
        if failure.kind == Kind.INFRA:
            return Verdict.INFRA, failure.evidence or Evidence(
                "not a fault of the code", result.url
            )
        if unstable:
            return Verdict.UNSTABLE, unstable
        compared = baseline.compare(failure)
        if failure.evidence:
            # Local files come with their own baseline.
            compared = failure.verdict, failure.evidence
        if incident := incidents.about(failure, key, compared[0]):
            text = f"trunk is broken the same way: issue {incident.number}"
            return Verdict.BROKEN_TRUNK, Evidence(text, incident.html_url)
        excusable = compared[0] != Verdict.BROKEN_TRUNK and failure.kind != Kind.LINT
        if excusable and not deterministic and (flaky := known.flaky(failure, result.name)):
            return Verdict.FLAKY, flaky
        return compared

    judged = ((failure, *judge(failure)) for failure in result.failures)
    failures = tuple(replace(f, verdict=verdict, evidence=why) for f, verdict, why in judged)
    unread = not all(shard.complete for trunk in baseline.results for shard in trunk.shards)
    return replace(result, failures=failures, awaits_evidence=found.interrupted and unread)


class _Incidents:
    def __init__(self, incidents: Iterable[tuple[Issue, Ledger]]) -> None:
        self._by_cause: dict[str, Issue] = {}
        self._by_test: dict[tuple[str | None, str], Issue] = {}
        self._by_job: dict[tuple[str, str | None, str], Issue] = {}
        for issue, ledger in incidents:
            self._by_cause.update(
                dict.fromkeys(ledger.incident.causes if ledger.incident else (), issue)
            )
            for seen in ledger.seen:
                if seen.state == "failing":
                    self._by_test[seen.test, seen.cause] = issue
                    self._by_job[job_key(seen.job), seen.test, seen.cause] = issue

    def about(self, failure: Failure, job: str, verdict: Verdict) -> Issue | None:
        """The less that trunk's own logs show, the more closely the issue has to match."""
        if not is_specific(failure):
            return None
        if verdict == Verdict.NEW:
            return self._by_job.get((job, failure.test, failure.cause))
        same_test = self._by_test.get((failure.test, failure.cause))
        return same_test or (
            self._by_cause.get(failure.cause) if verdict == Verdict.BROKEN_TRUNK else None
        )
