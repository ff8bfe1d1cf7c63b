"""`owner-router route`: who would be pinged with what, from local logs and reports."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from router.cli import options
from router.cli.output import emit, finish, terminal_width, use_colour, warn
from router.cli.progress import progress
from router.model.failure import Result
from router.rules import Rules
from router.rules.words import matches_words
from router.sources.files import STDIN, local_ownership, read_failures

_EXAMPLES = """\b
Examples:
  owner-router route job.log
  pytest 2>&1 | owner-router route
  gh run view RUN_ID --log-failed | owner-router route --format markdown
  owner-router route reports/ --baseline main-reports/
"""


@click.command(epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, metavar="[FILE|DIR|-]...")
@options.job_option
@options.baseline_option
@options.format_option("text", "json", "markdown", "slack")
@options.owners_option
@options.repo_root_option
def route(
    inputs: tuple[str, ...],
    job: str | None,
    baseline: tuple[str, ...],
    output_format: str,
    owners: Path | None,
    repo_root: Path | None,
) -> None:
    """Show who would be pinged for a log or report.

    Reads CI logs and JUnit XML, plain or in gzip or zip, from files, folders or standard input.
    Sends nothing and needs no token.
    """
    if not inputs and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError("Name a log, a JUnit report or a folder, or pipe one in.")
    inputs = inputs or (STDIN,)
    ownership = local_ownership(owners, repo_root)
    with progress("Reading", _total_size(inputs + baseline)) as advance:
        result = read_failures(inputs, ownership, job=job, baseline=baseline, on_progress=advance)
    emit(_render(result, ownership.rules, output_format))
    for team in sorted({team for failure in result.failures for team in failure.teams}):
        warn(ownership.rule_file.team_warnings(team))
    if job and matches_words(ownership.rules.ignore_jobs, job):
        warn([f"{ownership.rule_file.at('ignore_jobs')}: `ignore_jobs` leaves out '{job}'"])
    finish(result.problems)


def _total_size(names: Sequence[str]) -> int | None:
    """The inputs' size in bytes, or None unless each of them is a file."""
    try:
        paths = [Path(name) for name in names]
        return sum(p.stat().st_size for p in paths) if all(p.is_file() for p in paths) else None
    except OSError:
        return None


def _render(result: Result, rules: Rules, output_format: str) -> str:
    # Each format is imported on use, for the sake of the start-up time.
    if output_format == "json":
        from router.render.json import render_json

        return render_json(result)
    if output_format == "text":
        from router.render.terminal import render_terminal

        return render_terminal(result, colour=use_colour(), width=terminal_width())
    from router.deliver.slack.messages import preview_slack
    from router.render.preview import preview_markdown

    return (preview_markdown if output_format == "markdown" else preview_slack)(result, rules)
