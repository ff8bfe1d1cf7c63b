"""`init` writes the workflow that runs the Action."""

import pytest
import yaml

WORKFLOW = ".github/workflows/owner-router.yml"
RULES = "version: 1\n{}\nteams:\n  core: {{paths: [core], cc: [some-org/core]}}\n"


def add_workflow(folder, file, triggers, name=None):
    parts = {"on": triggers, "jobs": {"test": {"steps": [{"run": "make"}]}}}
    named = {"name": name} if name else {}
    folder.write(f".github/workflows/{file}", yaml.safe_dump(named | parts))


def written(folder):
    return yaml.safe_load((folder.path / WORKFLOW).read_text(encoding="utf-8"))


@pytest.fixture
def project(folder):
    folder.touch("core/graph.py")
    add_workflow(folder, "ci.yml", ["push", "pull_request"], "CI")
    return folder


def test_it_is_a_dry_run_that_follows_the_repository_s_own_ci(project):
    add_workflow(project, "native.yml", "merge_group", "C++ [gpu]: $send")
    add_workflow(project, "nightly.yaml", {"schedule": []})
    add_workflow(project, "number.yml", "push", "3.10")
    add_workflow(project, "shared.yml", "workflow_call", "Shared")
    add_workflow(project, "welcome.yml", "issues", "Welcome")
    assert "follows 4 workflows" in project.run("init").stdout
    workflow = written(project)
    assert workflow[True]["workflow_run"]["workflows"] == [
        "CI",
        r"C\+\+ \[gpu\]: $send",
        ".github/workflows/nightly.yaml",
        "3.10",
    ]
    assert workflow["jobs"]["notify"]["steps"][0]["with"]["send"] is False


@pytest.mark.parametrize(
    ("setting", "actions", "issues"),
    [
        ("", "read", "write"),
        ("retry: true", "write", "write"),
        ("incidents: false", "read", "read"),
    ],
)
def test_it_asks_only_for_what_the_existing_rules_need(project, setting, actions, issues):
    project.write(".github/owners.yaml", RULES.format(setting))
    assert project.run("init").exit_code == 0
    jobs = written(project)["jobs"]
    assert jobs["notify"]["permissions"] == {
        "actions": actions,
        "checks": "read",
        "contents": "read",
        "issues": issues,
        "pull-requests": "write",
    }
    assert set(jobs["find"]["permissions"].values()) == {"read"}
    assert (project.path / ".github/owners.yaml").read_text() == RULES.format(setting)
    assert not (project.path / "owners.yaml").exists()


def test_its_own_jobs_need_no_owner(project):
    assert project.run("init").exit_code == 0
    assert written(project)
    coverage = project.run("check", "--coverage").stdout
    assert "0 of 1 job" in coverage
    assert "owner-router /" not in coverage


def test_a_file_in_its_place_is_never_overwritten(project):
    project.write(WORKFLOW, "# mine, and not even a workflow\n")
    assert project.run("init").exit_code == 0
    assert (project.path / WORKFLOW).read_text() == "# mine, and not even a workflow\n"


def test_no_second_sender_is_written_beside_one_in_another_file(project):
    add_workflow(project, "pings.yml", "workflow_run", "owner-router")
    project.run("init")
    assert not (project.path / WORKFLOW).exists()


def test_a_draft_in_a_place_that_the_action_does_not_read_gets_no_workflow(project):
    assert project.run("init", "--owners", "trial.yaml").exit_code == 0
    assert not (project.path / WORKFLOW).exists()
