"""The Action's two steps: `find` says where there is work, and `notify` does it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from router.action.catch_up import catch_up
from router.action.events import Event, work_of_event
from router.action.listings import LONGEST_RUN
from router.action.snapshot import ActionRuntime, Snapshot
from router.action.turns import CATCH_UP_EVENTS, Turns, read_turns
from router.action.work import BRANCH_GROUP, Work, as_matrix, branch_work, combined, decode_work
from router.cli.outcome import decision_lines, outcome_markdown, outcome_text
from router.cli.output import emit, finish, warn
from router.cli.remote import make_runtime
from router.model.errors import RouterError
from router.model.failure import Problem
from router.model.github import Run
from router.model.targets import BranchTarget
from router.reconcile import Freshness, Outcome, Runtime, reconcile
from router.reconcile.outcome import joined
from router.reconcile.services import Services
from router.render.markup import GITHUB, trimmed
from router.sources import posts
from router.sources.stacks import GHSTACK_BRANCH, Stack

# GitHub drops a step summary of more than 1 MiB without a word.
MAX_SUMMARY_BYTES = 1_000_000
# Most jobs need no labelled issues, so reading them for all pays only from this many jobs.
JOBS_SHARING_LABELS = 4


def run_action(environment: Mapping[str, str], **overrides: Any) -> None:
    """Runs the step that the inputs name. `overrides` are fields of the runtime, as its clock."""
    step = environment.get("INPUT_STEP", "notify")
    send = environment.get("INPUT_SEND", "false").lower()
    if step not in ("find", "notify") or send not in ("true", "false"):
        raise RouterError("The input `step` is find or notify, and `send` is true or false.")
    repo = environment.get("GITHUB_REPOSITORY", "")
    if not repo:
        raise RouterError("This runs inside GitHub Actions. Elsewhere, use `owner-router notify`.")
    owners, event = environment.get("INPUT_OWNERS"), Event(environment)
    runtime = ActionRuntime(
        environment=environment,
        send=send == "true" and step == "notify",
        rule_file=make_runtime(Path(owners), send=False).rule_file if owners else None,
        about=event.parts.repository,
        is_find=step == "find",
        **overrides,
    )
    (_find if step == "find" else _notify)(runtime, repo, event)


def _find(runtime: ActionRuntime, repo: str, event: Event) -> None:
    """Writes the output `targets` and, for a caller that can pass it on, `snapshot`."""
    services = Services(runtime, repo)
    jobs = as_matrix(_work(services, event, is_find=True))
    outputs = f"targets={msgspec.json.encode(jobs).decode()}\n"
    if jobs and "INPUT_SNAPSHOT" in runtime.environment:
        if len(jobs) >= JOBS_SHARING_LABELS:
            posts.labelled_issues(services.repository)
        pulls = {one.pr for job in jobs for one in (job, *job.more)}
        outputs += f"snapshot={runtime.snapshot.completed(services, pulls).packed()}\n"
    _append(runtime.environment.get("GITHUB_OUTPUT"), outputs)


def _notify(runtime: ActionRuntime, repo: str, event: Event) -> None:
    """Reconciles the input `target`, or else what the event is about."""
    environment = runtime.environment
    if target := environment.get("INPUT_TARGET"):
        work = decode_work(target)
        now = int(runtime.clock().timestamp())
        runtime.snapshot = Snapshot.unpacked(environment.get("INPUT_SNAPSHOT", ""), now)
        if work[0].group == BRANCH_GROUP:
            # The issues record who was pinged, and the job before this one may have changed them.
            runtime.snapshot.opened_by.clear()
            # The listing of pull requests may not have shown a merge yet.
            runtime.snapshot.pulls.clear()
        services = Services(runtime, repo)
        services.kept.adopt(runtime.snapshot.rules | runtime.snapshot.jobs)
        work = combined([*work, *_displaced(services, work[0])])
    else:
        work = _work(Services(runtime, repo), event, is_find=False)
    outcome = joined(list(_reconcile_all(runtime, repo, work, event.parts.workflow_run)))
    emit(outcome_text(outcome, sent=runtime.send, colour=False))
    summary = trimmed("\n\n".join(_summary(outcome, sent=runtime.send)), MAX_SUMMARY_BYTES)
    _append(environment.get("GITHUB_STEP_SUMMARY"), summary + "\n")
    warn(outcome.warnings)
    # A catch-up goes back only to the last one that succeeded, so unfinished work must fail it.
    put_off = [Problem(repo, "Some work was put off. A later run does it.")]
    finish(outcome.problems or put_off * outcome.retry)


def _work(services: Services, event: Event, *, is_find: bool) -> list[Work]:
    """The event's own work, and that of a catch-up if it is this run's turn.

    In a workflow without `find`, an event's job is in the concurrency group of the event's target,
    and so may touch no other.
    """
    if event.is_chatter:
        return []
    work, turns = list(work_of_event(services, event, only_news=is_find)), _turns(services)
    if turns.is_due(event.name) if is_find else event.name in CATCH_UP_EVENTS:
        since = turns.last_catch_up(on_events=is_find)
        if event.name == "workflow_dispatch":
            # A person asks for it when earlier runs sent nothing, as after a dry run.
            since = min(since, services.runtime.clock() - LONGEST_RUN)
        return combined([*work, *catch_up(services, since)])
    is_alone = is_find and turns.is_alone()
    return [replace(one, is_alone=is_alone) for one in combined(work)]


def _turns(services: Services) -> Turns:
    return read_turns(services.repository, services.runtime.environment, services.runtime.clock())


def _displaced(services: Services, first: Work) -> list[Work]:
    """The group's other work, if GitHub may have cancelled a waiting job in favour of this one."""
    if first.is_alone:
        return []
    if first.pr and first.group != BRANCH_GROUP:
        stack = Stack(services.repository, pull := services.repository.pull(first.pr))
        if not (GHSTACK_BRANCH.fullmatch(pull.head.ref) or stack.others):
            return []
    turns = _turns(services)
    if not turns.may_have_displaced_a_job():
        return []
    return catch_up(services, turns.last_catch_up(on_events=True), group=first.group)


def _reconcile_all(
    runtime: Runtime, repo: str, work: Sequence[Work], run: Run | None
) -> Iterator[Outcome]:
    """Reconciles each target, and the branches that follow from it. `run` is the event's.

    Follow-ups in other concurrency groups are left to the next catch-up, and so is what fails.
    """
    # A merged pull request goes first, since its base branch then opens an issue for its failures.
    queue = sorted(work, key=lambda one: not one.pr)
    for one in queue:
        try:
            outcome = reconcile(
                runtime,
                one.target(repo),
                after_green=one.after_green,
                runs=[run] if run and run.id in one.run_ids else [],
                freshness=Freshness(math.inf if one.is_screened else 0, one.run_ids, one.checked),
            )
        except RouterError as error:
            if len(queue) == 1:
                raise
            outcome = Outcome(problems=(Problem(str(one.target(repo)), str(error)),))
        if one.group == BRANCH_GROUP:
            names = {t.name for t in outcome.follow_ups if isinstance(t, BranchTarget)}
            names -= {queued.branch for queued in queue if not queued.pr}
            queue += map(branch_work, sorted(names))
        yield outcome


def _summary(outcome: Outcome, *, sent: bool) -> Iterator[str]:
    yield "## owner-router" + ("" if sent else " (dry run: nothing was sent)")
    yield from (f"⚠️ {GITHUB.code(f'{p.source}: {p.message}', 500)}" for p in outcome.problems)
    for report in outcome.reports:
        yield "\n".join(f"- {GITHUB.code(line, 500)}" for line in decision_lines(report, sent=sent))
    yield outcome_markdown(outcome)


def _append(path: str | None, text: str) -> None:
    if path:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
