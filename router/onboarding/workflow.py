"""Fills in workflow.yml, the workflow that runs the Action. The example is made from it too."""

import os
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

import yaml

from router.onboarding.permissions import needed_permissions
from router.rules import Rules
from router.sources.actions.attempts import OWN_WORKFLOW
from router.sources.workflows import WORKFLOWS_FOLDER, WorkflowFile, read_workflows

WORKFLOW_PATH = f"{WORKFLOWS_FOLDER}/{OWN_WORKFLOW}.yml"

_CI_TRIGGERS = {"push", "pull_request", "pull_request_target", "merge_group", "schedule"}
# GitHub reads the names as patterns, and refuses the whole file over "C++" (actions/runner#3763).
_PATTERN_CHARACTER = re.compile(r"[\\*?+\[\]!]")


def is_own(workflow: WorkflowFile) -> bool:
    return OWN_WORKFLOW in (workflow.name, Path(workflow.path).stem)


def workflows_to_follow(root: Path) -> list[str]:
    """A pattern for each of the checkout's CI workflows, or none if it has our workflow already."""
    workflows = read_workflows(root)[0]
    if any(map(is_own, workflows)) or os.path.lexists(root / WORKFLOW_PATH):
        return []
    names = dict.fromkeys(w.name for w in workflows if _CI_TRIGGERS.intersection(w.triggers))
    return [_PATTERN_CHARACTER.sub(r"\\\g<0>", name) for name in names]


def workflow_text(ci: Sequence[str], rules: Rules, *, send: bool = False) -> str:
    """`ci` are patterns for the names of the workflows whose runs start it."""
    # A workflow cannot be granted `members`. Of two levels, the later one is the higher.
    levels = {
        permission.name: permission.level
        for permission in needed_permissions(rules)
        if permission.name != "members" and (permission.required or permission.level == "read")
    }
    template = Template(files(__package__).joinpath("workflow.yml").read_text(encoding="utf-8"))
    # safe_substitute leaves GitHub's own `${{ }}` as it is.
    return template.safe_substitute(
        workflows=_block(yaml.safe_dump(list(ci), allow_unicode=True, width=1000).splitlines()),
        find_permissions=_block(f"{name}: read" for name in sorted(levels)),
        notify_permissions=_block(
            [
                "# `retry: true` and `/router retry` need `actions: write`.",
                *(f"{name}: {levels[name]}" for name in sorted(levels)),
            ]
        ),
        send=str(send).lower(),
    )


def _block(lines: Iterable[str]) -> str:
    return "\n      ".join(lines)
