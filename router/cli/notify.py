"""`owner-router notify`: reconciles one pull request or commit."""

from pathlib import Path

import click

from router.cli import options, remote
from router.cli.outcome import outcome_chat, outcome_json, outcome_markdown, outcome_text
from router.cli.output import emit, finish, use_colour, warn
from router.model.accounts import CHATS, Destination
from router.model.targets import PullTarget
from router.reconcile import LocalFiles, Outcome, Runtime, reconcile_and_follow_up
from router.reconcile.outcome import joined
from router.reconcile.targets import targets_of_commit, targets_of_run

_EXAMPLES = """\b
Examples:
  owner-router notify --repo pytorch/executorch --pr 9578
  owner-router notify --repo pytorch/executorch --run 1234567890 --send
  owner-router notify --repo OWNER/NAME --pr 12 --job unittest --send job.log reports/
"""


@click.command(epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, metavar="[FILE|DIR|-]...")
@remote.repo_option
@click.option("--pr", type=click.IntRange(min=1), metavar="N", help="A pull request.")
@click.option("--run", type=click.IntRange(min=1), metavar="ID", help="An Actions run.")
@click.option("--commit", metavar="SHA", help="A commit of the default branch, for its incidents.")
@remote.send_option
@options.format_option("text", "json", "markdown", *CHATS)
@remote.owners_option
@options.job_option
@options.baseline_option
@click.option(
    "--repo-root",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="DIR",
    help="A checkout that gives the file list and CODEOWNERS. Default: the default branch.",
)
def notify(
    inputs: tuple[str, ...],
    repo: str,
    pr: int | None,
    run: int | None,
    commit: str | None,
    send: bool,
    output_format: str,
    owners: Path | None,
    job: str | None,
    baseline: tuple[str, ...],
    repo_root: Path | None,
) -> None:
    """Ping the owners of what fails, once.

    Reads the results from GitHub Actions, or from the files given. Needs GITHUB_TOKEN, and
    SLACK_BOT_TOKEN for Slack. It is a dry run unless you add --send.
    """
    if sum(value is not None for value in (pr, run, commit)) != 1:
        raise click.UsageError("Give exactly one of --pr, --run and --commit.")
    if inputs and pr is None:
        raise click.UsageError("Local files go with --pr, which says where to post.")
    if (job or baseline) and not inputs:
        raise click.UsageError("--job and --baseline describe local files; name the files too.")
    runtime = remote.make_runtime(owners, send=send, root=repo_root)
    if pr is not None:
        local = LocalFiles(inputs, job, baseline) if inputs else None
        outcome = reconcile_and_follow_up(runtime, PullTarget(repo, pr), local=local)
    elif run is not None:
        outcome = _reconcile_run(runtime, repo, run)
    else:
        targets = targets_of_commit(runtime.repository(repo), commit or "")
        outcome = joined([reconcile_and_follow_up(runtime, target) for target in targets])

    match output_format:
        case "json":
            emit(outcome_json(outcome, sent=send, incidents=pr is None))
        case "markdown":
            emit(outcome_markdown(outcome))
        case chat if chat in CHATS:
            emit(outcome_chat(outcome, Destination(chat)))
        case _:
            emit(outcome_text(outcome, sent=send, colour=use_colour()))
    warn(outcome.warnings)
    finish(outcome.problems)


def _reconcile_run(runtime: Runtime, repo: str, run_id: int) -> Outcome:
    repository = runtime.repository(repo)
    run = repository.run(run_id)
    targets = targets_of_run(repository, run)
    if not targets:
        return Outcome(warnings=(f"Run {run_id} is neither a pull request's nor trunk's.",))
    return joined([reconcile_and_follow_up(runtime, target, run=run) for target in targets])
