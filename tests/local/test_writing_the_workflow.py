"""`init` writes the workflow that runs the Action."""

import json
import subprocess

import pytest
import yaml

from router.onboarding.workflow import UNFILLED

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


COMMIT = 40 * "c"


def references(folder):
    return {step["uses"] for job in written(folder)["jobs"].values() for step in job["steps"]}


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Leaves the record that an installer writes of where the package came from."""

    def write(record):
        site = tmp_path_factory.mktemp("site")
        (folder := site / "owner_router-1.dist-info").mkdir()
        (folder / "METADATA").write_text("Name: owner-router\n")
        if record:
            (folder / "direct_url.json").write_text(json.dumps(record))
        monkeypatch.syspath_prepend(site)

    return write


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/acme/pings.git", f"acme/pings@{COMMIT}"),
        ("ssh://git@github.com/acme/owner-router", f"acme/owner-router@{COMMIT}"),
        ("https://notgithub.com/acme/owner-router", UNFILLED),
        (None, UNFILLED),
    ],
)
def test_it_runs_the_commit_that_was_installed_or_nothing(project, install, url, expected):
    install(url and {"url": url, "vcs_info": {"vcs": "git", "commit_id": COMMIT}})
    said = project.run("init").stdout
    assert references(project) == {expected}
    assert ("`uses:`" in said) == (expected == UNFILLED)


@pytest.mark.parametrize("is_pushed", [True, False])
def test_an_installed_clone_counts_if_its_commit_is_pushed(
    project, install, tmp_path_factory, is_pushed
):
    clone = tmp_path_factory.mktemp("a clone")

    def git(*arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
        return subprocess.check_output(command, cwd=clone, text=True).strip()

    git("init", "-q")
    git("remote", "add", "origin", "git@github.com:acme/owner-router.git")
    git("commit", "-q", "--allow-empty", "-m", "Pushed")
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    if not is_pushed:
        git("commit", "-q", "--allow-empty", "-m", "Local")
    install({"url": clone.as_uri(), "dir_info": {}})
    project.run("init")
    pinned = f"acme/owner-router@{git('rev-parse', 'HEAD')}"
    assert references(project) == {pinned if is_pushed else UNFILLED}


def test_an_option_names_the_action_but_only_by_a_commit(project):
    assert project.run("init", "--action", "acme/pings@main").exit_code == 2
    assert project.run("init", "--action", f"acme/pings@{COMMIT}").exit_code == 0
    assert references(project) == {f"acme/pings@{COMMIT}"}


@pytest.mark.parametrize(
    ("reference", "fault"),
    [
        (UNFILLED, "is not filled in"),
        ("OWNER/owner-router@main", "is not filled in"),
        (f"OWNER/owner-router@{COMMIT}", "is not filled in"),
        ("acme/owner-router@main", "is not pinned"),
        ("'acme/pings@ccccccc'", "is not pinned"),
        (f"acme/pings@{COMMIT} # v1", None),
        ("./tools/owner-router", None),
    ],
)
def test_check_reports_a_reference_that_is_unfilled_or_unpinned(project, install, reference, fault):
    install(None)
    project.run("init")
    project.write(WORKFLOW, (project.path / WORKFLOW).read_text().replace(UNFILLED, reference))
    said = [line for line in project.run("check").stderr.splitlines() if WORKFLOW in line]
    assert [fault in line for line in said] == ([True, True] if fault else [])


def test_only_the_three_largest_workflows_start_a_job_when_green(project):
    for size, name in enumerate(["It's small", "B", "C", "D"], 2):
        jobs = {f"job{n}": {"steps": []} for n in range(size)}
        text = yaml.safe_dump({"name": name, "on": "push", "jobs": jobs})
        project.write(f".github/workflows/{size}.yml", text)
    project.run("init")
    assert """fromJSON('["It''s small", "CI"]')""" in written(project)["jobs"]["find"]["if"]
