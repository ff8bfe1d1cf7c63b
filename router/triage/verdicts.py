"""Weighs the evidence for each failure of a job."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from router.model.failure import Evidence, Failure, Kind, Verdict
from router.model.history import DAY, HOUR, Fix, Sighting
from router.model.identity import ProblemKey, key_of
from router.model.job_names import job_key
from router.rules import Rules
from router.rules.patterns import matches_path
from router.rules.words import matches_words
from router.triage.baseline import Baseline, Baselines
from router.triage.flakes import can_be_flaky
from router.triage.incidents import OpenIssues
from router.triage.jobs import JobResult
from router.triage.known import KnownIssues
from router.triage.sightings import brief, by_problem, peer_group, samples, sighting_of
from router.triage.standing import Pattern
from router.triage.timelines import REPEAT_SECONDS
from router.triage.witnesses import Witnesses, came_and_went, fix_of, still_failing

UNEXCUSED = (Verdict.NEW, Verdict.UNKNOWN)
# A failure that shows twice running keeps its excuse if this many other authors have met it.
WITNESSES_FOR_A_REPEAT = 2


class Ruling(NamedTuple):
    """A verdict with its evidence, and what the history should make of it."""

    verdict: Verdict
    evidence: Evidence
    # False for what the maintainers know already, and for what is never the code's fault.
    is_sighting: bool = True
    # It passed on a retry.
    recovered: bool = False
    # It rests on sightings that stand for this many more tests with the same cause and owners.
    stands_for: int = 0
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
    # The rest is for a pull request. Without it, the results are a branch's.
    pull: int | None = None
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
        """The result with a verdict on each failure, and with its sightings for the history."""
        if not result.failures:
            return result
        baseline = self.baselines.jobs.get(job_key(result.name), Baseline()).of(result)
        unstable = self.known.unstable(result.name)
        rulings = {f: self._rule(f, result, baseline, unstable) for f in result.failures}
        sampled = samples(failure for failure, ruling in rulings.items() if ruling.is_sighting)
        groups: dict[Hashable, list[Ruling]] = defaultdict(list)
        for failure in sampled:
            groups[peer_group(failure)].append(rulings[failure])
        left_out = Counter(map(peer_group, rulings)) - Counter(map(peer_group, sampled))
        # The history holds only a cause's first tests, and about how many more there were.
        for failure, ruling in rulings.items():
            peers = groups.get(peer_group(failure), [ruling])
            is_covered = 0 < left_out[peer_group(failure)] <= 2 * min(p.stands_for for p in peers)
            if ruling.verdict in UNEXCUSED and is_covered:
                rulings[failure] = peers[0]

        def ruled(failure: Failure) -> Failure:
            return replace(
                failure, verdict=rulings[failure].verdict, evidence=rulings[failure].evidence
            )

        sightings = (
            replace(
                brief(sighting_of(ruled(failure), result, self.now)),
                pull=self.pull,
                branch=self.witnesses.facts.branch,
                recovered=rulings[failure].recovered,
                gone=rulings[failure].recovered,
                repeated=self._has_rerun(failure, result),
                stands_for=left_out[peer_group(failure)],
                on_forks_word=rulings[failure].on_forks_word,
            )
            for failure in sampled
        )
        unread = not all(shard.complete for trunk in baseline.results for shard in trunk.shards)
        is_recent = self.now < result.ended_at + HOUR
        return replace(
            result,
            failures=tuple(map(ruled, rulings)),
            sightings=tuple(sightings),
            fixes=tuple(dict.fromkeys(r.evidence for r in rulings.values() if r.is_fixed)),
            repeated=frozenset(key_of(f) for f in rulings if self._has_repeated(f, result)),
            awaits_evidence=self.baselines.interrupted and unread and is_recent,
        )

    def times_running(self, failure: Failure, result: JobResult) -> int:
        """How often in a row the failure has shown on any change, this time included."""
        others = [s for s in self.witnesses.on_any_change(failure) if s.pull != self.pull]
        own = [s for s in self._earlier.get(key_of(failure), ()) if s.commit != result.commit]
        # Only the history knows of the passes on other changes since this one's earlier pushes.
        passed = max((s.run for s in self.witnesses.on_any_change(failure) if s.gone), default=-1)
        since = (s for s in (*others, *own) if not s.gone and s.run > passed)
        return sum(s.runs + s.repeated for s in since) + 1 + (key_of(failure) in result.repeated)

    def doubts(self, results: Sequence[JobResult]) -> tuple[list[Sighting], dict[str, Sighting]]:
        """The evidence that is worth a request to check, as that could change a verdict.

        Returns the sightings that a pass may have followed, and the branch's single red runs that
        this very change may have caused, by their commit.
        """
        doubtful, rows = [], {}
        for result in results:
            for failure in self.judged(result).failures:
                lone = [s for s in self.witnesses.of(failure, result) if not s.pull and s.runs == 1]
                if failure.verdict is not Verdict.BROKEN_TRUNK:
                    rows.update({s.first_red: s for s in lone if s.gone})
                elif self._has_repeated(failure, result) and self._touches_team(failure):
                    # Trunk's one red run may have been a flake that this change has made constant.
                    doubtful += [s for s in lone if not s.gone]
                is_constant = self.times_running(failure, result) >= Pattern.CONSTANT_FLAKE.times
                if failure.verdict is Verdict.ELSEWHERE or is_constant:
                    others = self.witnesses.on_any_change(failure)
                    doubtful += [s for s in others if s.pull and not s.gone]
        return doubtful, rows

    def is_first_excuse(self, judged: JobResult) -> bool:
        """Whether the history excuses a failure of this job that is new to the pull request."""
        return bool(judged.run and judged.failed) and any(
            sighting.failure.verdict in (Verdict.FLAKY, Verdict.ELSEWHERE)
            for sighting in judged.sightings
            if not (sighting.recovered or sighting.repeated or sighting.key in self._earlier)
        )

    def _has_repeated(self, failure: Failure, result: JobResult) -> bool:
        """Whether the job's attempt or push before this one showed the failure too."""
        earlier = self._earlier_in(result, failure)
        return self._has_rerun(failure, result) or any(s.commit != result.commit for s in earlier)

    def _has_rerun(self, failure: Failure, result: JobResult) -> bool:
        """Whether the job's attempt before this one showed the failure too."""
        same = [s for s in self._earlier_in(result, failure) if s.commit == result.commit]
        if key_of(failure) in result.repeated or any(sighting.repeated for sighting in same):
            return True
        # Files have no attempts, so much later ones for the same commit count as a re-run.
        is_files = result.complete and not result.job_id
        return is_files and any(self.now >= sighting.at + REPEAT_SECONDS for sighting in same)

    def _earlier_in(self, result: JobResult, failure: Failure) -> list[Sighting]:
        """This pull request's sightings of the failure in this job, with no pass since."""
        earlier, job = self._earlier.get(key_of(failure), ()), job_key(result.name)
        return [s for s in earlier if not s.gone and job_key(s.job) == job]

    @cached_property
    def _earlier(self) -> dict[ProblemKey, list[Sighting]]:
        found = by_problem(sighting for sighting in self.earlier if not sighting.merged)
        return {key: sightings for (_, key), sightings in found.items()}

    def _rule(
        self, failure: Failure, result: JobResult, baseline: Baseline, unstable: Evidence | None
    ) -> Ruling:
        is_fault = failure.kind is Kind.INFRA
        # A runner fault that no chat hears of is counted, so that a lasting one gets an issue.
        is_counted = not is_fault or bool(self.pull and not self.rules.has_infra_chat)
        is_counted = is_counted and not unstable
        if failure.verdict is Verdict.FLAKY:
            evidence = failure.evidence or Evidence("it passed on a retry", result.url)
            # What is kept of local files is incomplete, and may be flaky without having passed.
            is_sighting = is_counted and result.complete and failure.kind is not Kind.LINT
            return Ruling(Verdict.FLAKY, evidence, is_sighting, recovered=True)
        if is_fault and (self.pull or not unstable):
            evidence = failure.evidence or Evidence("not a fault of the code", result.url)
            return Ruling(Verdict.INFRA, evidence, is_counted)
        if unstable:
            return Ruling(Verdict.UNSTABLE, unstable, is_sighting=False)
        # Local files come with their own baseline.
        own = Ruling(failure.verdict, failure.evidence) if failure.evidence else None
        compared = own or Ruling(*baseline.compare(failure))
        if issue := self.issues.break_of(failure, result, compared.verdict):
            text = f"trunk is broken the same way: issue {issue.number}"
            return Ruling(Verdict.BROKEN_TRUNK, Evidence(text, issue.html_url))
        if not self.pull:
            text = f"it fails on trunk at {result.commit[:7]}"
            compared = Ruling(Verdict.BROKEN_TRUNK, Evidence(text, result.url))
        if failure.kind is Kind.LINT:
            return compared._replace(is_sighting=False)
        deterministic = matches_words(self.rules.deterministic_jobs, result.name)
        excusable = (compared.verdict in UNEXCUSED or not self.pull) and not deterministic
        if excusable and (flaky := self.known.flaky(failure, result.name)):
            return Ruling(Verdict.FLAKY, flaky, is_sighting=False)
        if not self.pull:
            return compared
        ruling = self._recall(failure, result, compared, baseline)
        fix = fix_of(self.witnesses.of(failure, result), baseline.base.run if baseline.base else 0)
        is_trunks = ruling.verdict in (Verdict.BROKEN_TRUNK, Verdict.ELSEWHERE)
        return self._with_fix(ruling, fix) if fix and is_trunks else ruling

    def _recall(
        self, failure: Failure, result: JobResult, compared: Ruling, baseline: Baseline
    ) -> Ruling:
        """Revises the baseline's ruling, `compared`, by what the history shows."""
        sightings = self.witnesses.of(failure, result)
        if not (self.can_file or self.issues.listing(failure)):
            # No issue will tell the owners, so an excuse could keep the failure from them for good.
            sightings = [s for s in sightings if not (s.unheard or self.witnesses.is_fork(s))]
        settled = self._settled(failure, result)
        excuse = self._excuse(failure, result, compared, baseline, sightings, settled)
        if excuse is None:
            return compared if compared.verdict is Verdict.BROKEN_TRUNK else settled or compared
        if settled or not self._has_repeated(failure, result):
            return excuse
        if excuse.verdict is Verdict.FLAKY and self._touches_team(failure):
            text = (
                "it is flaky, but has failed here twice running, beside a change to its team's code"
            )
            return Ruling(Verdict.NEW, Evidence(text, result.url))
        if len(self.witnesses.authors(sightings)) >= WITNESSES_FOR_A_REPEAT:
            return excuse
        if compared.verdict is Verdict.BROKEN_TRUNK:
            return compared
        text = "it has failed elsewhere too, but here twice running"
        return Ruling(compared.verdict, Evidence(text, result.url))

    def _excuse(
        self,
        failure: Failure,
        result: JobResult,
        compared: Ruling,
        baseline: Baseline,
        sightings: Sequence[Sighting],
        settled: Ruling | None,
    ) -> Ruling | None:
        """A ruling of `flaky` or `elsewhere`, if the history supports either."""
        is_broken = compared.verdict is Verdict.BROKEN_TRUNK
        # Where it was excused as everyone's, the passes since then are the end of that problem.
        may_flake = settled is None or settled.verdict is Verdict.FLAKY
        may_flake &= self.times_running(failure, result) < Pattern.CONSTANT_FLAKE.times
        if may_flake and can_be_flaky(failure, self.rules):
            flakes = came_and_went(failure, sightings)
            if flakes := _outweighing_trunk(flakes, sightings, baseline) if is_broken else flakes:
                return self._excused(Verdict.FLAKY, "it comes and goes", failure, flakes)
            known = None if is_broken else self.witnesses.remembered(failure)
            if known and (known.origin >= 0 or self.can_file):
                day = datetime.fromtimestamp(known.day * DAY, UTC)
                issue = self.issues.listing(failure)
                evidence = Evidence(
                    f"it is known to be flaky, last on {day:%Y-%m-%d}",
                    issue.html_url if issue else None,
                )
                return Ruling(Verdict.FLAKY, evidence, on_forks_word=known.origin < 0)
        if not is_broken and (failing := still_failing(failure, sightings, compared.verdict)):
            return self._excused(
                Verdict.ELSEWHERE, "it fails without this change", failure, failing
            )
        return None

    def _settled(self, failure: Failure, result: JobResult) -> Ruling | None:
        """The excuse that this very attempt had before, which outlasts its evidence."""
        for sighting in self._earlier.get(key_of(failure), ()):
            was = sighting.failure
            is_this = (sighting.commit, sighting.job_id) == (result.commit, result.job_id)
            is_excused = was.verdict not in UNEXCUSED and not sighting.on_forks_word
            if is_this and result.job_id and is_excused and was.evidence:
                return Ruling(was.verdict, was.evidence, stands_for=sighting.stands_for)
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
        stands_for = max(sighting.stands_for for sighting in sightings)
        return Ruling(verdict, evidence, stands_for=stands_for, on_forks_word=on_forks_word)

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
