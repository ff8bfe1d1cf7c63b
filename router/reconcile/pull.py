"""Reconciles one pull request."""

from collections.abc import Sequence

from msgspec.structs import replace

from router.deliver.order import Report
from router.model.github import ChangedFile, Comment, Pull
from router.model.ledger import Click, has_marker
from router.plan.commands import command_lines
from router.plan.decide import decide
from router.plan.notices import Subject
from router.plan.progress import with_local
from router.reconcile.judge import judge
from router.reconcile.services import Services
from router.reconcile.situation import read_situation
from router.services.parallel import pool
from router.sources import posts
from router.sources.actions.source import ActionsSource
from router.sources.local import FileSource, LocalFiles
from router.sources.source import Source
from router.triage.bumps import find_bumps


def reconcile_pull(
    services: Services,
    number: int,
    clicks: Sequence[Click],
    local: LocalFiles | None,
    after_green: bool,
) -> Report:
    repository, diagnostics = services.repository, services.diagnostics
    with pool() as threads:
        asked = threads.submit(repository.comments, number)
        pull = repository.pull(number)
        source: Source = (
            FileSource(local, pull, diagnostics)
            if local
            else ActionsSource.of(services.logs, pull, after_green)
        )
    comments, subject = asked.result(), subject_of(repository.name, pull)
    if source.is_green and _is_quiet(comments):
        # Most events end here, having cost three requests.
        return Report(subject=subject)

    with pool() as threads:
        listed = threads.submit(repository.changed_files, number)
        config = services.load_config()
    files = listed.result()
    summary, ledger = posts.read_posts(comments, config.bots)
    results, sevs = judge(services, config, pull, files, source, ledger)
    if local:
        ledger = with_local(ledger, results, pull.head.sha)

    if services.runtime.send and any(result.failures for result in results):
        subject = _as_it_stands(services, pull)
    situation = replace(
        read_situation(services, config, subject, results, ledger, comments, clicks),
        changed=changed_paths(files),
        sevs=sevs,
        bumps=find_bumps(pull, files, config.rules.pins),
    )
    plan = decide(results, situation)
    if any(notice.owed for notice in plan.notices):
        stack = posts.stack_below(repository, pull, comments, config.bots)
        plan = decide(results, replace(situation, stack=stack)) if stack else plan
    return services.carry_out(plan, summary, config)


def subject_of(repo: str, pull: Pull) -> Subject:
    return Subject(
        repo=repo,
        number=pull.number,
        title=pull.title,
        url=pull.html_url,
        commit=pull.head.sha,
        author=pull.author,
        trunk=pull.base.ref,
        draft=pull.draft,
        closed=pull.state == "closed",
    )


def changed_paths(files: Sequence[ChangedFile]) -> list[str]:
    return [name for file in files for name in (file.filename, file.previous_filename) if name]


def _is_quiet(comments: Sequence[Comment]) -> bool:
    """The bot has said nothing here, and nobody has asked it for anything."""
    return not any(has_marker(comment.body) or command_lines(comment) for comment in comments)


def _as_it_stands(services: Services, pull: Pull) -> Subject:
    """Reading the logs takes a while, in which the author may push or close."""
    latest = services.repository.pull(pull.number)
    subject = subject_of(services.repository.name, latest)
    return replace(subject, commit=pull.head.sha, superseded=latest.head.sha != pull.head.sha)
