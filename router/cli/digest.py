"""`owner-router digest`: per team, what never earned a ping."""

from pathlib import Path

import click

from router.cli import options, remote
from router.cli.output import emit, finish, use_colour, warn
from router.model.accounts import CHATS
from router.model.errors import RouterError
from router.reconcile.outcome import outcome_of
from router.reconcile.services import Services
from router.render.digest import digest_text
from router.render.json import json_document
from router.reports import digest as digesting


@click.command()
@remote.repo_option
@click.option(
    "--days",
    type=click.IntRange(1, 90),
    default=7,
    show_default=True,
    metavar="N",
    help="How far back.",
)
@remote.send_option
@options.format_option("text", "json", *CHATS)
@remote.owners_option
def digest(repo: str, days: int, send: bool, output_format: str, owners: Path | None) -> None:
    """List what never earned a ping, per team.

    Flaky tests, unstable jobs, each watched branch's open issues and red jobs, and failing tests
    in jobs that stay green. With --send, each team's part goes to its chat channels.
    """
    services = Services(remote.make_runtime(owners, send=send), repo)
    if send and not any(chat.is_on for chat in services.chats):
        variables = " or ".join(chat.variable for chat in services.chats)
        raise RouterError(f"A digest is sent to chats only. Set {variables}, or leave out --send.")
    config = services.load_config()
    digests = digesting.gather(services, config, days)
    day = services.runtime.clock().date()
    messages = {}
    for chat in services.chats:
        posts = chat.digest_messages(digests, config.rules, repo, days)
        messages[chat.where.value] = [message.as_json for message in posts]
        for message in posts if send and chat.is_on else ():
            chat.post_once(
                message, f"digest/{services.repository.name}/{message.team}/{day}/{days}"
            )
    outcome = outcome_of((), (), services.diagnostics)
    if output_format == "json":
        emit(json_document(digests=digests, problems=outcome.problems))
    elif output_format in messages:
        emit(json_document(messages=messages[output_format]))
    else:
        emit(digest_text(digests, days, colour=use_colour()))
    warn(outcome.warnings)
    finish(outcome.problems)
