"""Tells new failures from those that trunk has too."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from router.model.failure import Evidence, Failure, Kind, Verdict
from router.model.identity import ProblemKey, key_of
from router.model.job_names import by_key, job_key, shards_of
from router.triage.jobs import JobProgress, JobResult, JobState, is_specific

Comparison = tuple[Verdict, Evidence]


def _provable(failures: Iterable[Failure]) -> set[ProblemKey]:
    """The keys of the failures that are specific enough to be recognised elsewhere."""
    return {key_of(failure).in_any_job for failure in failures if is_specific(failure)}


def _bare_step(result: JobResult) -> str:
    """The step that failed, if the log has nothing more than generic lines."""
    is_bare = result.failed and result.complete and not any(map(is_specific, result.failures))
    # An outside check has no steps, so the whole of it counts as one.
    is_check = result.job_id and result.run is None
    return (result.name if is_check else result.step.name) if is_bare else ""


class TrunkResult:
    """One job, all its shards, on one commit of trunk."""

    def __init__(
        self, where: str, shards: Sequence[JobResult], is_merge_base: bool = False
    ) -> None:
        self.where, self.shards, self.is_merge_base = where, shards, is_merge_base
        self.is_red = any(shard.failed for shard in shards)
        # The id of its run, or 0. A later run has a higher id.
        self.run = shards[0].run.id if shards[0].run else 0
        self._urls = {key: shard.url for shard in shards for key in _provable(shard.lasting)}
        self._bare = {
            (step, failure.kind, failure.test): shard.url
            for shard in shards
            if (step := _bare_step(shard))
            for failure in shard.failures
        }
        self._progress = JobProgress(shards)

    @property
    def is_void(self) -> bool:
        """Whether the runner failed or the log is gone, which says nothing about the code."""
        red = [shard for shard in self.shards if shard.failures]
        return bool(red) and all(
            shard.no_log or (shard.complete and all(f.kind is Kind.INFRA for f in shard.failures))
            for shard in red
        )

    def same(self, failure: Failure, bare_step: str) -> Comparison | None:
        """The verdict `broken_trunk`, if this result shows the failure too.

        `bare_step` is the step at which the failure's job has only generic lines, if it has such a
        step.
        """
        key, text = key_of(failure), f"it fails the same way {self.where}"
        if key.in_any_job in self._urls:
            return Verdict.BROKEN_TRUNK, Evidence(text, self._urls[key.in_any_job])
        for shard in self.shards if is_specific(failure) else ():
            if key.fingerprint in shard.omitted:
                return Verdict.BROKEN_TRUNK, Evidence(text, shard.url)
        if (bare := (bare_step, failure.kind, failure.test)) in self._bare:
            text = f"the job fails at the same step {self.where}, with no specific error"
            return Verdict.BROKEN_TRUNK, Evidence(text, self._bare[bare])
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


class Baseline(Struct, frozen=True):
    """How one job did on trunk."""

    # On the merge base, or on the nearest earlier commit where it ran. Only this result can show
    # that a failure is new.
    base: TrunkResult | None = None
    # Other runs that count: failures on newer trunk, and a pass since.
    others: Sequence[TrunkResult] = ()
    # See `TrunkResult.same`.
    bare_step: str = ""

    @property
    def results(self) -> list[TrunkResult]:
        return [*filter(None, [self.base]), *self.others]

    def of(self, job: JobResult) -> "Baseline":
        """Narrows the baseline to the job's own shards, less red runs mended before it began."""
        began = job.run.id if job.run else 0
        passes = [result for result in self.others if not result.is_red and result.run < began]
        newest = max(passes, key=lambda result: result.run, default=None)

        def narrowed(result: TrunkResult) -> TrunkResult | None:
            if newest and result.is_red and result.run < newest.run and not result.is_merge_base:
                return newest if result is self.base else None
            shards = shards_of(job.name, result.shards)
            if shards is result.shards:
                return result
            return TrunkResult(result.where, shards, result.is_merge_base) if shards else None

        others = list(filter(None, map(narrowed, self.others)))
        return Baseline(self.base and narrowed(self.base), others, _bare_step(job))

    def compare(self, failure: Failure) -> Comparison:
        for result in self.results:
            if judgement := result.same(failure, self.bare_step):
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
        return Baselines(
            {**other.jobs, **self.jobs},
            self.own_commits | other.own_commits,
            self.interrupted or other.interrupted,
        )


def judge_against(failures: Iterable[Failure], baseline: Sequence[Failure]) -> list[Failure]:
    """Gives each failure its verdict against the base's logs, job by job where both name jobs."""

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
