"""What the commands that talk to GitHub share."""

import os
from pathlib import Path

import click

from router.cli import options
from router.reconcile import Runtime
from router.sources import checkout

repo_option = options.repo_option("The repository.", required=True)
owners_option = click.option(
    "--owners",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Local rules. Default: owners.yaml or .github/owners.yaml on the default branch.",
)
send_option = click.option(
    "--send", is_flag=True, help="Post. Without it nothing is written anywhere."
)


def make_runtime(owners: Path | None, *, send: bool, root: Path | None = None) -> Runtime:
    rule_file = (
        checkout.read_rules(owners, checkout.checkout_around(owners.parent)) if owners else None
    )
    return Runtime(environment=os.environ, send=send, rule_file=rule_file, checkout=root)
