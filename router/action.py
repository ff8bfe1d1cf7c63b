"""The GitHub Action: `python -m router.action`, steered by action.yml through the environment."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from router.cli import guarded
from router.cli.outcome import decision_lines, outcome_markdown, outcome_text
from router.cli.output import emit, finish, warn
from router.cli.remote import make_runtime
from router.model.errors import RouterError, ServiceError
from router.reconcile import Outcome, Runtime, Target, reconcile
from router.reconcile.outcome import joined
from router.reconcile.services import Services
from router.reconcile.targets import targets_of_event
from router.render.markup import GITHUB
from router.services.github.repository import Repository
from router.sources.posts import own_ledger

# GitHub drops a step summary of more than 1 MiB without a word.
MAX_SUMMARY_BYTES = 1_000_000
# A schedule wakes the pull requests whose summary changed within this, plus the longest
# escalation delay.
WAKE_WINDOW = timedelta(days=8)
# The most jobs that a matrix may have.
MAX_TARGETS = 256
RETRY_SECONDS = 20


class Work(msgspec.Struct, frozen=True):
    """What the `find` step hands to a `notify` step."""

    pr: int | None = None
    # The concurrency group: the head repository and branch, or "trunk".
    group: str = ""
    after_green: bool = False


def run_action(environment: Mapping[str, str], **overrides: Any) -> None:
    """`overrides` replace fields of the runtime, such as its clock."""
    step, send = (
        environment.get("INPUT_STEP", "notify"),
        environment.get("INPUT_SEND", "false").lower(),
    )
    if step not in ("find", "notify") or send not in ("true", "false"):
        raise RouterError("The input `step` is find or notify, and `send` is true or false.")
    repo = environment.get("GITHUB_REPOSITORY", "")
    if not repo:
        raise RouterError("This runs inside GitHub Actions. Elsewhere, use `owner-router notify`.")
    owners = environment.get("INPUT_OWNERS")
    runtime = make_runtime(Path(owners) if owners else None, send=send == "true" and step != "find")
    runtime = replace(runtime, environment=environment, **overrides)
    given = environment.get("INPUT_TARGET")
    work = [_decode(given)] if given else _find(runtime, repo, environment)

    if step == "find":
        repository = runtime.repository(repo)
        targets = msgspec.json.encode([_grouped(one, repository) for one in work]).decode()
        _append(environment.get("GITHUB_OUTPUT"), f"targets={targets}\n")
        return
    outcome = joined([_reconcile(runtime, repo, one) for one in work])
    emit(outcome_text(outcome, sent=runtime.send, colour=False))
    summary = "\n\n".join(_summary(outcome, sent=runtime.send)).encode()[:MAX_SUMMARY_BYTES]
    _append(environment.get("GITHUB_STEP_SUMMARY"), summary.decode(errors="ignore") + "\n")
    warn(outcome.warnings)
    finish(outcome.problems)


def _reconcile(runtime: Runtime, repo: str, work: Work) -> Outcome:
    """Tries twice, since a schedule finds only pull requests that already have a summary."""
    attempt = partial(reconcile, runtime, Target(repo, work.pr), after_green=work.after_green)
    try:
        if not (outcome := attempt()).retry:
            return outcome
    except ServiceError as error:
        if not error.transient:
            raise
    runtime.sleep(RETRY_SECONDS)
    return attempt()


def _decode(target: str) -> Work:
    try:
        return msgspec.json.decode(target, type=Work)
    except msgspec.DecodeError as error:
        raise RouterError(f"The input `target` is not one of find's targets: {error}.") from None


def _find(runtime: Runtime, repo: str, environment: Mapping[str, str]) -> list[Work]:
    event = environment.get("GITHUB_EVENT_NAME", "")
    if event in ("schedule", "workflow_dispatch"):
        return [Work(), *map(Work, _due(Services(runtime, repo)))][:MAX_TARGETS]
    path = environment.get("GITHUB_EVENT_PATH", "")
    try:
        payload: dict[str, Any] = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise RouterError(f"{path}: the event cannot be read ({error}).") from None
    is_green = (payload.get("workflow_run") or {}).get("conclusion") == "success"
    targets = targets_of_event(runtime.repository(repo), event, payload)
    return [Work(target.pr, after_green=is_green) for target in targets]


def _due(services: Services) -> list[int]:
    """The pull requests with a reminder, a mute's end or an undelivered ping that has come due."""
    config = services.load_config()
    delays = (team.escalate.after for team in config.rules.teams.values() if team.escalate)
    since = services.runtime.clock() - WAKE_WINDOW - max(delays, default=timedelta())
    return [
        int(comment.issue_url.rpartition("/")[2])
        for comment in services.repository.comments_since(since)
        if (ledger := own_ledger(comment, config.bots))
        and ledger.wake_at
        and ledger.wake_at <= services.now
    ]


def _grouped(work: Work, repository: Repository) -> Work:
    """A comment's event lacks the branch, and a ciflow tag's names another, so it is looked up."""
    if work.pr is None:
        return Work(group="trunk")
    head = repository.pull(work.pr).head
    return Work(work.pr, f"{head.repo.full_name if head.repo else ''}:{head.ref}", work.after_green)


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


if __name__ == "__main__":
    guarded(lambda: run_action(os.environ))
