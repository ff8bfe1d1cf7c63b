"""Standard output carries results, standard error everything else."""

import os
import sys
from collections.abc import Iterable, Sequence

import click

from router.model.credentials import redact
from router.model.failure import Problem
from router.model.inert import plain


def use_colour() -> bool:
    """Whether the output is a terminal that wants colour. See https://no-color.org."""
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def terminal_width() -> int | None:
    """The terminal's columns, or None for a pipe or a file, where lines are left whole."""
    try:
        return os.get_terminal_size(sys.stdout.fileno()).columns or None
    except OSError:
        return None


def emit(result: str) -> None:
    # A console that lacks a character shows a stand-in, and the rest of the result.
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(redact(result).encode(encoding, "replace").decode(encoding))


def complain(message: str, label: str = "error") -> None:
    first, *rest = map(plain, redact(message).splitlines() or [""])
    click.echo("\n  ".join([f"{label}: {first}", *rest]), err=True)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        complain(message, "warning")


def finish(problems: Sequence[Problem]) -> None:
    """Report what could not be read or delivered, and exit with 1 if there is any."""
    for problem in problems:
        complain(f"{problem.source}: {problem.message}")
    if problems:
        raise SystemExit(1)
