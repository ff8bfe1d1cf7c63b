"""The Action's two steps: `find` says where there is work, and `notify` does it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from router.action.events import read_payload, run_of_event, work_of_event
from router.action.schedule import scheduled_work
from router.action.work import Work, as_matrix, decode_work
from router.cli.outcome import decision_lines, outcome_markdown, outcome_text
from router.cli.output import emit, finish, warn
from router.cli.remote import make_runtime
from router.model.errors import RouterError
from router.model.failure import Problem
from router.model.github import Run
from router.model.targets import BranchTarget, PullTarget
from router.reconcile import Freshness, Outcome, Runtime, reconcile
from router.reconcile.outcome import joined
from router.reconcile.services import Services
from router.render.markup import GITHUB, trimmed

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

    if given := environment.get("INPUT_TARGET"):
        first = decode_work(given)
        work = [first, *first.more]
    else:
        # A workflow with this step alone may have no schedule to make up for a run that is skipped.
        only_news = step == "find" or _event(environment) == "issue_comment"
        work = _find(Services(runtime, repo), environment, only_news=only_news)
    if step == "find":
        targets = msgspec.json.encode(as_matrix(work)).decode()
        _append(environment.get("GITHUB_OUTPUT"), f"targets={targets}\n")
        return
    run = run_of_event(_payload(environment)) if _event(environment) == "workflow_run" else None
    outcomes = [_reconcile(runtime, repo, one, run, is_alone=len(work) == 1) for one in work]
    outcome = joined(outcomes)
    emit(outcome_text(outcome, sent=runtime.send, colour=False))
    summary = trimmed("\n\n".join(_summary(outcome, sent=runtime.send)), MAX_SUMMARY_BYTES)
    _append(environment.get("GITHUB_STEP_SUMMARY"), summary + "\n")
    warn(outcome.warnings)
    # The schedule goes back only to its last run that succeeded, so unfinished work must fail it.
    put_off = [Problem(repo, "Some work was put off. A later scheduled run does it.")]
    finish(outcome.problems or put_off * outcome.retry)


def _event(environment: Mapping[str, str]) -> str:
    return environment.get("GITHUB_EVENT_NAME", "")


def _payload(environment: Mapping[str, str]) -> dict[str, Any]:
    return read_payload(environment.get("GITHUB_EVENT_PATH", ""))


def _find(services: Services, environment: Mapping[str, str], *, only_news: bool) -> list[Work]:
    if (event := _event(environment)) in ("schedule", "workflow_dispatch"):
        return scheduled_work(services)
    return work_of_event(services, event, _payload(environment), only_news=only_news)


def _reconcile(
    runtime: Runtime, repo: str, work: Work, run: Run | None, *, is_alone: bool
) -> Outcome:
    """`run` is the event's, which need not be fetched.

    The next scheduled run finds what fails here. It also finds the outcome's follow-ups, which
    belong to other concurrency groups, and so must not be done by this job.
    """
    runs = [run] if run and run.id in work.run_ids else []
    try:
        return reconcile(
            runtime,
            PullTarget(repo, work.pr) if work.pr else BranchTarget(repo),
            after_green=work.after_green,
            runs=runs,
            # The schedule looks into pull requests' unfinished runs, and names those with news.
            freshness=Freshness(math.inf if work.pr and work.run_ids else 0, work.run_ids),
        )
    except RouterError as error:
        if is_alone:
            raise
        return Outcome(problems=(Problem(f"#{work.pr}" if work.pr else "trunk", str(error)),))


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
