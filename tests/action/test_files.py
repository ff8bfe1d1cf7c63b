"""action.yml, its lock files and the example workflow, as files."""

import re
import shutil
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from router.onboarding.workflow import UNFILLED, workflow_text
from router.rules import load_rules
from tests.action.runner import ACTION, EXAMPLE, ROOT

LOCKED = re.compile(r"([\w.-]+)==([\w.]+)(?: ; .+)? \\\n(?: +--hash=sha256:\w{64}(?: \\)?\n)+")


@pytest.mark.parametrize("name", ["installer.txt", "requirements.txt"])
def test_a_lock_file_holds_only_exact_versions_with_hashes(name):
    text = re.sub(r"(?m)^#.*\n", "", (ROOT / "action" / name).read_text())
    assert text
    assert LOCKED.sub("", text) == ""


def test_the_lock_has_a_fitting_version_of_each_dependency():
    locked = dict(LOCKED.findall((ROOT / "action/requirements.txt").read_text()))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        version = locked.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"{wanted} is not locked: run `make lock`"


def test_nested_actions_are_pinned_to_a_commit():
    nested = [step["uses"] for step in ACTION["runs"]["steps"] if "uses" in step]
    assert [uses for uses in nested if not re.search(r"@[0-9a-f]{40}$", uses)] == []


def test_the_example_never_checks_out_code_or_puts_an_expression_in_a_script():
    steps = [step for job in yaml.safe_load(EXAMPLE)["jobs"].values() for step in job["steps"]]
    assert {step["uses"] for step in steps} == {UNFILLED}
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_the_example_is_what_init_writes_but_for_its_workflows_and_sending():
    names = yaml.safe_load(EXAMPLE)[True]["workflow_run"]["workflows"]
    rules = load_rules((ROOT / "owners.yaml").read_bytes(), "owners.yaml").rules
    assert workflow_text(names, rules, minor=["Lint", "Build Presets"], send=True) == EXAMPLE


def test_actionlint_accepts_the_workflow_with_the_action(tmp_path, need):
    need("actionlint")
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    # As a local action, its metadata, inputs and outputs are checked too.
    workflow = EXAMPLE.replace(UNFILLED, "./")
    # actionlint reads a composite action's steps only as a workflow's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    (tmp_path / ".github/workflows/example.yml").write_text(workflow)
    (tmp_path / ".github/workflows/steps.yml").write_text(yaml.safe_dump(steps))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
