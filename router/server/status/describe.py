"""Puts what the plan has stated into the records that the page stores. It decides nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from router.attribute import entry_key
from router.model.causes import error_text
from router.model.failure import Failure, Kind, Place
from router.model.identity import ProblemKey, key_of
from router.model.incident import IssueKind
from router.model.job_names import job_key
from router.model.ledger import TrackedFailure
from router.model.targets import DEFAULT_BRANCH, PullTarget, Target
from router.plan.notices import Subject
from router.plan.reasons import Reason
from router.plan.status import DestinationState, FailureState, OwnerState, State, problem_keys
from router.reconcile.outcome import Outcome
from router.render.places import source_url
from router.render.wording import position
from router.server.status.records import (
    AUTHOR,
    MAX_NAME,
    UNOWNED,
    Delivery,
    Link,
    OpenFailure,
    OwnerStatus,
    RecurringFailure,
    clean,
    identity,
)
from router.triage.standing import StandingProblem

MAX_JOBS = 20
MAX_STANDING = 1000
_STANDING_ORDER = (IssueKind.TRUNK, IssueKind.ELSEWHERE, IssueKind.FLAKY)


def target_key(target: Target) -> str:
    if isinstance(target, PullTarget):
        return f"{target.repo.lower()}#{target.number}"
    name = "trunk" if target.name == DEFAULT_BRANCH else f"branch {target.name}"
    return f"{target.repo.lower()}#{name}"


@dataclass
class Description:
    """One reconcile's outcome, in the page's records."""

    target: Target
    outcome: Outcome
    # What the page has shown for the target until now, by id.
    before: Mapping[str, OpenFailure]

    def open_failures(self) -> dict[str, OpenFailure]:
        """By an id that stays the same from one reconcile to the next."""
        found = {self._id(each.failure): self._described(each) for each in self.outcome.states}
        # The ledger keeps little of a failure, so the page keeps what it showed of it. An entry
        # without a cause stands for all the failures of its job that did not fit the ledger.
        waiting = {(job_key(clean(e.job)), clean(e.cause)) for e in self.outcome.not_run_again}
        shown = set()
        for id_, failure in self.before.items():
            keys = {(job_key(job.text), c) for job in failure.jobs for c in (failure.cause, "")}
            if keys & waiting:
                found.setdefault(id_, _not_run_again(failure))
                shown |= keys
        for entry in self.outcome.not_run_again:
            if (job_key(clean(entry.job)), clean(entry.cause)) not in shown:
                state = _remembered(entry)
                record = replace(self._described(state), verdict="", **self._commit(entry.commit))
                found.setdefault(self._id(state.failure), record)
        return found

    def standing_problems(self) -> list[RecurringFailure]:
        states = (*(s for r in self.outcome.reports for s in r.states), *self.outcome.states)
        owners = {key: each.owners for each in states for key in problem_keys(each.failure)}
        items = sorted(self.outcome.health, key=lambda item: _STANDING_ORDER.index(item.kind))
        return [self._recurring(item, owners) for item in items[:MAX_STANDING]]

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

    def _described(self, state: FailureState) -> OpenFailure:
        failure, repo, pr = state.failure, self.target.repo, self._number
        commit = next((self._jobs[j][1] for j in failure.jobs if j in self._jobs), "")
        commit, evidence = commit or self._pull.commit, failure.evidence
        return OpenFailure(
            name=_name(failure),
            subject=_link(f"{repo}#{pr}", self._pull.url)
            if pr
            else _link(f"{repo} trunk", self.outcome.repository_url),
            kind=failure.kind.value,
            title=clean(self._pull.title),
            place=clean(failure.path and position(Place(failure.path, failure.line))),
            raised_at=self._file(failure.raised_at, commit) if failure.raised_at else None,
            error=clean(error_text(failure)),
            cause=clean(failure.cause),
            operators=_names(failure.operators),
            target=clean(failure.target),
            backends=_names(" ".join(party) for party in state.parties) or (_nobody(failure),),
            jobs=tuple(_link(j, self._jobs.get(j, (None,))[0]) for j in failure.jobs[:MAX_JOBS]),
            more_jobs=len(failure.jobs[MAX_JOBS:]),
            verdict=failure.verdict.value,
            evidence=_link(evidence.text, evidence.url) if evidence else None,
            rule=clean(failure.reason),
            uncovered=failure.uncovered,
            rerun=clean(failure.rerun),
            standings=self._standings(failure, state.owners),
            omitted=failure.omitted,
            **self._commit(commit),
        )

    def _recurring(
        self, item: StandingProblem, owners: Mapping[ProblemKey, tuple[OwnerState, ...]]
    ) -> RecurringFailure:
        failure = item.failure
        names = _names(failure.teams or failure.cc) or (_nobody(failure),)
        return RecurringFailure(
            kind=item.kind.value,
            name=_link(
                failure.test or next(iter(failure.jobs), _name(failure)),
                item.newest.step_url or item.newest.url,
            ),
            error=clean(error_text(failure), MAX_NAME),
            times=item.times,
            since=item.since,
            last=item.newest.at,
            issue=_issue(item.issue),
            standings=self._standings(failure, owners.get(key_of(failure), ()))
            or tuple(OwnerStatus(owner=name, state="") for name in names),
        )

    def _standings(self, failure: Failure, owners: Iterable[OwnerState]) -> tuple[OwnerStatus, ...]:
        standings = (
            OwnerStatus(
                owner=clean(each.owner, MAX_NAME) if each.owner else _nobody(failure),
                state=each.state.value,
                spared=each.excuse.reason.text if each.excuse else "",
                spared_name=each.excuse.reason.value if each.excuse else "",
                spared_url=clean(each.excuse.url) if each.excuse else "",
                cc=_names(each.cc),
                deliveries=tuple(self._delivery(each.owner, at) for at in each.destinations),
                incident=_issue(each.issue),
                ack_by=clean(each.ack.who) if each.ack else "",
                ack_at=each.ack.at if each.ack else 0,
                ack_note=clean(each.ack.note) if each.ack else "",
            )
            for each in owners
        )
        # Two very long names can be shortened to the same one.
        return tuple({standing.owner: standing for standing in standings}.values())

    def _delivery(self, owner: str | None, state: DestinationState) -> Delivery:
        told, silence, error = state.told, state.silence, ""
        if silence and silence.reason is Reason.UNDELIVERED:
            # A chat gets nothing where GitHub has refused to store the ledger.
            error = self._refusals.get((owner or "", state.destination)) or self._refusals.get(
                None, ""
            )
        return Delivery(
            destination=state.destination.label,
            told=silence is None,
            reason=silence.reason.text if silence else "",
            reason_name=silence.reason.value if silence else "",
            reason_url=clean(silence.url) if silence else "",
            error=error,
            pings=told.pings,
            first_at=told.first_at,
            last_at=told.last_at,
        )

    def _commit(self, sha: str) -> dict[str, str]:
        home = self.outcome.repository_url
        return {"commit": clean(sha), "commit_url": clean(home and f"{home}/commit/{sha}")}

    def _file(self, place: Place, commit: str) -> Link:
        return _link(position(place), source_url(self.outcome.repository_url, commit, place))

    @property
    def _number(self) -> int | None:
        return self.target.number if isinstance(self.target, PullTarget) else None

    @cached_property
    def _pull(self) -> Subject:
        """A blank one for trunk."""
        subjects = (report.subject for report in self.outcome.reports if self._number)
        return next(subjects, Subject(repo=self.target.repo, number=None))

    @cached_property
    def _jobs(self) -> dict[str, tuple[str | None, str]]:
        """The page and the commit of each failing job."""
        reports = self.outcome.reports
        jobs = {name: (url, r.subject.commit) for r in reports for name, url in r.job_urls.items()}
        return {**jobs, **self.outcome.jobs}

    @cached_property
    def _refusals(self) -> dict[tuple[str, str] | None, str]:
        return {
            team: clean(f"{problem.source}: {problem.message}")
            for report in self.outcome.reports
            for team, problem in report.refusals.items()
        }


def _not_run_again(failure: OpenFailure) -> OpenFailure:
    """Who was pinged stays true. Why the others were not may have changed."""
    standings = (
        replace(
            standing,
            state=State.NOT_RUN_AGAIN.value,
            spared="",
            spared_name="",
            spared_url="",
            deliveries=tuple(delivery for delivery in standing.deliveries if delivery.told),
        )
        for standing in failure.standings
    )
    return replace(failure, standings=tuple(standings))


def _remembered(entry: TrackedFailure) -> FailureState:
    """For a failure that the page has never shown, as when the server is newer than the ping."""
    failure = Failure(
        kind=entry.kind, test=entry.test, cause=entry.cause, message=entry.label, jobs=(entry.job,)
    )
    owners = (OwnerState(owner=o, state=State.NOT_RUN_AGAIN) for o in entry.owners or (None,))
    return FailureState(failure, (), tuple(owners))


def _name(failure: Failure) -> str:
    return clean(failure.test or failure.path or next(iter(failure.jobs), failure.kind.value))


def _nobody(failure: Failure) -> str:
    return AUTHOR if failure.kind is Kind.LINT else UNOWNED


def _issue(issue: tuple[int, str] | None) -> Link | None:
    return _link(f"#{issue[0]}", issue[1]) if issue else None


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (clean(name, MAX_NAME) for name in names))))


def _link(text: str, url: str | None) -> Link:
    return Link(text=clean(text), url=clean(url))
