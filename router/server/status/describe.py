"""Puts what the plan has stated into the records that the page stores. It decides nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from router.attribute import entry_key
from router.model.causes import error_text
from router.model.failure import Failure, Kind, Place
from router.model.identity import key_of
from router.model.incident import IssueKind
from router.model.job_names import job_key
from router.model.ledger import TrackedFailure
from router.model.pasting import pasteable
from router.model.targets import DEFAULT_BRANCH, BranchTarget, PullTarget, Target
from router.plan.notices import Subject
from router.plan.status import FailureState, OwnerState, State, problem_keys
from router.reconcile.outcome import Outcome
from router.render.places import source_url
from router.render.wording import position
from router.server.status.owners import Refusals, not_run_again, owner_status
from router.server.status.records import (
    AUTHOR,
    MAX_NAME,
    TRUNK,
    UNOWNED,
    Link,
    OpenFailure,
    OwnerStatus,
    clean,
    clean_link,
    clean_names,
    identity,
    issue_link,
)
from router.triage.standing import StandingProblem

MAX_JOBS = 20
MAX_STANDING = 1000
_STANDING_ORDER = (IssueKind.TRUNK, IssueKind.ELSEWHERE, IssueKind.FLAKY)


def target_key(target: Target) -> str:
    if isinstance(target, PullTarget):
        return f"{target.repo.lower()}#{target.number}"
    kind = "" if target.name == DEFAULT_BRANCH else "branch "
    return f"{target.repo.lower()}#{kind}{branch_name(target)}"


def branch_name(target: BranchTarget) -> str:
    return TRUNK if target.name == DEFAULT_BRANCH else clean(target.name, MAX_NAME)


@dataclass
class Description:
    """One reconcile's outcome, in the page's records."""

    target: Target
    outcome: Outcome
    # What the page has shown for the target until now, by id.
    before: Mapping[str, OpenFailure]

    def open_failures(self) -> dict[str, OpenFailure]:
        """The target's open failures, by an id that stays the same in later reconciles."""
        found = {self._id(each.failure): self._described(each) for each in self.outcome.states}
        # The ledger keeps little of a failure, so the page keeps what it showed of it. An entry
        # without a cause stands for all the failures of its job that did not fit the ledger.
        waiting = {(job_key(clean(e.job)), clean(e.cause)) for e in self.outcome.not_run_again}
        shown = set()
        for id_, failure in self.before.items():
            keys = {(job_key(job.text), c) for job in failure.jobs for c in (failure.cause, "")}
            if keys & waiting:
                found.setdefault(id_, self._not_run_again(failure))
                shown |= keys
        for entry in self.outcome.not_run_again:
            if (job_key(clean(entry.job)), clean(entry.cause)) not in shown:
                state = _remembered(entry)
                record = replace(self._described(state, entry.commit), verdict="")
                found.setdefault(self._id(state.failure), self._not_run_again(record))
        return found

    def standing_problems(self) -> list[OpenFailure]:
        """The branch's standing problems: breaks first, and in each kind the most frequent."""
        states = (*(s for r in self.outcome.reports for s in r.states), *self.outcome.states)
        owners = {key: each.owners for each in states for key in problem_keys(each.failure)}
        # A test that is red in several jobs is listed once, with its longest streak.
        problems = {(p.kind, p.key): p for p in reversed(self.outcome.health)}
        ranked = sorted(problems.values(), key=lambda p: (_STANDING_ORDER.index(p.kind), -p.times))
        return [self._standing(p, owners.get(p.key, ())) for p in ranked[:MAX_STANDING]]

    def _id(self, failure: Failure) -> str:
        key = key_of(failure).in_any_job
        # Ids are stored and are part of the page's addresses, so their parts stay as they are.
        parts = (key.test, key.place) if key.test else (failure.kind, failure.path)
        id_ = identity(target_key(self.target), *parts, key.cause)
        if entry_key(failure) == key:
            return id_
        # Any job can end in a generic line, so the job is part of the id. In the first release it
        # was not, and an id from then is kept.
        job = clean(next(iter(failure.jobs), ""))
        is_known = id_ in self.before and [j.text for j in self.before[id_].jobs[:1]] == [job]
        return id_ if is_known else identity(id_, job)

    def _described(self, state: FailureState, commit: str = "") -> OpenFailure:
        failure = state.failure
        evidence = failure.evidence
        branch = self.outcome.watched_as
        home = self.outcome.repository_url
        job_commits = (self._jobs[job][1] for job in failure.jobs if job in self._jobs)
        commit = commit or next(job_commits, "") or self._pull.commit
        job_urls = {job: self._jobs[job][0] for job in failure.jobs if job in self._jobs}
        return OpenFailure(
            name=_name(failure),
            subject=self._subject,
            branch="" if branch == DEFAULT_BRANCH else clean(branch),
            kind=failure.kind.value,
            title=clean(self._pull.title),
            place=clean(failure.path and position(Place(failure.path, failure.line))),
            raised_at=self._file(failure.raised_at, commit) if failure.raised_at else None,
            error=clean(error_text(failure)),
            cause=clean(failure.cause),
            operators=clean_names(failure.operators),
            target=clean(failure.target),
            backends=clean_names(" ".join(party) for party in state.parties)
            or (_missing_owner(failure),),
            jobs=tuple(clean_link(job, job_urls.get(job)) for job in failure.jobs[:MAX_JOBS]),
            more_jobs=len(failure.jobs[MAX_JOBS:]),
            verdict=failure.verdict.value,
            evidence=clean_link(evidence.text, evidence.url) if evidence else None,
            rule=clean(failure.reason),
            uncovered=failure.uncovered,
            rerun=clean(pasteable(failure.rerun)),
            standings=self._standings(failure, state.owners),
            omitted=failure.omitted,
            commit=clean(commit),
            commit_url=clean(home and f"{home}/commit/{commit}"),
        )

    def _standing(self, problem: StandingProblem, states: Sequence[OwnerState]) -> OpenFailure:
        failure, newest = problem.failure, problem.newest
        standings = self._standings(failure, states)
        if not states:
            # Owners have a state only for what is red on the branch or in their latest ping.
            excuse = self.outcome.unfiled.get(problem.key)
            names: Sequence[str | None] = failure.teams or failure.cc or (None,)
            found = self._standings(failure, (OwnerState(owner=n, excuse=excuse) for n in names))
            standings = tuple(replace(each, state="") for each in found)
        return OpenFailure(
            name=clean(failure.test or newest.job),
            subject=self._subject,
            kind=problem.kind.value,
            error=clean(error_text(failure), MAX_NAME),
            jobs=(clean_link(newest.job, newest.step_url or newest.url),),
            standings=standings,
            times=problem.times,
            since=problem.since,
            last=newest.at,
            issue=issue_link(problem.issue),
        )

    def _standings(self, failure: Failure, owners: Iterable[OwnerState]) -> tuple[OwnerStatus, ...]:
        # Two very long names can be shortened to the same one.
        found = (
            owner_status(each.owner or _missing_owner(failure), each, self._refusals)
            for each in owners
        )
        return tuple({status.owner: status for status in found}.values())

    def _not_run_again(self, failure: OpenFailure) -> OpenFailure:
        found = (not_run_again(s, failure.cause, self.outcome.reports) for s in failure.standings)
        return replace(failure, standings=tuple({each.owner: each for each in found}.values()))

    def _file(self, place: Place, commit: str) -> Link:
        return clean_link(position(place), source_url(self.outcome.repository_url, commit, place))

    @cached_property
    def _subject(self) -> Link:
        repo = self.target.repo
        if isinstance(self.target, PullTarget):
            return clean_link(f"{repo}#{self.target.number}", self._pull.url)
        return clean_link(f"{repo} {branch_name(self.target)}", self.outcome.repository_url)

    @cached_property
    def _pull(self) -> Subject:
        """The pull request's subject. For a branch, a blank subject."""
        subjects = (r.subject for r in self.outcome.reports if not r.subject.is_incident)
        return next(subjects, Subject(repo=self.target.repo, number=None))

    @cached_property
    def _jobs(self) -> dict[str, tuple[str | None, str]]:
        """The page and the commit of each failing job."""
        reports = self.outcome.reports
        jobs = {name: (url, r.subject.commit) for r in reports for name, url in r.job_urls.items()}
        return {**jobs, **self.outcome.jobs}

    @cached_property
    def _refusals(self) -> Refusals:
        return {
            team: clean(f"{problem.source}: {problem.message}")
            for report in self.outcome.reports
            for team, problem in report.refusals.items()
        }


def _remembered(entry: TrackedFailure) -> FailureState:
    """The state of a failure that only the ledger remembers, and the page has never shown.

    That happens where the server is newer than the ping.
    """
    failure = Failure(
        kind=entry.kind, test=entry.test, cause=entry.cause, message=entry.label, jobs=(entry.job,)
    )
    owners = (OwnerState(owner=o, state=State.NOT_RUN_AGAIN) for o in entry.owners or (None,))
    return FailureState(failure, (), tuple(owners))


def _name(failure: Failure) -> str:
    return clean(failure.test or failure.path or next(iter(failure.jobs), failure.kind.value))


def _missing_owner(failure: Failure) -> str:
    """What the page shows as the owner of a failure that has no team."""
    return AUTHOR if failure.kind is Kind.LINT else UNOWNED
