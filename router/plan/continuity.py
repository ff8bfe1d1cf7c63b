"""Carries a ledger over changes that are no news: a team's new name, a job that is read anew."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product

from msgspec.structs import replace

from router.model.accounts import MAX_CAUSES, Destination
from router.model.failure import Failure, Kind
from router.model.job_names import job_key
from router.model.ledger import READING, Ledger, TrackedFailure
from router.plan.assignments import owners
from router.rules import Rules
from router.triage.jobs import NO_LOG_CAUSE, JobResult

MAX_REREAD = 200


def with_present_names(ledger: Ledger, failures: Sequence[Failure], rules: Rules) -> Ledger:
    """Moves a vanished team's records to the new team that has its people or its failures."""
    named = {*ledger.accounts, *(ledger.incident.owners if ledger.incident else ())}
    for old in sorted(filter(rules.is_former_team, named)):
        account = ledger.account(old)
        causes = account.topics
        causes.update(entry.cause for entry in ledger.seen if old in entry.owners)
        heirs = {team for failure in failures if failure.cause in causes for team in failure.teams}
        people = {handle.lower() for handle in account.cc}
        lists = {n: {h.lower() for h in t.cc} for n, t in rules.teams.items() if n not in named}
        found = [n for n, cc in lists.items() if n in heirs and (cc & people or not people)]
        same_people = [name for name, cc in lists.items() if cc and cc == people]
        if found or len(same_people) == 1:
            ledger = _renamed(ledger, old, new := min(found or same_people))
            named.add(new)
    return ledger


def _renamed(ledger: Ledger, old: str, new: str) -> Ledger:
    def now(name: str) -> str:
        return new if name == old else name

    incident = ledger.incident
    return replace(
        ledger,
        accounts={now(name): account for name, account in ledger.accounts.items()},
        seen=tuple(replace(entry, owners=tuple(map(now, entry.owners))) for entry in ledger.seen),
        clicks=tuple(replace(click, team=now(click.team)) for click in ledger.clicks),
        incident=replace(incident, owners=tuple(map(now, incident.owners))) if incident else None,
        renamed={former: now(name) for former, name in ledger.renamed.items()} | {old: new},
    )


def with_present_jobs(ledger: Ledger, results: Sequence[JobResult]) -> Ledger:
    """Renames the entries of a job whose workflow or run has another name now."""
    keys = {job_key(result.name) for result in results}

    def moved(entry: TrackedFailure) -> TrackedFailure:
        for result in () if job_key(entry.job) in keys else results:
            if (run := result.run) is None:
                continue
            is_its = entry.workflow == run.workflow or (not entry.workflow and run.has_own_name)
            if is_its and entry.job.endswith(result.name.removeprefix(run.workflow_name)):
                return replace(entry, job=result.name, workflow=run.workflow)
        return entry

    return replace(ledger, seen=tuple(map(moved, ledger.seen)))


def with_rereadings(ledger: Ledger, results: Sequence[JobResult], rules: Rules) -> Ledger:
    """Keeps a second reading of a reported job's log from pinging.

    The log has not changed, so whoever heard of the job counts as having heard of its new causes.
    Any other owner is not pinged until the next commit.
    """
    commits = {result.commit for result in results}
    reread = [each for each in ledger.reread if each[0] in commits or not results]
    is_upgrade = ledger.reading < READING
    entries: dict[tuple[str, str], list[TrackedFailure]] = defaultdict(list)
    for entry in ledger.seen:
        if entry.is_open and entry.kind is not Kind.INFRA:
            entries[entry.job, entry.commit].append(entry)
    for result in results:
        before = entries[result.name, result.commit]
        ids = {entry.job_id for entry in before}
        is_same = ids == {result.job_id} if any(ids) else is_upgrade and not result.reran
        heard = {
            (owner, destination)
            for entry in before
            for owner in entry.owners
            for destination in Destination
            if entry.cause in ledger.account(owner).at(destination).topics
        }
        if not (is_same and heard and result.failed):
            continue
        causes = {entry.cause for entry in before}
        pairs = {(owner, entry.cause) for entry in before for owner in entry.owners}
        for owner, cause in sorted(
            {(o, f.cause) for f in result.lasting for o in owners(f, rules)}
        ):
            # Between upgrades, a known cause gets a new owner only because the rules were changed.
            if (owner, cause) in pairs or (cause in causes and not is_upgrade) or "" in causes:
                continue
            places = [where for where in Destination if (owner, where) in heard]
            # A log that has only now turned up is read for the first time, and is news to others.
            reread += [] if places or causes == {NO_LOG_CAUSE} else [(result.commit, owner, cause)]
            for destination in places:
                told = ledger.account(owner).at(destination)
                topics = tuple(dict.fromkeys([*told.topics, cause]))[:MAX_CAUSES]
                ledger = ledger.with_told(owner, destination, replace(told, topics=topics))
    return replace(ledger, reread=tuple(dict.fromkeys(reread))[:MAX_REREAD], reading=READING)


def with_new_reading(ledger: Ledger, found: Mapping[int, Sequence[Failure]]) -> Ledger:
    """Counts the causes that this release finds in an already reported log as heard.

    `found` has the failures of each job that was read again, by its id.
    """
    for entry in ledger.seen:
        failures = found.get(entry.job_id, ())
        causes = {failure.cause for failure in failures if entry.test in (failure.test, None)}
        for owner, where in product(entry.owners, Destination):
            told = ledger.account(owner).at(where)
            if entry.cause in told.topics and causes.difference(told.topics):
                topics = tuple(dict.fromkeys([*told.topics, *sorted(causes)]))[: MAX_CAUSES - 1]
                ledger = ledger.with_told(owner, where, replace(told, topics=topics))
    return ledger
