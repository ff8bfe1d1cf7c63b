"""Turns judged results into a plan: for pull requests, issues, `replay` and `route` alike."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from router.attribute import merge
from router.model.accounts import MAX_CAUSES, Destination
from router.model.failure import Evidence, Failure
from router.model.history import DAY, EarlierAnswer
from router.model.ledger import Ledger, TrackedFailure
from router.model.snoozes import MAX_SNOOZES
from router.model.spans import causes_of, without_job
from router.plan.answers import Conversation
from router.plan.assignments import Assignment, assign_failures, still_shared, with_shared
from router.plan.commands import Mistake
from router.plan.continuity import with_present_jobs, with_present_names, with_rereadings
from router.plan.conversation import read_conversation
from router.plan.incidents import assign_to_issue
from router.plan.notices import Notice, Subject
from router.plan.pings import PingRules, limit_reached, with_stack
from router.plan.progress import track, with_local
from router.plan.reasons import AUTHORS, Reason
from router.plan.reruns import RerunRequest, plan_reruns
from router.plan.situation import Situation
from router.plan.spans import MAX_SPANS, track_spans
from router.plan.unheard import with_unheard
from router.rules import Rules
from router.triage.jobs import JobResult
from router.triage.sightings import pull_sightings

# Reactions count against GitHub's hourly limit on new content, which pings need.
MAX_REACTIONS = 10
# A person's word outweighs these excuses, which only guess whose a failure is.
_GUESSES = (*AUTHORS, Reason.OUTSIDE_CHANGE, Reason.SHARED_FAULT)


class Plan(Struct, frozen=True, kw_only=True):
    """All that should be said and done about one pull request or issue."""

    situation: Situation
    subject: Subject
    assignments: Sequence[Assignment]
    notices: Sequence[Notice]
    # Brought up to date in all but the pings, which count once they have arrived.
    ledger: Ledger
    red_jobs: int = 0
    # The jobs that show failures, by name.
    jobs: Mapping[str, JobResult] = field(default_factory=dict)
    # The commits of trunk that have fixed failures which the pull request shows.
    fixes: Sequence[Evidence] = ()
    reruns: Sequence[RerunRequest] = ()
    # The command comments that still lack their reaction, each with whether it was obeyed.
    reactions: Mapping[int, bool] = field(default_factory=dict)
    # Those that are answered with the usage.
    mistakes: Mapping[int, Mistake] = field(default_factory=dict)

    @property
    def rules(self) -> Rules:
        return self.situation.rules

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(merge(assignment.failure for assignment in self.assignments))

    @property
    def job_urls(self) -> dict[str, str]:
        return {name: job.step_url for name, job in self.jobs.items() if job.step_url}

    @property
    def pings(self) -> list[tuple[Notice, Destination]]:
        return [(n, where) for n in self.notices for where in n.decisions if n.ping(where)]


def decide(results: Sequence[JobResult], situation: Situation) -> Plan:
    """Works out who is pinged now, which jobs run again, and what the ledger then holds."""
    if situation.ledger.incident:
        assignments = assign_to_issue(results, situation.ledger.incident, situation.rules)
    else:
        assignments, situation = _assign_to_pull(results, situation)
    ledger = situation.ledger
    theirs = (a.owner for a in assignments if a.owner and a.excuse in (None, *AUTHORS))
    untold = _left_to_author(assignments, results, situation)
    spans = track_spans(assignments, results, situation)
    said = read_conversation(situation, spans, sorted({*ledger.accounts, *theirs}), untold)
    reruns = plan_reruns(results, said.retries, situation)
    asked = _asked_for(said, ledger)
    assignments = [each for a in assignments for each in _handed_over(a, said)]
    assignments = [_held(_called(a, asked, ledger), asked, reruns.waiting) for a in assignments]
    rules = PingRules(situation, said)
    notices = rules.notices(assignments)

    late_logs = (at for result in results for at in result.wake_times)
    moments = (rules.wake_at(notices), reruns.wake_at, *late_logs)
    wake_at = _wake_at(moments, situation.now)
    mistakes = {
        i: m for i, m in (said.mistakes | reruns.mistakes).items() if i not in ledger.answered
    }
    # Anyone can open a pull request and fill it with wrong commands, so only one is answered.
    answers = {} if ledger.usage_given else dict(list(mistakes.items())[:1])
    ledger = with_stack(_with_said(ledger, said), notices, situation)
    ledger = with_unheard(ledger, results, assignments, notices, situation)
    ledger = _with_people(ledger, notices, situation)
    is_held = any(d.reason is Reason.DRAFT for n in notices for d in n.decisions.values())
    ledger = replace(ledger, wake_at=wake_at, held_for_draft=is_held, reruns=reruns.reruns)
    return Plan(
        situation=situation,
        subject=situation.subject,
        assignments=assignments,
        notices=notices,
        ledger=ledger,
        red_jobs=sum(result.failed for result in results),
        jobs={result.name: result for result in results if result.failures},
        fixes=list(dict.fromkeys(fix for result in results for fix in result.fixes)),
        reruns=reruns.requests,
        reactions=_reactions(said, mistakes, situation),
        mistakes=answers,
    )


def _wake_at(moments: Iterable[int | None], now: int) -> int | None:
    """The next of the moments, brought forward by whole weeks until it is at most one away.

    The Action looks for what is due only among the summaries that changed lately, so one that waits
    for the end of a long mute has to be written now and then.
    """
    at = min((at for at in moments if at and at > now), default=None)
    return at and now + 1 + (at - now - 1) % (7 * DAY)


def _assign_to_pull(
    results: Sequence[JobResult], situation: Situation
) -> tuple[list[Assignment], Situation]:
    rules, commit = situation.rules, situation.subject.commit
    ledger = with_present_names(situation.ledger, [f for r in results for f in r.failures], rules)
    ledger = with_rereadings(with_present_jobs(ledger, results), results, rules)
    ledger = replace(ledger, seen=track(ledger.seen, results, rules))
    ledger = replace(ledger, shared=still_shared(ledger, rules))
    reread = {(owner, cause) for _, owner, cause in ledger.reread}
    assignments = [
        replace(a, excuse=Reason.REREAD)
        if not a.excuse and (a.owner, a.failure.cause) in reread
        else a
        for a in assign_failures(results, replace(situation, ledger=ledger))
    ]
    ledger = replace(
        with_local(ledger, results, commit),
        shared=with_shared(ledger.shared, assignments),
        sightings=pull_sightings(ledger.sightings, results, situation.now)
        if situation.facts
        else (),
    )
    return assignments, replace(situation, ledger=ledger)


def _reactions(
    said: Conversation, mistakes: Collection[int], situation: Situation
) -> dict[int, bool]:
    """The command comments that get a reaction now, each with whether it was obeyed."""
    # Anyone can comment, so only the first few refusals get a reaction, and after all others.
    refused = list(dict.fromkeys(said.refused))[:MAX_REACTIONS]
    due = dict.fromkeys(said.obeyed, True) | dict.fromkeys([*mistakes, *refused], False)
    # A green pull request has no ledger, so there only the comment itself shows a reaction.
    shown = (c.id for c in situation.comments if c.reactions.confused and not due.get(c.id))
    done = {*situation.ledger.answered, *shown}
    return dict([each for each in due.items() if each[0] not in done][:MAX_REACTIONS])


def _left_to_author(
    assignments: Sequence[Assignment], results: Sequence[JobResult], situation: Situation
) -> dict[str, int]:
    """The owners whom the author can still call, each with the time at which the job ended."""
    ledger, ended = situation.ledger, {result.name: result.ended_at for result in results}
    return {
        a.owner: ended[next(iter(a.failure.jobs), "")]
        for a in assignments
        if a.owner and a.excuse in AUTHORS and not _has_heard(a.owner, a.failure, ledger)
        if not any(limit_reached(told, situation) for told in ledger.account(a.owner).told.values())
    }


def _handed_over(assignment: Assignment, said: Conversation) -> Iterator[Assignment]:
    """The assignment for the failure's present owner, and one for each who gave it away."""
    owner, failure = assignment.owner, assignment.failure
    handovers = said.handovers.get((owner or "", min(causes_of(failure))))
    if not handovers:
        yield assignment
        return
    to = handovers[-1].to
    is_guess = assignment.excuse in _GUESSES
    yield Assignment(to, failure) if is_guess else replace(assignment, owner=to)
    givers = {each.owner: each.url for each in handovers if each.owner not in ("", to)}
    yield from (Assignment(name, failure, Reason.HANDED_OVER, url) for name, url in givers.items())


def _with_said(ledger: Ledger, said: Conversation) -> Ledger:
    """Stores what a later reconcile, here or elsewhere, cannot read from the comments."""
    began = {span.cause: span.since for span in sorted(said.spans, key=lambda span: -span.since)}
    snoozes = (s for s in said.snoozes.values() if s.cause in began and began[s.cause] <= s.until)
    takers = {
        (owner, without_job(cause)): each[-1].to for (owner, cause), each in said.handovers.items()
    }

    def with_takers(entry: TrackedFailure) -> TrackedFailure:
        found = filter(None, (takers.get((owner, entry.cause)) for owner in entry.owners or ("",)))
        return replace(entry, owners=tuple(dict.fromkeys([*entry.owners, *found])))

    return replace(
        ledger,
        spans=tuple(said.spans[:MAX_SPANS]),
        snoozes=tuple(sorted(snoozes, key=lambda s: (-s.at, s.owner, s.cause))[:MAX_SNOOZES]),
        seen=tuple(map(with_takers, ledger.seen)),
    )


def _asked_for(said: Conversation, ledger: Ledger) -> set[str]:
    """The owners for whom a `/router ping` has yet to be answered."""
    return {
        owner
        for owner, requests in said.requests.items()
        if set(requests).difference(*(ledger.account(owner).at(d).occasions for d in Destination))
    }


def _called(assignment: Assignment, asked: Collection[str], ledger: Ledger) -> Assignment:
    """Lifts the excuse from an author's own failure, once someone has called its owners."""
    owner, failure = assignment.owner, assignment.failure
    if assignment.excuse not in AUTHORS or owner is None:
        return assignment
    is_called = owner in asked or _has_heard(owner, failure, ledger)
    return Assignment(owner, failure) if is_called else assignment


def _held(
    assignment: Assignment, asked: Collection[str], waiting: Mapping[str, tuple[str | None, int]]
) -> Assignment:
    """Holds a ping back while its job runs again, unless someone has asked for the ping."""
    job = next(iter(assignment.failure.jobs), "")
    is_due = assignment.excuse in (None, Reason.SHARED_FAULT)
    if is_due and job in waiting and assignment.owner not in asked:
        url, ends_at = waiting[job]
        return replace(assignment, excuse=Reason.RERUNNING, url=url, ends_at=ends_at)
    return assignment


def _has_heard(owner: str, failure: Failure, ledger: Ledger) -> bool:
    return ledger.topic(failure) in ledger.account(owner).topics


def _with_people(ledger: Ledger, notices: Sequence[Notice], situation: Situation) -> Ledger:
    """Notes who is on each team that is pinged, and what they have answered."""
    answers = {}
    for notice in notices:
        team = situation.rules.teams.get(notice.owner)
        if team and (notice.owner in ledger.accounts or any(map(notice.ping, Destination))):
            ledger = ledger.with_account(notice.owner, cc=team.cc)
        for each in notice.answers:
            if each.is_about_causes and each.owner == notice.owner and each.url and each.causes:
                answers[notice.owner] = EarlierAnswer(
                    each.url, tuple(sorted(each.causes)[:MAX_CAUSES])
                )
    facts = situation.facts if ledger.sightings else None
    return replace(ledger, pull=replace(facts, answers=answers) if facts else None)
