"""Weighs the evidence for each failure of a job."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from router.model.failure import Evidence, Failure, Kind, Verdict
from router.model.github import Issue
from router.model.ledger import Ledger
from router.rules import Rules
from router.rules.words import matches_words
from router.triage.baseline import Judgement, Sample, compare
from router.triage.jobs import JobResult, is_specific, job_key
from router.triage.known import Known


class TrunkEvidence(Struct, frozen=True, kw_only=True):
    # By job key: the job on the merge base, or on the nearest earlier commit where it ran.
    base: Mapping[str, Sample] = field(default_factory=dict)
    # By job key: its other failed runs that count, such as on newer trunk.
    others: Mapping[str, Sequence[Sample]] = field(default_factory=dict)
    incidents: Sequence[tuple[Issue, Ledger]] = ()
    # A log is missing through an outage, not for good.
    interrupted: bool = False


def triage(result: JobResult, rules: Rules, known: Known, trunk: TrunkEvidence) -> JobResult:
    key = job_key(result.name)
    unstable = known.unstable(result.name)
    deterministic = matches_words(rules.deterministic_jobs, result.name)
    incidents = _Incidents(trunk.incidents)

    def judge(failure: Failure) -> Judgement:
        if failure.verdict == Verdict.FLAKY:
            return Verdict.FLAKY, failure.evidence or Evidence("it passed on a retry", result.url)
        if failure.kind == Kind.INFRA:
            return Verdict.INFRA, failure.evidence or Evidence(
                "not a fault of the code", result.url
            )
        if unstable:
            return Verdict.UNSTABLE, unstable
        compared = compare(failure, trunk.base.get(key), trunk.others.get(key, ()))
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
    samples = filter(None, (trunk.base.get(key), *trunk.others.get(key, ())))
    unread = not all(shard.complete for sample in samples for shard in sample.shards)
    return replace(result, failures=failures, awaits_evidence=trunk.interrupted and unread)


class _Incidents:
    def __init__(self, incidents: Sequence[tuple[Issue, Ledger]]) -> None:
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
