"""Reconciles one pull request."""

from collections.abc import Sequence

from msgspec.structs import replace

from router.model.github import Pull, Run
from router.model.ledger import Click, Ledger
from router.plan.claims import claims_of, still_shared
from router.plan.commands import command_lines
from router.plan.notices import Subject
from router.plan.plan import make_plan
from router.plan.progress import is_open, track, with_local
from router.reconcile.findings import LocalFiles, from_files, from_runs
from router.reconcile.outcome import Outcome, Report
from router.reconcile.session import Session
from router.services.parallel import pool
from router.sources.actions import posts
from router.sources.actions.attempts import is_ci, may_hold_failures


def reconcile_pull(
    session: Session,
    number: int,
    clicks: Sequence[Click],
    local: LocalFiles | None,
    after_green: bool,
) -> Outcome:
    repository = session.repository
    with pool() as threads:
        asked = threads.submit(repository.comments, number)
        pull = repository.pull(number)
        runs = [] if local else [r for r in repository.runs(head_sha=pull.head.sha) if is_ci(r)]
    comments = asked.result()

    suspect = [run for run in runs if may_hold_failures(run)]
    # An unfinished run will bring an event of its own.
    is_green = all(run.passed or (after_green and run.pending) for run in suspect)
    is_quiet = not posts.any_marker(comments) and not any(map(command_lines, comments))
    if is_green and is_quiet and not local:
        # Most events end here, having cost three requests.
        return session.outcome([Report(subject=subject_of(session, pull))])
    own = posts.read_posts(comments, session.bots()) if posts.any_marker(comments) else None
    ledger = own.ledger if own else Ledger()

    if local:
        findings = from_files(session, pull, local, ledger)
        ledger = with_local(ledger, findings.results, pull.head.sha)
    else:
        wanted = [run for run in runs if run in suspect or _is_watched(run, ledger)]
        findings = from_runs(session, pull, pull.head.sha, wanted)
    claims = claims_of(findings.results, findings.changed, session.rules, ledger.shared)
    seen = track(ledger.seen, findings.results, session.rules)
    ledger = replace(ledger, seen=seen, shared=still_shared(ledger.shared, claims))

    subject = subject_of(session, pull)
    if claims and session.runtime.send:
        # Reading the logs took a while.
        latest = repository.pull(number)
        is_superseded = latest.head.sha != pull.head.sha
        subject = replace(
            subject_of(session, latest), commit=pull.head.sha, superseded=is_superseded
        )
    situation = session.situation(subject, claims, ledger, comments, clicks)
    if any(claim.excuse is None for claim in claims):
        stack = posts.stack_below(repository, pull, comments, session.bots())
        situation = replace(situation, stack=stack)
    plan = make_plan(claims, findings.results, situation, findings.background)
    report = session.carry_out(plan, own.summary if own else None)
    return session.outcome([report], report.failures)


def subject_of(session: Session, pull: Pull) -> Subject:
    return Subject(
        repo=session.repository.name,
        number=pull.number,
        title=pull.title,
        url=pull.html_url,
        commit=pull.head.sha,
        author=pull.author,
        trunk=pull.base.ref,
        draft=pull.draft,
        closed=pull.state == "closed",
    )


def _is_watched(run: Run, ledger: Ledger) -> bool:
    """A green run matters only where one of its jobs was red before."""
    return any(is_open(seen) and seen.job.startswith(f"{run.name} / ") for seen in ledger.seen)
