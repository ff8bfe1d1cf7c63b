"""Tells new failures from those that trunk has too."""

from collections.abc import Hashable, Iterable, Sequence

from msgspec.structs import replace

from router.attribute import failure_key
from router.model.failure import Evidence, Failure, Kind, Verdict
from router.triage.jobs import JobResult, Reach, State, by_key, is_specific, job_key

Judgement = tuple[Verdict, Evidence]


def provable(failures: Iterable[Failure]) -> set[Hashable]:
    """The identities of those that are specific enough to be recognised elsewhere."""
    return {failure_key(failure) for failure in failures if is_specific(failure)}


class Sample:
    """One job, all its shards, on one commit of trunk."""

    def __init__(self, where: str, shards: Sequence[JobResult]) -> None:
        self.where = where
        self.shards = shards
        self._urls = {key: shard.url for shard in shards for key in provable(shard.lasting)}
        self._reach = Reach(shards)

    @property
    def is_void(self) -> bool:
        """The runner failed, so it says nothing about the code."""
        kinds = {failure.kind for shard in self.shards for failure in shard.failures}
        return kinds == {Kind.INFRA} and all(shard.complete for shard in self.shards)

    def same(self, failure: Failure) -> Judgement | None:
        if (key := failure_key(failure)) not in self._urls:
            return None
        return Verdict.BROKEN_TRUNK, Evidence(
            f"it fails the same way {self.where}", self._urls[key]
        )

    def without(self, failure: Failure) -> Judgement:
        """The verdict on a failure that this sample does not show."""
        red = next((shard for shard in self.shards if shard.state == State.FAILED), None)
        if red is None:
            return Verdict.NEW, Evidence(f"the job passed {self.where}", self.shards[0].url)
        if not is_specific(failure):
            text = f"the job fails {self.where} too, but there is no specific error to compare"
            return Verdict.UNKNOWN, Evidence(text, red.url)
        if self._reach.would_show(failure.kind, failure.test):
            return Verdict.NEW, Evidence(f"the job ran {self.where} without this failure", red.url)
        unread = not all(shard.complete for shard in self.shards)
        what = "left no readable log" if unread else "stopped before it got this far"
        return Verdict.UNKNOWN, Evidence(f"no baseline: the job {what} {self.where}", red.url)


def compare(failure: Failure, base: Sample | None, others: Iterable[Sample] = ()) -> Judgement:
    """`base` can show that a failure is new; `others` only that trunk has it too."""
    for sample in (base, *others):
        if sample and (judgement := sample.same(failure)):
            return judgement
    if base is None:
        return Verdict.UNKNOWN, Evidence("no baseline: the job has not run on the base")
    return base.without(failure)


def judge_against(failures: Iterable[Failure], baseline: Sequence[Failure]) -> list[Failure]:
    """Judge by what logs of the base showed. Where both sides name jobs, like meets like."""

    def sample(found: Sequence[Failure]) -> Sample:
        red = any(failure.verdict != Verdict.FLAKY for failure in found)
        state = State.FAILED if red else State.PASSED
        return Sample(
            "in the baseline", [JobResult(name="", commit="", state=state, failures=tuple(found))]
        )

    whole = sample(baseline)
    named = by_key(
        JobResult(name=job, commit="", state=State.FAILED, failures=(failure,))
        for failure in baseline
        for job in failure.jobs
    )
    jobs = {key: sample([result.failures[0] for result in found]) for key, found in named.items()}
    judged = []
    for failure in failures:
        if failure.verdict == Verdict.UNKNOWN:
            base = jobs.get(job_key(failure.jobs[0]), whole) if failure.jobs else whole
            verdict, evidence = compare(failure, base)
            failure = replace(failure, verdict=verdict, evidence=evidence)
        judged.append(failure)
    return judged
