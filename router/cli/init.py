"""`owner-router init`: a first owners.yaml."""

import os
from pathlib import Path

import click

from router.attribute.files import FileList
from router.cli.output import emit, warn
from router.model.errors import RouterError
from router.model.inert import plain
from router.onboarding.draft import draft
from router.onboarding.teams import Proposal, Survey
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
def init(owners: Path | None, repo_root: Path | None) -> None:
    """Draft owners.yaml from the checkout. Start here.

    Each backend, package or top folder becomes a team, with the people that CODEOWNERS names for
    it. Nothing is overwritten.
    """
    root = repo_root or checkout.checkout_around(owners.parent if owners else Path.cwd())
    places = [owners] if owners else [root / place for place in checkout.RULES_PLACES]
    if existing := next(filter(os.path.lexists, places), None):
        raise RouterError(
            f"{existing} already exists, and was left as it is.\n"
            "Check it with `owner-router check`, or draft another with --owners FILE."
        )
    codeowners = checkout.read_codeowners(root)
    survey = Survey(FileList(checkout.list_files(root)), codeowners)
    teams, repository = survey.teams(), checkout.remote_repository(root)
    _create(places[0], draft(teams, survey.default_owners(), repository))
    warn(codeowners.warnings if codeowners else ())
    source = f"the folders and {codeowners.source}" if codeowners else "the folders (no CODEOWNERS)"
    emit(f"Wrote {plain(str(places[0]))}: {counted(len(teams), 'team')}, from {source}.\n")
    emit(_next_steps(teams, bool(survey.default_owners()), repository or "OWNER/NAME"))


def _create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise RouterError(f"{path}: {error.strerror}; name another place with --owners") from error


def _next_steps(teams: list[Proposal], has_fallback: bool, repository: str) -> str:
    steps = []
    if ownerless := [team.name for team in teams if not team.cc]:
        steps.append(f"Fill in `cc` for the teams with no owner: {', '.join(ownerless)}")
    if not has_fallback:
        steps.append("Set `fallback`, so that what no rule covers reaches someone")
    steps += [
        "See which tests have no owner:  owner-router check --coverage",
        "Try a failed job's log:         owner-router route job.log",
        "Check the handles and token:    owner-router check --online",
        f"Commit it, and preview pings:   owner-router replay --repo {repository} --last 20",
    ]
    return "\n".join(["Next:", *(f"  {n}. {step}" for n, step in enumerate(steps, 1))])
