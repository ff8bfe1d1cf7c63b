"""Finds the issue that each standing problem belongs in: open, closed or new."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from router.model.failure import Failure
from router.model.github import Issue, seconds
from router.model.history import DAY, WINDOW_SECONDS
from router.model.identity import ProblemKey
from router.model.incident import Incident, IssueKind
from router.model.job_names import job_key
from router.model.ledger import READING, Ledger, TrackedFailure
from router.plan.assignments import Party, owners, parties, shared_causes
from router.rules import Rules
from router.triage.branches import WatchedBranch
from router.triage.flakes import is_certain
from router.triage.standing import StandingProblem

CAUSES_KEPT = 1000
# A break that returns this many times in a week is flapping.
FLAPPING_RETURNS = 2
# The `READING` of the first release that reopens an issue which a person has closed.
FIRST_TO_REOPEN = 2
# Where no green run is in reach, the merges among this many commits may have begun a break.
_UNKNOWN_RANGE = 30


def parties_of(failure: Failure, rules: Rules) -> list[Party]:
    return parties(failure, rules) or [()]


@dataclass(eq=False)
class Folder:
    """An issue while problems are being filed in it. It lives only inside `plan_branch`."""

    incident: Incident
    # None until it is opened.
    issue: Issue | None = None
    ledger: Ledger = Ledger()  # noqa: RUF009 (it is frozen)
    problems: list[StandingProblem] = field(default_factory=list)
    # The issue is new or its break has returned, so its title and suspects are written again.
    is_renewed: bool = False
    # The issue is open, but its jobs have passed since the last reconcile, so it counts as closed.
    has_ended: bool = False

    @property
    def is_open(self) -> bool:
        is_current = self.issue is None or (self.issue.state == "open" and not self.has_ended)
        return is_current or self.is_renewed

    @cached_property
    def _entries(self) -> dict[str, list[TrackedFailure]]:
        found = defaultdict(list)
        for entry in self.ledger.seen:
            found[job_key(entry.job)].append(entry)
        return found

    @cached_property
    def keys(self) -> set[ProblemKey]:
        return {entry.key for entry in self.ledger.seen}

    @cached_property
    def causes(self) -> dict[str, None]:
        """The causes that the owners were told of, or that began together with one of them."""
        is_break = self.incident.kind is IssueKind.TRUNK
        listed = () if is_break else (entry.cause for entry in self.ledger.seen)
        return dict.fromkeys([*self.incident.causes, *listed])

    def is_for(self, party: Party) -> bool:
        """Whether the issue is this party's. One shared handle of a CODEOWNERS rule is enough."""
        ours = self.incident.owners
        return bool(self.incident.affected) or party == ours or not set(party).isdisjoint(ours)

    def names(self, problem: StandingProblem) -> bool:
        """Whether the issue is about this very test and cause, or about this job's being red."""
        row, key = problem.newest, problem.key
        if row.whole_job and job_key(row.job) in self.incident.jobs:
            return True
        return (key in self.keys and key.cause in self.causes) or self._was_misread(problem)

    def _was_misread(self, problem: StandingProblem) -> bool:
        """Whether an earlier release listed the failure, and read another cause in its log."""
        row = problem.newest
        # A row with no pass before it may be longer than the runs that were read.
        began = row.first_run if row.last_green else 0
        return self.ledger.reading < READING and any(
            entry.test in (row.failure.test, None) and began <= (entry.run or began)
            for entry in self._entries.get(job_key(row.job), ())
            if entry.is_open and not self.is_renewed
        )

    def continues(self, problem: StandingProblem) -> bool:
        """Whether the problem is only the latest error of a job or test that the issue follows."""
        row, job = problem.newest, job_key(problem.newest.job)
        same_test = (e.is_open and e.test == row.failure.test for e in self._entries.get(job, ()))
        is_followed = job in self.incident.jobs or (row.failure.test and any(same_test))
        return bool(is_followed and not row.pull and (row.runs == 1 or row.whole_job))

    def began_with(self, problem: StandingProblem, branch: WatchedBranch) -> bool:
        """Whether one commit can have brought both the problem and this issue's break."""
        incident, row = self.incident, problem.newest
        has_cause = row.failure.cause in self.causes and not row.failure.generic
        if problem.kind is IssueKind.ELSEWHERE or incident.kind is not IssueKind.TRUNK:
            return problem.kind is incident.kind and has_cause
        first_red = row.first_red or row.commit
        # A job can turn red on the commit on which it passed. That is not the break
        # that the commit itself brought.
        is_alike = (row.last_green == first_red) == (incident.last_green == first_red)
        if (
            first_red == incident.first_red
            and is_alike
            and (self.is_renewed or row.last_green == incident.last_green)
        ):
            return True
        if row.last_green is None:
            entries = self._entries.get(job_key(row.job), ())
            return any(not row.pull and row.first_run <= entry.run for entry in entries)
        is_later = branch.is_newer(first_red, incident.last_green)
        # A job that runs less often may have been broken by the issue's first red commit. Assume
        # so only for an error that is never flaky, such as an ImportError.
        may_hold = is_later and branch.is_newer(incident.first_red, row.last_green)
        return has_cause and may_hold and is_certain(row.failure)

    def outlasts(self, problem: StandingProblem) -> bool:
        """Whether this closed issue still speaks for the problem.

        A person's closing as "not planned" holds for as long as the same break lasts. Any other
        holds for a day, in which a fix can land. The bot's own holds against results that are no
        newer than those it saw, as from a stale listing.
        """
        assert self.issue
        by_hand = not self.incident.resolved
        first, last = problem.sightings[-1], problem.newest
        closed_at = seconds(self.issue.closed_at or self.issue.updated_at)
        # Under earlier releases every closing held, and an upgrade must repeat no ping.
        holds = self.issue.state_reason == "not_planned" or self.ledger.reading < FIRST_TO_REOPEN
        if not holds and last.at > closed_at + DAY:
            return False
        run = (first.first_run or first.run) if by_hand else last.run
        seen = max((entry.run for entry in self.ledger.seen), default=0)
        if run and seen:
            return run <= seen
        at = problem.since if by_hand else last.at
        return at <= (self.incident.red_at or closed_at)

    def add(self, problem: StandingProblem, *, is_told: bool = True) -> None:
        """Lists the problem. With `is_told`, the issue's ping covers its cause from now on."""
        self.problems.append(problem)
        self.keys.add(problem.key)
        if is_told and len(self.causes) < CAUSES_KEPT:
            self.causes[problem.failure.cause] = None
        if problem.newest.whole_job:
            jobs = dict.fromkeys([*self.incident.jobs, job_key(problem.newest.job)])
            self.incident = replace(self.incident, jobs=tuple(jobs))

    def renew(self, onset: Incident, now: int) -> None:
        """Starts the issue anew from `onset`. That pings if it was closed and is not flapping."""
        old, is_return = self.incident, not self.is_open
        returns = tuple(at for at in old.returns if at > now - WINDOW_SECONDS)
        returns += (now,) if is_return else ()
        flapping = len(returns) >= FLAPPING_RETURNS and not old.stopped
        is_news = is_return and not flapping
        if onset.first_red == old.first_red:
            # The same break goes on, and its author has been told already.
            onset = replace(onset, culprit=old.culprit, ranked=old.ranked)
        self.incident = replace(
            onset,
            episode=old.episode + is_news,
            after=old.after,
            returns=returns,
            flapping=flapping,
        )
        clicks = () if is_news and not old.goes_on_as(onset) else self.ledger.clicks
        self.ledger = replace(self.ledger, seen=(), clicks=clicks)
        self.is_renewed = True
        # The issue keeps its earlier causes in case they return, but leaves room for new ones.
        for cause in list(self.causes)[CAUSES_KEPT // 2 :]:
            del self.causes[cause]


@dataclass
class Filing:
    """Files one branch's problems among its issues, open and closed."""

    folders: list[Folder]
    branch: WatchedBranch
    rules: Rules
    now: int

    def holders(self, problem: StandingProblem) -> list[Folder] | None:
        """The open issues that already cover the problem, or None."""
        theirs = parties_of(problem.failure, self.rules)
        found = [
            folder
            for folder in self.folders
            if folder.is_open
            if any(map(folder.is_for, theirs))
            or (problem.newest.whole_job and folder.names(problem))
            if folder.names(problem)
            or folder.continues(problem)
            or folder.began_with(problem, self.branch)
        ]
        return found or None

    def file(self, problems: Sequence[StandingProblem]) -> list[tuple[StandingProblem, Folder]]:
        """Puts each problem into an open issue, or into a new one if it is due.

        Returns the problems that a closed issue still covers, each with that issue.
        """
        shared = shared_causes((problem.failure for problem in problems), self.rules)
        hit: dict[str, set[Party]] = defaultdict(set)
        for problem in problems:
            if problem.is_due(self.now) and problem.kind is IssueKind.TRUNK:
                hit[problem.newest.first_red].update(parties(problem.failure, self.rules))
        for incident in (folder.incident for folder in self.folders if folder.is_open):
            hit[incident.first_red].update((o,) for o in incident.owners if o in self.rules.teams)
        held = []
        # What is due goes first, oldest first, so that the rest can join its issues.
        for problem in sorted(problems, key=self._order):
            if holders := self.holders(problem):
                self._join(problem, holders)
            elif closed := next(filter(lambda f: f.outlasts(problem), self._closed(problem)), None):
                held.append((problem, closed))
            elif problem.is_due(self.now):
                together = hit[problem.newest.first_red] if problem.newest.first_red else set()
                is_mass = problem.failure.cause in shared or len(together) > self.rules.max_teams
                self._open(problem, together if is_mass and self.rules.fallback else None)
        return held

    def _order(self, problem: StandingProblem) -> tuple[bool, bool, bool, bool, int]:
        is_break, whole_job = problem.kind is IssueKind.TRUNK, problem.newest.whole_job
        is_new_job = whole_job and not self.holders(problem)
        return not problem.is_due(self.now), not is_break, whole_job, is_new_job, problem.since

    def _join(self, problem: StandingProblem, holders: Sequence[Folder]) -> None:
        first, is_due = holders[0], problem.is_due(self.now)
        if is_due and problem.kind is IssueKind.TRUNK and first.incident.kind is not problem.kind:
            # The owners have heard that the test fails on every pull request, so their issue
            # becomes the branch's break without another ping.
            first.renew(self._onset(problem, first.incident.owners), self.now)
        for folder in holders:
            is_told = folder.names(problem) or folder.began_with(problem, self.branch)
            # A red job's newest error is listed but not counted as told, so that it gets its
            # own issue if it lasts.
            is_told &= not (problem.newest.whole_job and folder.continues(problem))
            if problem.kind is IssueKind.TRUNK or folder.incident.kind is problem.kind:
                folder.add(problem, is_told=is_told)
        incident, theirs = first.incident, parties(problem.failure, self.rules)
        if incident.affected:
            affected = tuple(sorted({*incident.affected, *chain(*theirs)}))
            first.incident = replace(incident, affected=affected)
        elif is_due:
            # One failure makes one issue, whoever shares it.
            missing = (
                n for party in theirs if not any(f.is_for(party) for f in holders) for n in party
            )
            first.incident = replace(incident, owners=(*incident.owners, *missing))

    def _closed(self, problem: StandingProblem) -> Iterable[Folder]:
        """The closed issues that were about the problem, newest first."""
        theirs = parties_of(problem.failure, self.rules)
        for folder in reversed(self.folders):
            if not folder.is_open and any(map(folder.is_for, theirs)):
                by_hand = not folder.incident.resolved
                if folder.names(problem) or (by_hand and folder.began_with(problem, self.branch)):
                    yield folder

    def _open(self, problem: StandingProblem, mass: set[Party] | None) -> None:
        """Opens or reopens an issue. `mass` are the teams that are hit, if they are too many."""
        names = owners(problem.failure, self.rules)
        onset = self._onset(problem, tuple(names))
        if mass is not None:
            affected = tuple(sorted({*names, *chain(*mass)}))
            onset = replace(onset, owners=(self.rules.fallback or "",), affected=affected)
        if folder := next(iter(self._closed(problem)), None):
            folder.renew(onset, self.now)
        else:
            self.folders.append(folder := Folder(onset, ledger=Ledger(reading=READING)))
            folder.is_renewed = True
        folder.add(problem)

    def _onset(self, problem: StandingProblem, names: Party) -> Incident:
        row, age = problem.newest, self.branch.age
        first_red = row.first_red or problem.sightings[-1].commit
        pulls = None
        if first_red in age:
            end = age.get(row.last_green or "", age[first_red] + _UNKNOWN_RANGE)
            pulls = tuple(c.pull for c in self.branch.commits[age[first_red] : end] if c.pull)
        return Incident(
            kind=problem.kind,
            branch=self.branch.name,
            owners=names,
            first_red=first_red,
            last_green=row.last_green,
            pulls=(row.pull,) if row.merged and row.pull else pulls,
        )
