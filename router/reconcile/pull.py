"""Reconciles one pull request."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial

from msgspec.structs import replace

from router.deliver.order import Report
from router.model.accounts import CHATS
from router.model.errors import BrokenRulesError, MissingRulesError
from router.model.github import Comment, Pull
from router.model.ledger import READING, Ledger
from router.model.marker import has_marker
from router.model.targets import BranchTarget
from router.plan.commands import command_lines
from router.plan.continuity import with_new_reading
from router.plan.conversation import repliers
from router.plan.decide import Plan, decide
from router.plan.follow_ups import awaited_on_pull, branches_to_tell
from router.plan.notices import Subject
from router.plan.situation import Situation
from router.reconcile.judge import Judge, Judgement
from router.reconcile.outcome import Outcome, Prompt, outcome_of
from router.reconcile.services import Services
from router.reconcile.situation import read_situation
from router.services.parallel import pool
from router.sources import posts
from router.sources.ci import PullResults
from router.sources.config import Config
from router.sources.history import MAX_READ_AGAIN, read_again
from router.sources.kept import NO_RUN
from router.sources.pull_posts import read_pull_posts
from router.sources.runs import ALL_FRESH, JobReader
from router.sources.stacks import Stack
from router.triage.bumps import find_bumps


def reconcile_pull(services: Services, number: int, prompt: Prompt) -> Outcome:
    """Reads a pull request's results, judges them, decides, and sends what is missing."""
    repository, diagnostics = services.repository, services.diagnostics
    with pool() as threads:
        asked = threads.submit(repository.comments, number)
        pull = repository.pull(number)
        runs = services.ci.runs_of(
            pull, prompt.runs, prompt.freshness, has_files=bool(prompt.local)
        )
    comments, subject = asked.result(), subject_of(repository.name, pull)
    if prompt.local and not pull.head.sha.startswith(prompt.commit.lower()):
        diagnostics.warnings.append(
            f"A newer push has replaced {prompt.commit}, so its files are left out."
        )
        prompt = replace(prompt, local=None)
    stack = Stack(repository, pull, comments)
    source = PullResults(services.ci, pull, stack, runs, prompt.local, prompt.freshness)
    actions = source.actions
    is_green = actions.is_green(prompt.after_green) and not (prompt.local or pull.locked)
    if is_green and _is_quiet(comments) and not _has_red_check(services, source):
        # Most events end here, having cost three requests and at most one for the rules.
        return outcome_of([Report(subject=subject)], (), diagnostics)

    with pool() as threads:
        if _is_quiet(comments):
            threads.submit(actions.prefetch)
        config = services.load_config(comments)
    read_posts = partial(read_pull_posts, repository, pull, comments, config.bots)
    comments, summary, ledger, stand_in = read_posts(posts.OwnIssues())
    is_commanded = any(command_lines(c) and c.id not in ledger.answered for c in comments)
    if is_commanded or (ledger.wake_at and ledger.wake_at <= services.now):
        # A command is about all that its author could see, and a reminder has to be deserved now.
        actions.freshness = ALL_FRESH
    judge = Judge(services, config, pull, stack)
    expects_failures = any(r.id in prompt.freshness.news and not r.passed for r in runs)
    judged = judge.judge(source, ledger, pull.head.sha, expects_failures)
    if not summary and number in judged.issues.stand_ins:
        comments, summary, ledger, stand_in = read_posts(judged.issues)
    ledger = _with_new_reading(services, config, ledger, judged)
    ledger = services.with_cache(ledger, [NO_RUN, *(run.id for run in actions.runs)])

    situation = read_situation(
        services, config, subject, judged.results, ledger, comments, prompt.clicks
    )
    situation = with_judgement(situation, judged, pull)
    plan = decide(judged.results, situation)
    with ExitStack() as locks:
        if plan.pings or plan.reruns or (plan.red_jobs and summary is None):
            situation = _at_the_last_moment(services, config, situation, plan, stack, locks)
            plan = decide(judged.results, situation)
        report = services.carry_out(plan, summary, config, stand_in)
    branches = branches_to_tell(
        report.ledger, situation, judged.issues.history, judged.issues.incidents
    )
    follow_ups = [BranchTarget(repository.name, name) for name in branches]
    return replace(
        outcome_of([report], report.failures, diagnostics, follow_ups),
        states=report.states,
        teams=tuple(config.rules.teams),
        repository_url=situation.repository_url,
        repository_id=repository.about.id,
        repliers=repliers(situation, report.ledger),
        awaited=awaited_on_pull(report.ledger),
    )


def subject_of(repo: str, pull: Pull) -> Subject:
    return Subject(
        repo=repo,
        number=pull.number,
        title=pull.title,
        url=pull.html_url,
        commit=pull.head.sha,
        author=pull.author,
        author_is_bot=pull.user is not None and pull.user.type == "Bot",
        trunk=pull.base.ref,
        draft=pull.draft,
        closed=pull.state == "closed",
        merged=pull.merged_at is not None,
    )


def with_judgement(situation: Situation, judged: Judgement, pull: Pull) -> Situation:
    return replace(
        situation,
        changed=judged.changed,
        facts=judged.facts,
        merge=judged.merge,
        history=judged.history,
        sevs=judged.sevs,
        bumps=find_bumps(pull, judged.files, situation.rules.pins),
    )


def _with_new_reading(
    services: Services, config: Config, ledger: Ledger, judged: Judgement
) -> Ledger:
    """Reads the logs that an earlier release pinged for, where a later push has replaced them."""
    if ledger.reading >= READING:
        return ledger
    reader = JobReader(services.ci.actions, config.ownership)
    present = {result.job_id for result in judged.results}
    jobs = {(e.job, e.job_id, e.run) for e in ledger.seen if e.job_id not in present}
    found = {job[1]: read_again(reader, *job) for job in sorted(jobs)[-MAX_READ_AGAIN:]}
    return with_new_reading(ledger, found)


def _has_red_check(services: Services, source: PullResults) -> bool:
    """Whether an outside check has failed. Broken rules are left for a real failure to report."""
    with suppress(BrokenRulesError, MissingRulesError):
        rules = services.rules_with_checks()
        return rules is not None and source.has_red_check(rules)
    return False


def _is_quiet(comments: Sequence[Comment]) -> bool:
    """Whether the bot has said nothing here, and nobody has asked it for anything."""
    return not any(has_marker(comment.body) or command_lines(comment) for comment in comments)


def _at_the_last_moment(
    services: Services,
    config: Config,
    situation: Situation,
    plan: Plan,
    stack: Stack,
    locks: ExitStack,
) -> Situation:
    """Adds what can still withhold a due ping: a newer push, the stack, today's faults.

    Other pull requests may be about to tell the same people the same thing. Where that can happen,
    a lock is held from this look until the ping is recorded.
    """
    repository, subject = services.repository, situation.subject
    faults = any(notice.faults for notice, where in plan.pings if where in CHATS)
    others = stack.others if any(notice.owed for notice, _ in plan.pings) else []
    if faults or others:
        locks.enter_context(services.runtime.lock(f"{repository.name.lower()} shared pings"))
    for other in others:
        services.late_posts.refuse_if_awaited(other)
    if services.runtime.send and subject.number:
        # Reading the logs takes a while, in which the author may push or close.
        latest = subject_of(repository.name, repository.pull(subject.number))
        subject = replace(latest, commit=subject.commit, superseded=latest.commit != subject.commit)
    return replace(
        situation,
        subject=subject,
        stack=posts.ledgers_of(repository, others, config.bots),
        told_today={chat.where: chat.faults_told(plan) for chat in services.chats},
    )
