"""`owner-router check`: is owners.yaml valid, and does it fit the repository?"""

from pathlib import Path

import click

from router.attribute import Ownership
from router.cli import options
from router.cli.output import complain, emit, finish, warn
from router.model.inert import plain
from router.onboarding import audit
from router.render.wording import counted
from router.rules import InvalidRulesError
from router.sources import checkout
from router.sources.files import find_checkout, local_ownership


@click.command()
@click.option(
    "--coverage", is_flag=True, help="List the test files that no rule covers, by folder."
)
@click.option(
    "--online",
    is_flag=True,
    help="Ask GitHub and Slack about the token, each handle and each channel. Writes nothing.",
)
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    help="The repository for --online. Default: `repository:` in the rules, or the git remote.",
)
@options.owners_option
@options.repo_root_option
def check(
    coverage: bool, online: bool, repo: str | None, owners: Path | None, repo_root: Path | None
) -> None:
    """Validate owners.yaml, and hold it against the checkout.

    Errors give exit status 1. Warnings, such as a path that matches nothing, a team that nobody
    hears for or a bad line in CODEOWNERS, leave it 0.
    """
    if repo and not online:
        raise click.UsageError("--repo is for --online; add that, or leave --repo out.")
    try:
        ownership = local_ownership(owners, repo_root)
    except InvalidRulesError as invalid:
        for error in invalid.errors:
            complain(error)
        raise SystemExit(1) from None
    warnings = [*ownership.rule_file.warnings, *audit.dead_paths(ownership)]
    warnings += ownership.codeowners.warnings if ownership.codeowners else ()
    warn(warnings)
    teams = counted(len(ownership.rules.teams), "team")
    notes = f", {counted(len(warnings), 'warning')}" if warnings else ""
    emit(f"{plain(ownership.rule_file.source)} is valid: {teams}{notes}.")
    if coverage:
        emit(_describe(audit.coverage(ownership), ownership.rules.fallback))
    if online:
        _check_online(ownership, repo, find_checkout(owners, repo_root)[1])


def _describe(coverage: audit.Coverage, fallback: str | None) -> str:
    if not coverage.tests:
        return "No test files found; give --repo-root the repository's checkout."
    missing = sum(coverage.uncovered.values())
    text = f"{coverage.tests - missing:,} of {counted(coverage.tests, 'test file')} covered."
    if not missing:
        return text
    fate = f"go to {fallback}" if fallback else "are unowned"
    lines = [f"{text} Unless `tests`, `errors` or `jobs` match, failures in the rest {fate}:"]
    lines += [f"{count:>6,}  {plain(folder)}" for folder, count in coverage.uncovered.items()]
    return "\n".join(lines)


def _check_online(ownership: Ownership, repo: str | None, root: Path) -> None:
    repo = repo or ownership.rules.repository or checkout.remote_repository(root)
    if not repo:
        raise click.UsageError("--online needs --repo OWNER/NAME, or `repository:` in the rules.")
    from router.onboarding.online import check_online

    problems, warnings = check_online(ownership.rules, repo)
    warn(warnings)
    finish(problems)
    emit(f"The online checks for {plain(repo)} found no problem.")
