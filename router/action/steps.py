"""The Action's two steps: `find` says where there is work, and `notify` does it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from router.action.catch_up import catch_up
from router.action.events import Event, work_of_event
from router.action.runs import LONGEST_RUN
from router.action.turns import CATCH_UP_EVENTS, Turns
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
from router.sources.stacks import GHSTACK_BRANCH, Stack

# GitHub drops a step summary of more than 1 MiB without a word.
MAX_SUMMARY_BYTES = 1_000_000


def run_action(environment: Mapping[str, str], **overrides: Any) -> None:
    """`overrides` replace fields of the runtime, such as its clock."""
    step = environment.get("INPUT_STEP", "notify")
    send = environment.get("INPUT_SEND", "false").lower()
    if step not in ("find", "notify") or send not in ("true", "false"):
        raise RouterError("The input `step` is find or notify, and `send` is true or false.")
    repo = environment.get("GITHUB_REPOSITORY", "")
    if not repo:
        raise RouterError("This runs inside GitHub Actions. Elsewhere, use `owner-router notify`.")
    owners = environment.get("INPUT_OWNERS")
    runtime = make_runtime(Path(owners) if owners else None, send=send == "true" and step != "find")
    runtime = replace(runtime, environment=environment, **overrides)

    services, event = Services(runtime, repo), Event(environment)
    services.repository.learn(event.parts.repository)
    turns = Turns(services.repository, environment, runtime.clock())
    if given := environment.get("INPUT_TARGET"):
        work = decode_work(given)
        work += [] if work[0].is_alone else _displaced(services, turns, work[0])
    else:
        work = _find(services, event, turns, has_own_job=step == "find")
    if step == "find":
        targets = msgspec.json.encode(as_matrix(combined(work))).decode()
        _append(environment.get("GITHUB_OUTPUT"), f"targets={targets}\n")
        return
    outcome = joined(list(_reconcile_all(runtime, repo, combined(work), event.parts.workflow_run)))
    emit(outcome_text(outcome, sent=runtime.send, colour=False))
    summary = trimmed("\n\n".join(_summary(outcome, sent=runtime.send)), MAX_SUMMARY_BYTES)
    _append(environment.get("GITHUB_STEP_SUMMARY"), summary + "\n")
    warn(outcome.warnings)
    # A catch-up goes back only to the last one that succeeded, so unfinished work must fail it.
    put_off = [Problem(repo, "Some work was put off. A later run does it.")]
    finish(outcome.problems or put_off * outcome.retry)


def _find(services: Services, event: Event, turns: Turns, *, has_own_job: bool) -> list[Work]:
    """Without a job for `find`, an event's job may touch nothing but the event's own target."""
    if event.is_chatter:
        return []
    work = list(work_of_event(services, event, only_news=has_own_job))
    if event.name in CATCH_UP_EVENTS or (has_own_job and turns.is_ours()):
        since = turns.last_catch_up(on_events=has_own_job)
        if event.name == "workflow_dispatch":
            # A person asks for it when earlier runs sent nothing, as after a dry run.
            since = min(since, services.runtime.clock() - LONGEST_RUN)
        work += catch_up(services, since)
    return work


def _displaced(services: Services, turns: Turns, first: Work) -> list[Work]:
    """The rest of the group's work, if GitHub may have cancelled its job in favour of this one."""
    if first.pr and first.group != BRANCH_GROUP:
        stack = Stack(services.repository, pull := services.repository.pull(first.pr))
        if not (GHSTACK_BRANCH.fullmatch(pull.head.ref) or stack.others):
            return []
    if not turns.may_have_displaced_a_job():
        return []
    return catch_up(services, turns.last_catch_up(on_events=True), group=first.group)


def _reconcile_all(
    runtime: Runtime, repo: str, work: Sequence[Work], run: Run | None
) -> Iterator[Outcome]:
    """`run` is the event's, which need not be fetched.

    Follow-ups in other concurrency groups are left to the next catch-up, and so is what fails.
    """
    # A merged pull request goes before the branch that takes its failures up.
    queue = sorted(work, key=lambda one: not one.pr)
    for one in queue:
        try:
            outcome = reconcile(
                runtime,
                one.target(repo),
                after_green=one.after_green,
                runs=[run] if run and run.id in one.run_ids else [],
                freshness=Freshness(math.inf if one.is_screened else 0, one.run_ids),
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
