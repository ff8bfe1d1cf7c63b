"""`owner-router check`: is owners.yaml valid, and does it fit the repository?"""

import os
from collections.abc import Iterator
from pathlib import Path

import click

from router.attribute import Ownership
from router.cli import options
from router.cli.output import complain, emit, finish, warn
from router.cli.saved import use_saved
from router.model.inert import plain
from router.onboarding import audit
from router.onboarding.coverage import FileCoverage, JobCoverage, cover_jobs, cover_tests
from router.onboarding.workflow import reference_warnings
from router.render.wording import counted
from router.rules import InvalidRulesError, Rules
from router.sources import checkout
from router.sources.files import find_checkout, local_ownership
from router.sources.workflows import read_workflows


@click.command()
@click.option(
    "--coverage",
    is_flag=True,
    help="List the test files and jobs that nobody would hear of, and jobs that teams share.",
)
@click.option(
    "--online",
    is_flag=True,
    help="Ask the services about the token, each handle and each channel.",
)
@click.option(
    "--send",
    is_flag=True,
    help="With --online and --pr: post, edit and read back a test message there and in each "
    "team's channel, and read a failed job's log. It mentions nobody.",
)
@click.option("--pr", type=click.IntRange(1), metavar="N", help="The pull request for --send.")
@options.repo_option(
    "The repository for --online. Default: `repository:` in the rules, or the git remote."
)
@options.owners_option
@options.repo_root_option
def check(
    coverage: bool,
    online: bool,
    send: bool,
    pr: int | None,
    repo: str | None,
    owners: Path | None,
    repo_root: Path | None,
) -> None:
    """Validate owners.yaml, and hold it against the checkout.

    Errors give exit status 1. Warnings, such as a path that matches nothing, a team that nobody
    hears for or a bad line in CODEOWNERS, leave it 0.
    """
    if repo and not online:
        raise click.UsageError("--repo is for --online; add that, or leave --repo out.")
    if (send or pr) and not (online and send and pr):
        raise click.UsageError("The live trial takes all of --online, --send and --pr N.")
    try:
        ownership = local_ownership(owners, repo_root)
    except InvalidRulesError as invalid:
        for error in invalid.errors:
            complain(error)
        raise SystemExit(1) from None
    warnings = [*ownership.rule_file.warnings, *audit.dead_paths(ownership)]
    warnings += ownership.codeowners.warnings if ownership.codeowners else ()
    _, root = find_checkout(owners, repo_root)
    warnings += reference_warnings(root)
    warn(warnings)
    teams = counted(len(ownership.rules.teams), "team")
    notes = f", {counted(len(warnings), 'warning')}" if warnings else ""
    emit(f"{plain(ownership.rule_file.source)} is valid: {teams}{notes}.")
    if coverage:
        _report_coverage(ownership, root)
    if online:
        _check_online(ownership, repository_name(repo, ownership.rules, root), pr)


def _tests_report(tests: FileCoverage, fallback: str | None) -> Iterator[str]:
    if not tests.total:
        yield "No test files found; give --repo-root the repository's checkout."
        return
    summary = f"{tests.covered:,} of {counted(tests.total, 'test file')} covered."
    if tests.unowned:
        fate = f"go to {fallback}" if fallback else "are unowned"
        summary += f" Unless `tests`, `errors` or `jobs` match, failures in these folders {fate}:"
    yield summary
    yield from (f"{count:>6,}  {plain(folder)}" for folder, count in tests.unowned.items())
    if tests.unheard:
        yield "These teams have no `cc` and no channel, so nobody hears of their test files:"
        yield from (f"{count:>6,}  {plain(team)}" for team, count in tests.unheard.items())


def _jobs_report(jobs: JobCoverage, fallback: str | None) -> Iterator[str]:
    yield ""
    summary = f"{jobs.total - len(jobs.unowned):,} of {counted(jobs.total, 'job')} covered."
    if jobs.unowned:
        fate = f"reaches at most {fallback}" if fallback else "reaches nobody"
        summary += f" In the rest, a failure that names no file or test {fate}:"
    yield summary
    for first, *rest in jobs.unowned:
        yield f"  {plain(first)}" + (f" and {len(rest)} more of its matrix" if rest else "")
    if jobs.shared:
        yield "Several teams claim these jobs, and all are pinged. Narrow their `jobs` if need be:"
        yield from (f"  {plain(job)}: {', '.join(teams)}" for job, teams in jobs.shared.items())


def _report_coverage(ownership: Ownership, root: Path) -> None:
    fallback = ownership.rules.fallback
    workflows, problems = read_workflows(root)
    warn(f"{problem.source}: {problem.message}" for problem in problems)
    lines = list(_tests_report(cover_tests(ownership), fallback))
    if (jobs := cover_jobs(ownership.rules, workflows)).total:
        lines += _jobs_report(jobs, fallback)
    emit("\n".join(lines))


def repository_name(given: str | None, rules: Rules, root: Path) -> str:
    """The repository that --repo names, or else the rules, or else the checkout's remote."""
    if not (name := given or rules.repository or checkout.remote_repository(root)):
        raise click.UsageError("This needs --repo OWNER/NAME, or `repository:` in the rules.")
    return name


def _check_online(ownership: Ownership, repo: str, trial_pull: int | None) -> None:
    # Imported here because the services' clients take half a second to load.
    from router.onboarding.online import check_online
    from router.onboarding.permissions import needed_permissions
    from router.onboarding.trial import run_trial
    from router.reconcile import Runtime

    use_saved()
    runtime = Runtime(environment=os.environ, send=bool(trial_pull))
    rules = ownership.rules
    needed = needed_permissions(rules, ownership.codeowners)
    emit("\nThe GitHub token needs:")
    for permission in needed:
        emit(f"  {permission!s:<21} {permission.purpose}")
    problems, warnings = check_online(runtime, rules, needed, repo)
    warn(warnings)
    if trial_pull:
        emit("\nThe live trial:")
        problems += run_trial(runtime, rules, repo, trial_pull, lambda s: emit(f"  {plain(s)}"))
    finish(problems)
    emit(f"The online checks for {plain(repo)} found no problem.")
