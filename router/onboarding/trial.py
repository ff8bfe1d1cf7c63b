"""`check --online --send`: tries each write and a log's download against the real services."""

import secrets
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from router.deliver.chat import Chat
from router.model.diagnostics import Diagnostics
from router.model.errors import GoneError, NotFoundError, RouterError, ServiceError
from router.model.failure import Problem
from router.model.inert import plain, shorten
from router.parse import parse_stream
from router.reconcile import Runtime
from router.render.wording import counted
from router.rules import Rules
from router.services.github.repository import Repository

# Logs expire, so a few are tried.
MAX_LOGS = 5


def run_trial(
    runtime: Runtime, rules: Rules, repo: str, pull: int, report: Callable[[str], None]
) -> list[Problem]:
    """Tries the pull request, a log and each channel, and returns the problems.

    `report` is called with one line for each of these places, which lists the steps that worked.
    """
    repository = runtime.repository(repo)
    if rules.repository and not repository.is_called(rules.repository):
        raise RouterError(f"The rules are for {rules.repository}, so --send is refused on {repo}.")
    # Issues take comments by the same route, so a wrong number must stop here.
    repository.pull(pull)
    # The id sets this message apart from an earlier trial's, when a lost answer is looked up.
    first = f"Test message {secrets.token_hex(3)} from owner-router. Nobody needs to act."
    edited = f"{first} It was edited as part of the test, and can be deleted."
    login = runtime.github.login(repository.client.retries)
    trials = {
        f"Pull request #{pull}, as {login}": _comment(repository, pull, first, edited),
        "A failed job's log": _read_log(repository),
    }
    for chat in runtime.chats(repo, runtime.retry_policy(), Diagnostics()):
        # Teams that share a channel share its label, and so one message.
        for channel in chat.channels(rules).values():
            trials[chat.label(channel)] = _chat_message(chat, channel, first, edited)
    problems = []
    for place, steps in trials.items():
        done = []
        try:
            for step in steps:
                done.append(step)
        except ServiceError as error:
            done.append("FAILED")
            problems.append(Problem(place, str(error)))
        report(f"{place}: {', '.join(done)}")
    return problems


def _comment(repository: Repository, pull: int, first: str, edited: str) -> Iterator[str]:
    comment = repository.create_comment(pull, first)
    yield "posted"
    repository.edit_comment(comment.id, edited)
    yield "edited"
    if not any(c.id == comment.id and c.body == edited for c in repository.comments(pull)):
        raise ServiceError(
            "The comment was changed or deleted, so pings would repeat. "
            "Make other bots leave this login's comments alone."
        )
    yield "read back"


def _chat_message(chat: Chat, channel: str, first: str, edited: str) -> Iterator[str]:
    if not chat.is_on:
        raise ServiceError(f"{chat.variable} is not set. Set it, or run `owner-router setup`.")
    yield from chat.trial(channel, first, edited)


def _read_log(repository: Repository) -> Iterator[str]:
    runs = islice(repository.runs(status="failure"), MAX_LOGS)
    failed = (job for run in runs for job in repository.jobs(run.id) if job.failed)
    for job in islice(failed, MAX_LOGS):
        try:
            parsed = repository.read_log(
                job.id, partial(parse_stream, source="the log", failed=True)
            )
        except (GoneError, NotFoundError):
            continue
        if parsed.problems:
            raise ServiceError(f"{job.name}: {parsed.problems[0].message}")
        yield f"read that of {job.name}"
        yield f"found {counted(len(parsed.findings), 'failure')}"
        for finding in parsed.findings[:1]:
            named = " - ".join(filter(None, (finding.test, finding.message)))
            yield f"first {shorten(plain(named), 200)}"
        return
    yield "not tried, since no recent failed job still has one"
