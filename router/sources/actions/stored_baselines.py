"""Baselines in a form that a cache or a marker can hold."""

from msgspec import Struct

from router.triage.baseline import Baseline, Baselines, TrunkResult
from router.triage.jobs import JobResult

# The fields of a TrunkResult.
_Result = tuple[str, tuple[JobResult, ...], bool]


class StoredBaselines(Struct, frozen=True):
    # By job key: the base, and the others.
    jobs: dict[str, tuple[_Result | None, tuple[_Result, ...]]]
    own_commits: tuple[str, ...]
    interrupted: bool

    @classmethod
    def of(cls, baselines: Baselines) -> "StoredBaselines":
        def stored(result: TrunkResult) -> _Result:
            return result.where, tuple(result.shards), result.is_merge_base

        jobs = {
            key: (stored(job.base) if job.base else None, tuple(map(stored, job.others)))
            for key, job in baselines.jobs.items()
        }
        return cls(jobs, tuple(sorted(baselines.own_commits)), baselines.interrupted)

    def restored(self) -> Baselines:
        jobs = {
            key: Baseline(base and TrunkResult(*base), [TrunkResult(*other) for other in others])
            for key, (base, others) in self.jobs.items()
        }
        return Baselines(jobs, frozenset(self.own_commits), self.interrupted)

    def is_whole(self) -> bool:
        """Whether no log may yet turn up, and no job has too many failures to keep."""
        results = (r for base, others in self.jobs.values() for r in (base, *others) if r)
        shards = (shard for _, shards, _ in results for shard in shards)
        return not self.interrupted and all(
            shard.complete and not (shard.no_log or shard.omitted) for shard in shards
        )
