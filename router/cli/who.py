"""`owner-router who`: the owners of paths and tests."""

import os
from pathlib import Path

import click

from router.attribute.who import Owner, owner_of
from router.cli import options
from router.cli.output import emit, use_colour
from router.model.inert import plain
from router.render.json import json_document
from router.render.terminal import Style, paint
from router.sources.files import find_checkout, local_ownership

_EXAMPLES = """\b
Examples:
  owner-router who backends/arm/process_node.py
  owner-router who 'tests/suite/test_add.py::test_add[arm_tosa_fp]'
  git diff --name-only main | xargs owner-router who
"""


@click.command(epilog=_EXAMPLES)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.format_option("text", "json")
@options.owners_option
@options.repo_root_option
def who(
    paths: tuple[str, ...], output_format: str, owners: Path | None, repo_root: Path | None
) -> None:
    """Show who owns a path or a test, and by which rule.

    A path is taken from the repository's root, and need not exist.
    """
    _, root = find_checkout(owners, repo_root)
    ownership = local_ownership(owners, repo_root)
    found = [owner_of(_from_root(path, root), ownership) for path in paths]
    if output_format == "json":
        emit(json_document(owners=found))
    else:
        emit("\n".join(_describe(owner, colour=use_colour()) for owner in found))


def _from_root(query: str, root: Path) -> str:
    """Makes an absolute path, or one that exists in the current subfolder, relative to the root."""
    name, separator, test = query.partition("::")
    whole = Path(os.path.normpath(Path(name).absolute()))
    meant_here = Path(name).is_absolute() or (Path.cwd() != root and os.path.lexists(name))
    if meant_here and whole.is_relative_to(root):
        return whole.relative_to(root).as_posix() + separator + test
    return query


def _describe(owner: Owner, *, colour: bool) -> str:
    rows = [
        ("team", ", ".join(owner.teams), Style.TEAM),
        ("cc", " ".join(owner.cc), Style.GREEN),
        ("rule", owner.reason, Style.DIM),
    ]
    lines = [paint(plain(owner.test or owner.path), Style.BOLD, colour=colour)]
    lines += [
        f"  {label:<4}  {paint(plain(text), style, colour=colour)}"
        for label, text, style in rows
        if text
    ]
    return "\n".join(lines)
