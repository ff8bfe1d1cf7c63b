"""`owner-router notify`: reconciles one pull request or branch."""

import re
from pathlib import Path

import click

from router.cli import options, remote
from router.cli.outcome import outcome_chat, outcome_json, outcome_markdown, outcome_text
from router.cli.output import emit, finish, use_colour, warn
from router.model.accounts import CHATS, Destination
from router.model.targets import BranchTarget, PullTarget, Target
from router.reconcile import LocalFiles, Outcome, Runtime, reconcile_and_follow_up
from router.reconcile.outcome import joined
from router.reconcile.services import Services
from router.reconcile.targets import targets_of_commit, targets_of_run
from router.sources.runs import is_branch_run

_EXAMPLES = """\b
Examples:
  owner-router notify --repo pytorch/executorch --pr 9578
  owner-router notify --repo pytorch/executorch --run 1234567890 --send
  owner-router notify --repo OWNER/NAME --pr 12 --job unittest --send job.log reports/
  owner-router notify --repo OWNER/NAME --commit SHA --branch nightly --job wheels --send job.log
"""


@click.command(epilog=_EXAMPLES)
@click.argument("inputs", nargs=-1, metavar="[FILE|DIR|-]...")
@remote.repo_option
@click.option("--pr", type=click.IntRange(min=1), metavar="N", help="A pull request.")
@click.option("--run", type=click.IntRange(min=1), metavar="ID", help="An Actions run.")
@click.option("--commit", metavar="SHA", help="A commit of a branch, for that branch's issues.")
@click.option(
    "--branch", metavar="NAME", help="The commit's branch or tag. Default: the default branch."
)
@remote.send_option
@options.format_option("text", "json", "markdown", *CHATS)
@remote.owners_option
@options.job_option
@click.option(
    "--exit-status", type=int, metavar="N", help="The job's own, if the files may not show it."
)
@click.option("--url", metavar="URL", help="The job's page, for messages to link to.")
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
    branch: str | None,
    send: bool,
    output_format: str,
    owners: Path | None,
    job: str | None,
    exit_status: int | None,
    url: str | None,
    baseline: tuple[str, ...],
    repo_root: Path | None,
) -> None:
    """Ping the owners of what fails, once.

    Reads the results from GitHub Actions, or from the files given. Needs GITHUB_TOKEN, and
    SLACK_BOT_TOKEN or DISCORD_WEBHOOKS for the chats. It is a dry run unless you add --send.
    """
    # With files for a pull request, the commit only says which of its pushes they are of.
    places = (pr, run) if pr and inputs else (pr, run, commit)
    if sum(value is not None for value in places) != 1:
        raise click.UsageError("Give exactly one of --pr, --run and --commit.")
    if branch and (commit is None or pr):
        raise click.UsageError("--branch goes with --commit.")
    if inputs and (run is not None or (pr is None and not job)):
        raise click.UsageError("Local files go with --pr, or with --commit and --job.")
    if (job or baseline or url or exit_status is not None) and not inputs:
        raise click.UsageError(
            "--job and the options like it describe local files; name the files too."
        )
    runtime = remote.make_runtime(owners, send=send, root=repo_root)
    local = LocalFiles(inputs, job, baseline, exit_status, url) if inputs else None
    if pr is not None:
        outcome = reconcile_and_follow_up(
            runtime, PullTarget(repo, pr), local=local, commit=commit or ""
        )
    elif run is not None:
        outcome = _reconcile_run(runtime, repo, run)
    else:
        outcome = _reconcile_commit(runtime, repo, commit or "", branch, local)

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
    services = Services(runtime, repo)
    run = services.repository.run(run_id)
    targets = targets_of_run(services.repository, run, lambda: services.load_config().rules)
    if not targets and is_branch_run(run, services.repository.name):
        # Its reconcile says that the branch is not watched, and what failed.
        targets = [BranchTarget(repo, run.head_branch or run.head_sha)]
    if not targets:
        return Outcome(warnings=(f"Run {run_id} is neither a pull request's nor a branch's.",))
    return joined(
        [reconcile_and_follow_up(runtime, t, commit=run.head_sha, run=run) for t in targets]
    )


def _reconcile_commit(
    runtime: Runtime, repo: str, commit: str, branch: str | None, local: LocalFiles | None
) -> Outcome:
    targets: list[Target] = [BranchTarget(repo, re.sub("^refs/(heads|tags)/", "", branch or ""))]
    if not branch:
        targets = targets_of_commit(runtime.repository(repo), commit)
    return joined(
        [reconcile_and_follow_up(runtime, t, local=local, commit=commit) for t in targets]
    )
