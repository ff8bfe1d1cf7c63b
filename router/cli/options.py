"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

owners_option = click.option(
    "--owners",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="The rules. Default: the nearest owners.yaml or .github/owners.yaml upward.",
)
repo_root_option = click.option(
    "--repo-root",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The checkout that gives the file list and CODEOWNERS. Default: the one with the rules.",
)
job_option = click.option(
    "--job", metavar="NAME", help="The CI job that wrote the inputs, for `jobs` rules."
)
baseline_option = click.option(
    "--baseline",
    multiple=True,
    metavar="FILE|DIR",
    help="Logs or reports of the base branch, to tell new failures from old. Can be repeated.",
)


def repo_option(help_text: str, *, required: bool = False) -> Callable[[Command], Command]:
    """The --repo option. It takes a repository's address too, and passes OWNER/NAME."""
    return click.option(
        "--repo", required=required, metavar="OWNER/NAME", callback=_owner_and_name, help=help_text
    )


def _owner_and_name(
    _context: click.Context, _option: click.Parameter, value: str | None
) -> str | None:
    if value is None:
        return None
    found = re.fullmatch(
        r"(?:https://[^/]+/)?([\w.-]+/[\w.-]+?)(?:\.git)?/?", value.strip(), re.ASCII
    )
    if not found:
        raise click.BadParameter("write it as OWNER/NAME, such as pytorch/executorch.")
    return found[1]


def format_option(*formats: str) -> Callable[[Command], Command]:
    """The --format option, which is passed as `output_format`. The first format is the default."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(formats, case_sensitive=False),
        default=formats[0],
        show_default=True,
        help="How to print the result.",
    )
