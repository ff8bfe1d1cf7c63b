"""Tells new failures from those that trunk has too."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from router.model.failure import Evidence, Failure, Kind, Verdict
from router.model.identity import key_of
from router.model.job_names import by_key, job_key, shards_of
from router.triage.jobs import JobProgress, JobResult, JobState, is_specific

Comparison = tuple[Verdict, Evidence]


def _provable(failures: Iterable[Failure]) -> set[Hashable]:
    """The identities of those that are specific enough to be recognised elsewhere."""
    return {key_of(failure).in_any_job for failure in failures if is_specific(failure)}


class TrunkResult:
    """One job, all its shards, on one commit of trunk."""

    def __init__(self, where: str, shards: Sequence[JobResult]) -> None:
        self.where = where
        self.shards = shards
        self._urls = {key: shard.url for shard in shards for key in _provable(shard.lasting)}
        self._progress = JobProgress(shards)

    @property
    def is_void(self) -> bool:
        """The runner failed or the log is gone, so it says nothing about the code."""
        red = [shard for shard in self.shards if shard.failures]
        return bool(red) and all(
            shard.no_log or (shard.complete and all(f.kind is Kind.INFRA for f in shard.failures))
            for shard in red
        )

    def same(self, failure: Failure, result: JobResult | None) -> Comparison | None:
        """`result` is the job that shows the failure."""
        key, text = key_of(failure).in_any_job, f"it fails the same way {self.where}"
        if key in self._urls:
            return Verdict.BROKEN_TRUNK, Evidence(text, self._urls[key])
        for shard in self.shards:
            if is_specific(failure) and key_of(failure).fingerprint in shard.omitted:
                return Verdict.BROKEN_TRUNK, Evidence(text, shard.url)
            if result and _fail_alike(failure, result, shard):
                text = f"the job fails at the same step {self.where}, with no specific error"
                return Verdict.BROKEN_TRUNK, Evidence(text, shard.url)
        return None

    def without(self, failure: Failure) -> Comparison:
        """The verdict on a failure that this result does not show."""
        red = next((shard for shard in self.shards if shard.failed), None)
        if red is None:
            return Verdict.NEW, Evidence(f"the job passed {self.where}", self.shards[0].url)
        if not is_specific(failure):
            text = f"the job fails {self.where} too, but there is no specific error to compare"
            return Verdict.UNKNOWN, Evidence(text, red.url)
        if self._progress.would_show(failure.kind, failure.test):
            return Verdict.NEW, Evidence(f"the job ran {self.where} without this failure", red.url)
        unread = not all(shard.complete for shard in self.shards)
        what = "left no readable log" if unread else "stopped before it got this far"
        return Verdict.UNKNOWN, Evidence(f"no baseline: the job {what} {self.where}", red.url)


def _fail_alike(failure: Failure, ours: JobResult, theirs: JobResult) -> bool:
    """Both fail at one step, and neither log has more than a generic line."""
    same_step = bool(ours.step.name) and ours.step.name == theirs.step.name
    is_bare = all(job.complete and not _provable(job.failures) for job in (ours, theirs))
    if not (same_step and is_bare and theirs.failed):
        return False
    return any((f.kind, f.test) == (failure.kind, failure.test) for f in theirs.failures)


class Baseline(Struct, frozen=True):
    """How one job did on trunk."""

    # On the merge base, or on the nearest earlier commit where it ran. Only this result can show
    # that a failure is new.
    base: TrunkResult | None = None
    # Other failed runs that count, such as on newer trunk.
    others: Sequence[TrunkResult] = ()

    @property
    def results(self) -> list[TrunkResult]:
        return [*filter(None, [self.base]), *self.others]

    @property
    def base_run(self) -> int:
        """The id of the base's run, or 0. A later run has a higher id."""
        run = self.base.shards[0].run if self.base else None
        return run.id if run else 0

    def of(self, job: str) -> "Baseline":
        """Less the jobs that share this one's key without being its shards."""

        def narrowed(result: TrunkResult) -> TrunkResult | None:
            shards = shards_of(job, result.shards)
            if shards is result.shards:
                return result
            return TrunkResult(result.where, shards) if shards else None

        others = list(filter(None, map(narrowed, self.others)))
        return Baseline(self.base and narrowed(self.base), others)

    def compare(self, failure: Failure, job: JobResult | None = None) -> Comparison:
        for result in self.results:
            if judgement := result.same(failure, job):
                return judgement
        if self.base is None:
            return Verdict.UNKNOWN, Evidence("no baseline: the job has not run on the base")
        return self.base.without(failure)


class Baselines(Struct, frozen=True):
    """How the failed jobs of a pull request did on trunk."""

    # By job key.
    jobs: Mapping[str, Baseline] = field(default_factory=dict)
    # The commits of trunk that hold the pull request's own change, and so prove nothing about it.
    own_commits: frozenset[str] = frozenset()
    # A log is missing through an outage, not for good.
    interrupted: bool = False

    def __add__(self, other: "Baselines") -> "Baselines":
        own, interrupted = (
            self.own_commits | other.own_commits,
            self.interrupted or other.interrupted,
        )
        return Baselines({**other.jobs, **self.jobs}, own, interrupted)


def judge_against(failures: Iterable[Failure], baseline: Sequence[Failure]) -> list[Failure]:
    """Judge by what logs of the base showed. Where both sides name jobs, like meets like."""

    def sample(found: Sequence[Failure]) -> TrunkResult:
        red = any(failure.verdict != Verdict.FLAKY for failure in found)
        state = JobState.FAILED if red else JobState.PASSED
        return TrunkResult(
            "in the baseline", [JobResult(name="", commit="", state=state, failures=tuple(found))]
        )

    whole = sample(baseline)
    named = by_key(
        JobResult(name=job, commit="", state=JobState.FAILED, failures=(failure,))
        for failure in baseline
        for job in failure.jobs
    )
    jobs = {key: sample([result.failures[0] for result in found]) for key, found in named.items()}
    judged = []
    for failure in failures:
        if failure.verdict == Verdict.UNKNOWN:
            base = jobs.get(job_key(failure.jobs[0]), whole) if failure.jobs else whole
            verdict, evidence = Baseline(base).compare(failure)
            failure = replace(failure, verdict=verdict, evidence=evidence)
        judged.append(failure)
    return judged
