"""Which of trunk's failures an issue is about, and what becomes of the issue."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from router.model.failure import Failure
from router.model.github import Issue
from router.model.identity import ProblemKey, key_of
from router.model.incident import Incident, IssueKind
from router.model.job_names import job_key
from router.model.ledger import Ledger
from router.plan.assignments import Assignment, Party, owners, parties
from router.plan.continuity import with_present_jobs
from router.plan.progress import track
from router.plan.situation import Situation
from router.rules import Rules
from router.triage.jobs import JobResult, is_vague

MAX_CAUSES = 1000


@dataclass(eq=False)
class IncidentIssue:
    """An incident, and its issue if that exists yet."""

    incident: Incident
    issue: Issue | None = None
    ledger: Ledger = Ledger()  # noqa: RUF009 (it is frozen)
    reopening: bool = False
    # It has become another kind of problem, or begun anew, so its title and suspects are renewed.
    is_renewed: bool = False
    # Kept apart from `incident` while they grow.
    causes: dict[str, None] = field(init=False)
    # The tests, and the jobs without one, that it lists.
    keys: set[ProblemKey] = field(init=False)

    def __post_init__(self) -> None:
        self.causes = dict.fromkeys(self.incident.causes)
        self.keys = {entry.key for entry in self.ledger.seen}

    @property
    def is_open(self) -> bool:
        return self.issue is None or self.issue.state == "open" or self.reopening

    @property
    def is_break(self) -> bool:
        return self.incident.kind is IssueKind.TRUNK

    def is_for(self, party: Party) -> bool:
        """A CODEOWNERS rule that gains or loses a handle is still the same party."""
        ours = self.incident.owners
        return bool(self.incident.affected) or party == ours or not set(party).isdisjoint(ours)

    def names(self, failure: Failure) -> bool:
        """A generic line is the same everywhere, so for that a break names the job."""
        if is_vague(failure):
            return self.is_break and job_key(failure.jobs[0]) in self.incident.jobs
        return self.is_break and failure.cause in self.causes

    def covers(self, failure: Failure, party: Party) -> bool:
        return self.names(failure) and (is_vague(failure) or self.is_for(party))

    def add(self, failure: Failure) -> None:
        self.keys.add(key_of(failure))
        if is_vague(failure):
            jobs = dict.fromkeys([*self.incident.jobs, job_key(failure.jobs[0])])
            self.incident = replace(self.incident, jobs=tuple(jobs))
        elif len(self.causes) < MAX_CAUSES:
            self.causes[failure.cause] = None

    def renew(self, incident: Incident, *, ping: bool) -> None:
        """Makes it another problem's issue, or the same one's once more."""
        self.reopening, self.is_renewed = self.reopening or not self.is_open, True
        if incident.kind is IssueKind.TRUNK and not self.is_break:
            # A job that only pull requests run would never be seen to pass on trunk.
            self.ledger = replace(self.ledger, seen=())
        self.incident = replace(
            incident, episode=self.incident.episode + ping, after=self.incident.after
        )
        # It keeps its earlier causes in case they return, but leaves room for new ones.
        self.causes = dict.fromkeys(list(self.causes)[: MAX_CAUSES // 2])
        if self.reopening:
            self.ledger = replace(self.ledger, seen=(), clicks=() if ping else self.ledger.clicks)
            self.keys = set()


def parties_of(failure: Failure, rules: Rules) -> list[Party]:
    return parties(failure, rules) or [()]


def assign_to_issue(
    results: Sequence[JobResult], situation: Situation
) -> tuple[list[JobResult], list[Assignment], Situation]:
    """The red results that are this issue's, whose they are, and the situation with them in it.

    A break is given trunk's newest results. Any other issue is given its own sightings as results.
    """
    ledger, rules = with_present_jobs(situation.ledger, results), situation.rules
    assert ledger.incident
    issue = IncidentIssue(ledger.incident)
    # What the issue lists stays in it, even if the rules have since given it another owner.
    listed = {e.key for e in ledger.seen if e.is_open}

    def concerns(failure: Failure) -> bool:
        covered = (issue.covers(failure, party) for party in parties_of(failure, rules))
        return not issue.is_break or key_of(failure) in listed or any(covered)

    red = [result for result in results if result.failed and any(map(concerns, result.failures))]
    failures = [f for result in red for f in filter(concerns, result.lasting or result.failures)]
    names = issue.incident.owners
    theirs = [[name for name in owners(f, rules) if name in names] for f in failures]
    # Whoever owns none of them, as the fallback team of a shared fault, gets them all.
    idle = set(names).difference(*theirs)
    assignments = []
    for failure, own in zip(failures, theirs, strict=True):
        told = [name for name in names if name in own or name in idle or not own]
        assignments += [Assignment(name, failure) for name in told] or [Assignment(None, failure)]

    # A job that is followed by name has to pass. Another error may only be hiding the first.
    telling = [
        result
        for result in results
        if not result.failed or result in red or job_key(result.name) not in issue.incident.jobs
    ]
    tracked = track(ledger.seen if issue.is_break else (), telling, rules, concerns)
    if not issue.is_break:
        present = {e.key for e in tracked}
        gone = (e for e in ledger.seen if e.key not in present)
        tracked += tuple(replace(entry, state="fixed") for entry in gone)
    ledger = replace(ledger, seen=tuple(replace(entry, owners=names) for entry in tracked))
    ledger = replace(ledger, incident=replace(issue.incident, resolved=not ledger.is_red))
    subject = replace(
        situation.subject, commit=red[0].commit if red else "", closed=not ledger.is_red
    )
    return red, assignments, replace(situation, ledger=ledger, subject=subject)
