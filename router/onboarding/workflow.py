"""Fills in workflow.yml, the workflow that runs the Action. The example is made from it too."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

import yaml

from router.onboarding.permissions import needed_permissions
from router.rules import Rules
from router.services.installation import installed_from
from router.sources import checkout
from router.sources.runs import OWN_WORKFLOW
from router.sources.workflows import WORKFLOWS_FOLDER, WorkflowFile, read_workflows

WORKFLOW_PATH = f"{WORKFLOWS_FOLDER}/{OWN_WORKFLOW}.yml"
# No account can have this name, so a workflow that is merged unedited runs nobody's code.
UNFILLED = "<OWNER>/owner-router@<COMMIT>"
PINNED = re.compile(r"(?!OWNER/)\w[\w-]*/[\w.-]+@[0-9a-f]{40}", re.ASCII)

# The green runs of this many workflows start a job, so that a fix shows at once. The largest
# tend to end last, when the results of the others are in.
MAJOR_WORKFLOWS = 3

_CI_TRIGGERS = {"push", "pull_request", "pull_request_target", "merge_group", "schedule"}
_CI_TRIGGERS |= {"workflow_dispatch", "workflow_run", "repository_dispatch", "release"}
_USES = re.compile(r"""[\s-]*uses:\s*["']?([^\s"']+)""")
# GitHub reads the names as patterns, and refuses the whole file over "C++" (actions/runner#3763).
_PATTERN_CHARACTER = re.compile(r"[\\*?+\[\]!]")


def is_own(workflow: WorkflowFile) -> bool:
    return OWN_WORKFLOW in (workflow.name, Path(workflow.path).stem)


def workflows_to_follow(root: Path) -> list[WorkflowFile]:
    """The checkout's CI workflows, or none if it has our workflow already."""
    workflows = read_workflows(root)[0]
    if any(map(is_own, workflows)) or os.path.lexists(root / WORKFLOW_PATH):
        return []
    return [workflow for workflow in workflows if _CI_TRIGGERS.intersection(workflow.triggers)]


def name_pattern(workflow: WorkflowFile) -> str:
    return _PATTERN_CHARACTER.sub(r"\\\g<0>", workflow.name)


def minor_workflows(ci: Sequence[WorkflowFile]) -> list[str]:
    """The names of all but the largest workflows, whose green runs aren't worth a billed minute."""

    def size(workflow: WorkflowFile) -> tuple[bool, int]:
        is_on_changes = not {"push", "pull_request"}.isdisjoint(workflow.triggers)
        return is_on_changes, sum(len(job.names) for job in workflow.jobs)

    return [workflow.name for workflow in sorted(ci, key=size, reverse=True)[MAJOR_WORKFLOWS:]]


def installed_action() -> str:
    """The `uses:` reference to this very copy of owner-router, or else UNFILLED."""
    origin = installed_from()
    reference = f"{origin.repository}@{origin.commit}"
    if folder := origin.folder:
        reference = f"{checkout.remote_repository(folder)}@{checkout.pushed_head(folder)}"
    return reference if PINNED.fullmatch(reference) else UNFILLED


def reference_warnings(root: Path) -> Iterator[str]:
    """A warning for each `uses:` of owner-router that is not filled in or pinned to a commit."""
    for workflow in read_workflows(root)[0]:
        lines = (root / workflow.path).read_text("utf-8", "replace").splitlines()
        for number, used in enumerate(map(_USES.match, lines), 1):
            if not used or used[1].startswith("./") or PINNED.fullmatch(used[1]):
                continue
            if "/owner-router@" in used[1] or is_own(workflow):
                is_unfilled = "<" in used[1] or used[1].startswith("OWNER/")
                fault = "is not filled in" if is_unfilled else "is not pinned to a commit"
                yield (
                    f"{workflow.path}:{number}: `uses: {used[1]}` {fault}. It runs with a write "
                    "token, so name a repository that you trust and a full commit id."
                )


def workflow_text(
    ci: Sequence[str],
    rules: Rules,
    *,
    minor: Sequence[str] = (),
    action: str = UNFILLED,
    branch: str = "main",
    send: bool = False,
) -> str:
    """The workflow file for these rules.

    `ci` has patterns for the names of the workflows whose runs start it, and `minor` the names of
    those whose green runs start no job.
    """
    # A workflow cannot be granted `members`. Of two levels, the later one is the higher.
    levels = {
        permission.name: permission.level
        for permission in needed_permissions(rules)
        if permission.name != "members" and permission.is_requested
    }
    template = Template(files(__package__).joinpath("workflow.yml").read_text(encoding="utf-8"))
    # safe_substitute leaves GitHub's own `${{ }}` as it is.
    return template.safe_substitute(
        workflows=_block(
            yaml.safe_dump(list(dict.fromkeys(ci)), allow_unicode=True, width=1000).splitlines()
        ),
        find_permissions=_block(f"{name}: read" for name in sorted(levels)),
        notify_permissions=_block(
            [
                "# `retry: true` and `/router retry` need `actions: write`.",
                *(f"{name}: {levels[name]}" for name in sorted(levels)),
            ]
        ),
        # The list stands inside a quoted string of GitHub's expression language.
        minor=json.dumps(list(minor), ensure_ascii=False).replace("'", "''"),
        branch=json.dumps(branch),
        off="" if rules.checks else "# ",
        action=action,
        send=str(send).lower(),
    )


def _block(lines: Iterable[str]) -> str:
    return "\n      ".join(lines)
