"""Standard output carries results, standard error everything else."""

from collections.abc import Sequence

import click

from router.credentials import redact
from router.inert import plain
from router.model import Problem


def emit(result: str) -> None:
    click.echo(redact(result))


def complain(message: str, label: str = "error") -> None:
    first, *rest = map(plain, redact(message).splitlines() or [""])
    click.echo("\n  ".join([f"{label}: {first}", *rest]), err=True)


def finish(problems: Sequence[Problem]) -> None:
    """Report what could not be read or delivered, and exit with 1 if there is any."""
    for problem in problems:
        complain(f"{problem.source}: {problem.message}")
    if problems:
        raise SystemExit(1)
