"""Weighs the evidence for each failure of a job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from router.model.failure import Evidence, Failure, Kind, Verdict
from router.model.history import Fix, Sighting
from router.model.identity import ProblemKey, key_of
from router.model.job_names import job_key
from router.rules import Rules
from router.rules.patterns import matches_path
from router.rules.words import matches_words
from router.triage.baseline import Baseline, Baselines
from router.triage.history import Witnesses, came_and_went, can_be_flaky, fix_of, still_failing
from router.triage.incidents import OpenIssues
from router.triage.jobs import JobResult
from router.triage.known import KnownIssues
from router.triage.sightings import MAX_PER_JOB, by_problem, samples, sighting_of

UNEXCUSED = (Verdict.NEW, Verdict.UNKNOWN)


class Ruling(NamedTuple):
    """A verdict with its evidence, and what the history should make of it."""

    verdict: Verdict
    evidence: Evidence
    # False for what the maintainers know already, and for what is never the code's fault.
    is_sighting: bool = True
    # It passed on a retry.
    recovered: bool = False
    # It rests on sightings, which stand for the other tests with the same cause too.
    is_recalled: bool = False
    # Those sightings are all from forks, which can print any log.
    on_forks_word: bool = False
    # Trunk had the failure, and no longer has.
    is_fixed: bool = False


@dataclass(kw_only=True)
class Triage:
    """All the evidence for the results of one commit."""

    rules: Rules
    known: KnownIssues
    now: int
    # The rest is for a pull request. Without it, the results are trunk's.
    pull: int = 0
    changed: Sequence[str] = ()
    baselines: Baselines = field(default_factory=Baselines)
    issues: OpenIssues = field(default_factory=OpenIssues)
    witnesses: Witnesses = field(default_factory=Witnesses)
    # Its own sightings so far.
    earlier: Sequence[Sighting] = ()
    # Whether a standing problem that is found now gets its issue.
    can_file: bool = False
    repository_url: str = ""

    def judged(self, result: JobResult) -> JobResult:
        if not result.failures:
            return result
        baseline = self.baselines.jobs.get(job_key(result.name), Baseline()).of(result.name)
        unstable = self.known.unstable(result.name)
        rulings = {f: self._rule(f, result, baseline, unstable) for f in result.failures}
        sampled = samples(failure for failure, ruling in rulings.items() if ruling.is_sighting)
        # The history holds only a cause's first tests. If it excuses those, it excuses the rest.
        for failure, ruling in rulings.items():
            peers = sampled.get(failure.cause, [failure])
            is_left_out = ruling.verdict in UNEXCUSED and failure not in peers
            if is_left_out and all(rulings[peer].is_recalled for peer in peers):
                rulings[failure] = rulings[peers[0]]

        def ruled(failure: Failure) -> Failure:
            return replace(
                failure, verdict=rulings[failure].verdict, evidence=rulings[failure].evidence
            )

        sightings = (
            replace(
                sighting_of(ruled(failure), result, self.pull, self.now),
                recovered=rulings[failure].recovered,
                gone=rulings[failure].recovered,
                on_forks_word=rulings[failure].on_forks_word,
            )
            for group in sampled.values()
            for failure in group
        )
        unread = not all(shard.complete for trunk in baseline.results for shard in trunk.shards)
        return replace(
            result,
            failures=tuple(map(ruled, rulings)),
            sightings=tuple(sightings)[:MAX_PER_JOB],
            fixes=tuple(dict.fromkeys(r.evidence for r in rulings.values() if r.is_fixed)),
            repeated=frozenset(key_of(f) for f in rulings if self._has_repeated(f, result)),
            awaits_evidence=self.baselines.interrupted and unread,
        )

    def is_insistent(self, failure: Failure, result: JobResult) -> bool:
        """It has failed here twice running, and the change touches its team's paths."""
        return self._has_repeated(failure, result) and self._touches_team(failure)

    def _has_repeated(self, failure: Failure, result: JobResult) -> bool:
        """Whether the job's attempt or push before this one showed it too."""
        if key_of(failure) in result.repeated:
            return True
        job = job_key(result.name)
        return any(
            sighting.commit != result.commit and not sighting.gone and job_key(sighting.job) == job
            for sighting in self._earlier.get(key_of(failure), ())
        )

    @cached_property
    def _earlier(self) -> dict[ProblemKey, list[Sighting]]:
        return by_problem(self.earlier)

    def _rule(
        self, failure: Failure, result: JobResult, baseline: Baseline, unstable: Evidence | None
    ) -> Ruling:
        if failure.verdict is Verdict.FLAKY:
            evidence = failure.evidence or Evidence("it passed on a retry", result.url)
            # What is kept of local files is incomplete, and may be flaky without having passed.
            is_sighting = result.complete and failure.kind not in (Kind.INFRA, Kind.LINT)
            return Ruling(Verdict.FLAKY, evidence, is_sighting and not unstable, recovered=True)
        if failure.kind is Kind.INFRA:
            evidence = failure.evidence or Evidence("not a fault of the code", result.url)
            return Ruling(Verdict.INFRA, evidence, is_sighting=False)
        if unstable:
            return Ruling(Verdict.UNSTABLE, unstable, is_sighting=False)
        # Local files come with their own baseline.
        own = Ruling(failure.verdict, failure.evidence) if failure.evidence else None
        compared = own or Ruling(*baseline.compare(failure, result))
        if issue := self.issues.break_of(failure, result, compared.verdict):
            text = f"trunk is broken the same way: issue {issue.number}"
            return Ruling(Verdict.BROKEN_TRUNK, Evidence(text, issue.html_url))
        if failure.kind is Kind.LINT:
            return compared._replace(is_sighting=False)
        deterministic = matches_words(self.rules.deterministic_jobs, result.name)
        excusable = compared.verdict in UNEXCUSED and not deterministic
        if excusable and (flaky := self.known.flaky(failure, result.name)):
            return Ruling(Verdict.FLAKY, flaky, is_sighting=False)
        if not self.pull:
            text = f"it fails on trunk at {result.commit[:7]}"
            return Ruling(Verdict.BROKEN_TRUNK, Evidence(text, result.url))
        ruling = self._recall(failure, result, compared, baseline)
        fix = fix_of(self.witnesses.of(failure, result), baseline.base_run)
        is_trunks = ruling.verdict in (Verdict.BROKEN_TRUNK, Verdict.ELSEWHERE)
        return self._with_fix(ruling, fix) if fix and is_trunks else ruling

    def _recall(
        self, failure: Failure, result: JobResult, compared: Ruling, baseline: Baseline
    ) -> Ruling:
        """The verdict once the history has had its say."""
        sightings = self.witnesses.of(failure, result)
        if not (self.can_file or self.issues.listing(failure)):
            # No issue will tell the owners, so an excuse could keep the failure from them for good.
            sightings = [s for s in sightings if not (s.unheard or self.witnesses.is_fork(s))]
        settled = self._settled(failure, result)
        # Where it was excused as everyone's, the passes since then are the end of that problem.
        may_flake = settled is None or settled.verdict is Verdict.FLAKY
        may_flake &= can_be_flaky(failure, self.rules)
        flakes = came_and_went(failure, sightings) if may_flake else []
        is_broken = compared.verdict is Verdict.BROKEN_TRUNK
        if is_broken:
            flakes = _outweighing_trunk(flakes, sightings, baseline)
        if flakes and not settled and self.is_insistent(failure, result):
            text = (
                "it is flaky, but has failed here twice running, beside a change to its team's code"
            )
            return Ruling(Verdict.NEW, Evidence(text, result.url))
        if flakes:
            return self._excused(Verdict.FLAKY, "it comes and goes", failure, flakes)
        if is_broken:
            return compared
        if failing := still_failing(failure, sightings, compared.verdict):
            return self._excused(
                Verdict.ELSEWHERE, "it fails without this change", failure, failing
            )
        return settled or compared

    def _settled(self, failure: Failure, result: JobResult) -> Ruling | None:
        """An excuse that this very attempt has had. It stands when its evidence has aged."""
        for sighting in self._earlier.get(key_of(failure), ()):
            was = sighting.failure
            is_this = (sighting.commit, sighting.job_id) == (result.commit, result.job_id)
            is_excused = was.verdict not in UNEXCUSED and not sighting.on_forks_word
            if is_this and result.job_id and is_excused and was.evidence:
                return Ruling(was.verdict, was.evidence, is_recalled=True)
        return None

    def _excused(
        self, verdict: Verdict, claim: str, failure: Failure, sightings: Sequence[Sighting]
    ) -> Ruling:
        newest = sightings[0]
        place = (
            f"in pull request {newest.pull}" if newest.pull else f"on trunk at {newest.commit[:7]}"
        )
        evidence = Evidence(f"{claim}, as {place}", newest.url or self._page(newest))
        if issue := self.issues.listing(failure):
            evidence = Evidence(f"{claim}: issue {issue.number}", issue.html_url)
        on_forks_word = not issue and all(map(self.witnesses.is_fork, sightings))
        return Ruling(verdict, evidence, is_recalled=True, on_forks_word=on_forks_word)

    def _with_fix(self, ruling: Ruling, fix: Fix) -> Ruling:
        commit = fix.commit[:7] + (f" (pull request {fix.pull})" if fix.pull else "")
        commit += "" if fix.exact else " or a commit just before it"
        evidence = Evidence(
            f"trunk had it too, and {commit} fixed it",
            f"{self.repository_url}/commit/{fix.commit}",
        )
        return ruling._replace(verdict=Verdict.BROKEN_TRUNK, evidence=evidence, is_fixed=True)

    def _page(self, sighting: Sighting) -> str:
        return f"{self.repository_url}/pull/{sighting.pull}"

    def _touches_team(self, failure: Failure) -> bool:
        patterns = [path for team in failure.teams for path in self.rules.teams[team].paths]
        return any(path == failure.path or matches_path(patterns, path) for path in self.changed)


def _outweighing_trunk(
    flakes: Sequence[Sighting], sightings: Sequence[Sighting], baseline: Baseline
) -> list[Sighting]:
    """The flakes which show that trunk, too, has failed only by chance."""
    if any(sighting.runs > 1 and not sighting.gone for sighting in sightings):
        return []
    compared_with = {shard.commit for trunk in baseline.results for shard in trunk.shards}
    return [
        sighting
        for sighting in flakes
        # A pull request on which it never passed may be the very one that then broke trunk.
        if sighting.recovered or not sighting.pull
        # The red run that this pull request is compared with may have been mended by a commit.
        if not (sighting.fix and sighting.commit in compared_with)
    ]
