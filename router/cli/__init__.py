"""The `owner-router` command. Each subcommand is a module, imported only when it runs."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from router.cli.output import complain
from router.cli.saved import use_saved
from router.model.errors import RouterError

COMMANDS = ("route", "who", "check", "init", "setup", "notify", "replay", "digest", "serve")
_USE_CREDENTIALS = ("notify", "replay", "digest", "serve")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"router.cli.{cmd_name}"), cmd_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="owner-router")
@click.pass_context
def cli(context: click.Context) -> None:
    """Route CI failures to their owners: the right team, the real error, once."""
    if context.invoked_subcommand in _USE_CREDENTIALS:
        use_saved()


def main() -> None:
    # Little here forms cycles, and Python's searches for them would be a seventh of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    guarded(lambda: cli(prog_name="owner-router"))


def _end_with_full_disk(error: OSError) -> NoReturn:
    where = error.filename or "The output or a temporary file"
    with suppress(OSError):
        complain(
            f"{where} could not be written: the disk is full. "
            "Free some space, or set TMPDIR to a folder on another disk, and run again."
        )
    # A normal exit would try to flush the output again, and print a second error.
    os._exit(2)


def guarded(work: Callable[[], object]) -> None:
    """Runs `work`. An error ends the process with a message and status 2, and no traceback."""
    try:
        work()
    except RouterError as error:
        complain(str(error))
        sys.exit(2)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            _end_with_full_disk(error)
        if os.environ.get("OWNER_ROUTER_DEBUG"):
            raise
        complain(
            f"internal error: {error!r}\n"
            "Please report it, with the traceback that OWNER_ROUTER_DEBUG=1 prints."
        )
        sys.exit(2)
