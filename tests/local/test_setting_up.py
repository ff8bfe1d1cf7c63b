"""`init` and `check`."""

import json
from pathlib import Path

import pytest

from router import RouterError
from router.rules import load_rules


def drafted(folder):
    done = folder.run("init")
    assert done.exit_code == 0
    checked = folder.run("check")
    assert checked.exit_code == 0
    assert "matches no file" not in checked.stderr
    return load_rules(Path("owners.yaml").read_bytes(), "owners.yaml").rules, done.stdout


def test_each_backend_becomes_a_team_with_its_examples(folder):
    folder.touch("backends/arm/a.py", "examples/arm/b.py", "backends/dsp/a.py", "core/a.py")
    folder.touch(
        "backends/test/a.py", "backends/fruit/ml/test/a.py", "backends/fruit/gpu/test/a.py"
    )
    folder.write("CODEOWNERS", "* @lead\n/backends/dsp\n/*/arm @a @007")
    folder.git("init")
    folder.git("remote", "add", "origin", "https://user:secret@github.com/acme/widgets.git")
    rules, said = drafted(folder)
    assert set(rules.teams) == {"maintainers", "arm", "dsp", "ml", "gpu"}
    assert rules.teams["arm"].paths == ("backends/arm", "examples/arm")
    assert rules.teams["arm"].cc == ("@a", "@007")
    assert (rules.repository, rules.teams[rules.fallback].cc) == ("acme/widgets", ("@lead",))
    assert "no owner: dsp\n" in said


def test_the_draft_hides_no_owner_that_codeowners_names(folder):
    folder.touch("packages/web/a.ts", "packages/web/auth/a.ts", "packages/api/a.ts")
    folder.write("CODEOWNERS", "/packages/web/ @web\n/packages/web/auth/ @security")
    rules, _ = drafted(folder)
    assert set(rules.teams) == {"web", "auth", "api"}
    assert "@security" in folder.run("who", "packages/web/auth/a.ts").stdout


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        ([], []),
        (["src/main/java/A.java", "src/test/java/ATest.java"], [("src",)]),
        (["src/p/__init__.py", "src/p/io/a.py", "tests/io/test_a.py"], [("src/p/io", "tests/io")]),
        (["apps/ui/a", "libs/ui/a"], [("apps/ui",), ("libs/ui",)]),
        (["#odd: {a,b}/a", "null/a"], [("?odd? ?a?b?",), ("null",)]),
    ],
)
def test_other_layouts_give_a_valid_draft(folder, files, paths):
    folder.touch(*files)
    rules, _ = drafted(folder)
    assert [team.paths for team in rules.teams.values()] == paths


@pytest.mark.parametrize("name", ["owners.yaml", ".github/owners.yaml"])
def test_init_overwrites_nothing(folder, name):
    folder.write(name, "mine")
    with pytest.raises(RouterError, match="already exists"):
        folder.run("init")
    assert [path.read_text() for path in folder.path.rglob("owners.yaml")] == ["mine"]


def test_errors_give_status_1_and_come_all_at_once(folder):
    folder.write("owners.yaml", "version: 3\nteam: {}")
    done = folder.run("check")
    assert (done.exit_code, done.stdout, done.stderr.count("error: owners.yaml:")) == (1, "", 2)


@pytest.mark.parametrize(
    ("pattern", "fix"),
    [
        ("backends/amr", "did you mean 'backends/arm'?"),
        ("Backend/gpu/*.cpp", "did you mean 'backends/gpu/*.cpp'?"),
        ("runtime", "did you mean 'backends/gpu/runtime'?"),
        ("*.cpp", "did you mean '**/*.cpp'?"),
        ("zzz", "correct it or remove it"),
    ],
)
def test_a_path_that_matches_nothing_gets_the_nearest(checkout, pattern, fix):
    checkout.write("owners.yaml", f"teams:\n  a:\n    cc: b\n    paths: [core, '{pattern}']")
    done = checkout.run("check")
    assert done.exit_code == 0
    assert done.stderr == f"warning: owners.yaml:4: '{pattern}' matches no file; {fix}\n"


def test_a_bad_codeowners_line_is_a_warning(checkout):
    checkout.write("CODEOWNERS", "core owner")
    assert "warning: CODEOWNERS:1: line skipped" in checkout.run("check").stderr


def test_coverage_lists_uncovered_test_files_by_folder(checkout):
    checkout.touch("web/a.test.ts", "web/b.spec.js", "web/index.ts")
    summary, *folders = checkout.run("check", "--coverage").stdout.splitlines()[1:]
    assert summary.startswith("4 of 7 test files covered")
    assert [line.split() for line in folders] == [["1", "backends/suite"], ["2", "web"]]


def test_online_asks_for_a_repository_when_none_is_known(folder):
    folder.write("owners.yaml", "version: 1")
    done = folder.run("check", "--online")
    assert done.exit_code == 2
    assert "--repo OWNER/NAME" in done.stderr


def test_ghost_in_codeowners_means_nobody(folder):
    folder.write("owners.yaml", "version: 1")
    folder.write("CODEOWNERS", "* @lead\n/vendor @ghost\n/docs @Ghost @writer")
    owners = json.loads(folder.run("who", "--format=json", "vendor/a", "docs/a").stdout)["owners"]
    assert [owner["cc"] for owner in owners] == [[], ["@writer"]]


def test_a_team_that_nobody_hears_for_covers_no_test(folder):
    folder.touch("a/test_a.py", "b/test_b.py", "c/test_c.py")
    folder.write("CODEOWNERS", "* @lead")
    folder.write("owners.yaml", "teams: {mute: {paths: a}, chat: {paths: b, slack: chat}}")
    summary, heading, row = folder.run("check", "--coverage").stdout.splitlines()[1:]
    assert (summary, row.split()) == ("2 of 3 test files covered.", ["1", "mute"])
    assert "nobody hears" in heading


def test_coverage_knows_the_test_files_of_lit_and_other_runners(folder):
    tests = ["ir/test/fold.mlir", "cc/test/sema/cast.c", "a_test.exs", "AppTest.php", "cli.bats"]
    others = ["ir/lib/std.mlir", "cc/test/lit.cfg.py", "cc/test/Inputs/a.c", "x/test/helper.c"]
    folder.touch(*tests, *others)
    folder.write("owners.yaml", "version: 1")
    assert "0 of 5 test files" in folder.run("check", "--coverage").stdout


def test_coverage_lists_the_jobs_with_no_owner_and_with_several(folder):
    folder.write(
        ".github/workflows/ci.yml",
        """
        name: CI
        on: push
        jobs:
          gate: {}
          web-size: {strategy: {matrix: {on: [db, disk], n: [1, 2]}}}
          e2e: {strategy: {matrix: {part: [web, mail, sms]}}}
          search: {}
        """,
    )
    folder.write(".github/workflows/broken.yml", "jobs: [")
    teams = "{web: {jobs: web, cc: a}, db: {jobs: db, cc: b}, search: {jobs: search}}"
    folder.write("owners.yaml", f"ignore_jobs: gate\nteams: {teams}")
    done = folder.run("check", "--coverage")
    summary, *rows = done.stdout.partition("\n\n")[2].splitlines()
    assert summary.startswith("1 of 3 jobs covered.")
    assert [row.strip() for row in rows if row.startswith(" ")] == [
        "CI / e2e (mail) and 1 more of its matrix",
        "CI / search",
        "CI / web-size (db, 1): db, web",
    ]
    assert "warning: .github/workflows/broken.yml: not a readable workflow" in done.stderr
