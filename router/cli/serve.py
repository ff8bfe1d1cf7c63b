"""`owner-router serve`: take GitHub's webhooks and Slack's clicks."""

from importlib.util import find_spec
from pathlib import Path

import click

from router.model.errors import RouterError
from router.sources import checkout

_EXTRA = ("dbos", "jinja2", "prometheus_client", "starlette", "structlog", "uvicorn")
_LONGEST_WAIT_SECONDS = 24 * 3600


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8080,
    show_default=True,
    metavar="PORT",
    help="The port to listen on; 0 picks a free one.",
)
@click.option(
    "--group-wait",
    type=float,
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long to gather a pull request's events into one reconcile.",
)
@click.option("--send", is_flag=True, help="Write to GitHub and the chats. Without it, a dry run.")
@click.option(
    "--owners",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="The rules for every repository. Default: each one's own, from its default branch.",
)
def serve(host: str, port: int, group_wait: float, send: bool, owners: Path | None) -> None:
    """Run the webhook server.

    Needs GITHUB_WEBHOOK_SECRET, and GITHUB_TOKEN or GITHUB_APP_ID with GITHUB_APP_PRIVATE_KEY.
    Events are stored in DATABASE_URL, by default the file owner-router.db.
    """
    if not 0 <= group_wait <= _LONGEST_WAIT_SECONDS:
        raise click.UsageError(f"--group-wait takes 0 to {_LONGEST_WAIT_SECONDS} seconds.")
    if not all(map(find_spec, _EXTRA)):
        raise RouterError(
            "The server's packages are not installed. Install owner-router again with the "
            "[server] extra: in a checkout, `pip install '.[server]'`."
        )
    from router.server.main import run_server

    rule_file = checkout.read_rules(owners, Path.cwd()) if owners else None
    run_server(host=host, port=port, group_wait=group_wait, send=send, rule_file=rule_file)
