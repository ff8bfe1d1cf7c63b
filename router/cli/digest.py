"""`owner-router digest`: per team, what never earned a ping."""

from pathlib import Path

import click

from router.cli import options, remote
from router.cli.output import emit, finish, use_colour, warn
from router.model.errors import RouterError
from router.reconcile.outcome import outcome_of
from router.reconcile.services import Services
from router.render.digest import digest_message, digest_text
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
@options.format_option("text", "json", "slack")
@remote.owners_option
def digest(repo: str, days: int, send: bool, output_format: str, owners: Path | None) -> None:
    """List what never earned a ping, per team.

    Flaky tests, unstable jobs, open incidents, and failing tests in jobs that stay green.
    With --send, each team's part goes to its Slack channel.
    """
    services = Services(remote.make_runtime(owners, send=send), repo)
    if send and services.slack.client is None:
        raise RouterError(
            "A digest is sent to Slack only. Set SLACK_BOT_TOKEN, or leave out --send."
        )
    config = services.load_config()
    digests = digesting.gather(services, config, days)
    teams = config.rules.teams
    messages = [
        digest_message(found, repo, days, slack.channel)
        for found in digests
        if found.owner in teams and (slack := teams[found.owner].slack)
    ]
    if send:
        digesting.send(services, messages, days)
    outcome = outcome_of((), (), services.diagnostics)
    if output_format == "json":
        emit(json_document(digests=digests, problems=outcome.problems))
    elif output_format == "slack":
        emit(json_document(messages=messages))
    else:
        emit(digest_text(digests, days, colour=use_colour()))
    warn(outcome.warnings)
    finish(outcome.problems)
