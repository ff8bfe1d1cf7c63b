"""`owner-router init`: a first owners.yaml, and the workflow that runs the Action."""

import os
from pathlib import Path

import click

from router.cli.output import emit, warn
from router.model.errors import RouterError
from router.model.inert import plain
from router.onboarding.draft import Draft, draft_text
from router.onboarding.propose import propose
from router.onboarding.workflow import (
    PINNED,
    UNFILLED,
    WORKFLOW_PATH,
    installed_action,
    minor_workflows,
    name_pattern,
    workflow_text,
    workflows_to_follow,
)
from router.render.wording import counted
from router.sources import checkout


@click.command()
@click.option(
    "--owners",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Where to write. Default: owners.yaml in the checkout's root.",
)
@click.option(
    "--repo-root",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="DIR",
    help="The checkout to look at. Default: the one you are in.",
)
@click.option(
    "--action",
    metavar="OWNER/NAME@COMMIT",
    help="The Action for the workflow to run. Default: the commit that this copy came from.",
)
def init(owners: Path | None, repo_root: Path | None, action: str | None) -> None:
    """Draft owners.yaml and the workflow from the checkout. Start here.

    Each backend, package or top folder becomes a team, with the people that CODEOWNERS names for
    it. Where it names nobody, comments suggest the folder's regular committers; with GITHUB_TOKEN
    set, GitHub is asked for their logins. The workflow that runs owner-router starts as a dry
    run. Only what is missing is written, and nothing is overwritten.
    """
    if action and not PINNED.fullmatch(action):
        raise click.UsageError("--action takes OWNER/NAME@COMMIT, with the commit's full id.")
    root = repo_root or checkout.checkout_around(owners.parent if owners else Path.cwd())
    usual = [root / place for place in checkout.RULES_PLACES]
    places = [owners] if owners else usual
    existing = next(filter(os.path.lexists, places), None)
    path = existing or places[0]
    # The Action looks for its rules only in the usual places.
    is_usual = os.path.realpath(path) in map(os.path.realpath, usual)
    ci = workflows_to_follow(root) if is_usual else []
    if existing and not ci:
        raise RouterError(
            f"{existing} already exists, and was left as it is.\n"
            "Check it with `owner-router check`, or draft another with --owners FILE."
        )
    if existing:
        emit(f"{plain(str(existing))} already exists, and was left as it is.")
    steps = [] if existing else _steps_for_rules(_write_rules(path, root))
    if ci:
        workflow = root / WORKFLOW_PATH
        rules = checkout.read_rules(path, root).rules
        action = action or installed_action()
        branch = checkout.default_branch(root) or "main"
        names, minor = list(map(name_pattern, ci)), minor_workflows(ci)
        _create(workflow, workflow_text(names, rules, minor=minor, action=action, branch=branch))
        emit(
            f"Wrote {plain(str(workflow))}: a dry run that follows {counted(len(ci), 'workflow')}."
        )
        if action == UNFILLED:
            steps.append("Put owner-router's repository and a commit id in both `uses:` lines")
    steps += [
        "Make the App and its secrets:   GITHUB_TOKEN=$(gh auth token) owner-router setup",
        "Try them on a pull request:     owner-router check --online --send --pr N",
    ]
    if ci:
        steps.append("Set `send: true` in the workflow, and merge both files")
    emit("\n".join(["", "Next:", *(f"  {n}. {step}" for n, step in enumerate(steps, 1))]))


def _write_rules(path: Path, root: Path) -> Draft:
    codeowners = checkout.read_codeowners(root)
    draft, warnings = propose(root, codeowners, os.environ)
    _create(path, draft_text(draft), "; name another place with --owners")
    warn([*(codeowners.warnings if codeowners else ()), *warnings])
    source = f"the folders and {codeowners.source}" if codeowners else "the folders (no CODEOWNERS)"
    written = [*draft.teams, draft.maintainers] if draft.maintainers.cc else draft.teams
    teams = counted(len(written), "team")
    emit(f"Wrote {plain(str(path))}: {teams}, from {source}.")
    return draft


def _create(path: Path, text: str, advice: str = "; correct that, and run init again") -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise RouterError(f"{path}: {error.strerror}{advice}") from error


def _steps_for_rules(draft: Draft) -> list[str]:
    steps = []
    if ownerless := [team.name for team in draft.ownerless]:
        step = f"Fill in `cc` for the teams with no owner: {', '.join(ownerless)}"
        if any(team.committers for team in draft.ownerless):
            step += "\n     The file's comments suggest their regular committers."
        steps.append(step)
    if not draft.has_fallback:
        steps.append("Set `fallback`, so that what no rule covers reaches someone")
    return [*steps, "See what has no owner:          owner-router check --coverage"]
