"""Notes which of a pull request's failures their owners have not heard of."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from router.model.failure import Failure, Kind
from router.model.history import WINDOW_SECONDS, Sighting
from router.model.identity import ProblemKey, key_of
from router.model.job_names import job_key
from router.model.ledger import Ledger
from router.model.spans import without_job
from router.plan.assignments import Assignment
from router.plan.notices import Notice
from router.plan.pings import told_in_stack
from router.plan.reasons import AUTHORS, Basis
from router.plan.situation import Situation
from router.triage.jobs import JobResult
from router.triage.sightings import brief, samples, sighting_of
from router.triage.verdicts import UNEXCUSED


def with_unheard(
    ledger: Ledger,
    results: Sequence[JobResult],
    assignments: Sequence[Assignment],
    notices: Sequence[Notice],
    situation: Situation,
) -> Ledger:
    """Marks the sightings whose owners have not heard. A merge adds a sighting for each."""
    heard: dict[str | None, set[str]] = defaultdict(set)
    for notice in notices:
        for where, decision in notice.decisions.items():
            heard[notice.owner].update(told_in_stack(situation, notice.owner, where))
            heard[notice.owner].update(ledger.account(notice.owner).at(where).topics)
            heard[notice.owner].update(decision.ping.topics if decision.ping else ())
        # A snoozed cause is owed a ping at the snooze's end, which only an issue can send after a
        # merge.
        if situation.merge:
            heard[notice.owner] -= {without_job(snooze.cause) for snooze in notice.snoozes}
    muted = {notice.owner for notice in notices if notice.muted}

    def is_unheard(each: Assignment) -> bool:
        silence = each.excuse and each.excuse.silence
        # A mute, a mark or a ping to the fallback team still holds after the merge.
        is_settled = each.owner in muted or (silence and silence.basis is not Basis.END)
        is_due = each.failure.verdict in UNEXCUSED and not is_settled
        return is_due and each.failure.cause not in heard[each.owner]

    unheard: dict[tuple[str, ProblemKey], list[Assignment]] = {}
    for each in assignments:
        if each.failure.verdict in UNEXCUSED:
            theirs = unheard.setdefault((each.failure.job, key_of(each.failure)), [])
            theirs += [each] if is_unheard(each) else []
    commits = {result.commit for result in results}

    def marked(sighting: Sighting) -> Sighting:
        theirs = unheard.get((sighting.job, sighting.key))
        if theirs is None or sighting.commit not in commits:
            return sighting
        is_authors = any(each.excuse in AUTHORS for each in theirs)
        return replace(sighting, unheard=any(e.owner for e in theirs), left_to_author=is_authors)

    def is_merged_unheard(failure: Failure) -> bool:
        theirs = unheard.get((failure.job, key_of(failure)), ())
        return any(failure.cc or failure.teams or failure.kind is Kind.LINT for _ in theirs)

    sightings = list(map(marked, ledger.sightings))
    facts, merge = situation.facts, situation.merge
    if facts and merge and merge.at > situation.now - WINDOW_SECONDS:
        landed = [
            brief(sighting_of(failure, result, situation.now))
            for result in results
            if result.failed
            for failure in samples(filter(is_merged_unheard, result.failures))
        ]
        if all(result.run.finished for result in results if result.run):
            earlier = _not_run_again(ledger, results)
            landed += (s for s in earlier if muted.isdisjoint(s.failure.teams))
        place = {"pull": situation.subject.number, "branch": facts.branch}
        sightings[:0] = (
            replace(s, commit=merge.commit, at=merge.at, merged=True, unheard=False, **place)
            for s in landed
        )
    return replace(ledger, sightings=tuple(sightings))


def _not_run_again(ledger: Ledger, results: Sequence[JobResult]) -> list[Sighting]:
    """The unheard failures of earlier pushes whose jobs have not got that far since.

    A job that its workflow's last run does not even list has been renamed or removed.
    """
    jobs = {job_key(result.name) for result in results}
    workflows = {result.run.workflow for result in results if result.run}
    waiting = {
        (entry.job, entry.key, entry.commit)
        for entry in ledger.seen
        if entry.state == "waiting"
        if job_key(entry.job) in jobs or entry.workflow not in workflows
    }
    return [s for s in ledger.sightings if s.unheard and (s.job, s.key, s.commit) in waiting]
