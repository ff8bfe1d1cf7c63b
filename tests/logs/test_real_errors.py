"""The error in the output of real tools. tests/fixtures/steps/regenerate.py makes the logs."""

import pytest

from router.model.failure import Kind
from router.parse import limits
from tests.logs.reading import EXIT, FIXTURES, WRAPPER, only, read, sample, stamped, step

STEPS = FIXTURES.parent / "steps"
ERROR, LINT, BUILD = Kind.ERROR, Kind.LINT, Kind.BUILD
# By log: the kind, what the message's first line says, and the file's name if one is given.
EXPECTED = {
    "abort": (ERROR, "the arena cannot hold", None),
    "argparse": (ERROR, "unrecognized arguments: --fast", None),
    "black": (LINT, "would reformat", "cart.py"),
    "black-diff": (LINT, "would reformat", "cart.py"),
    "cargo-build-script": (ERROR, "panicked at build.rs", None),
    "cargo-missing": (ERROR, "failed to get `till`", None),
    "checksum": (ERROR, "sdk.bin: FAILED", None),
    "codespell": (LINT, "==> the", "notes.md"),
    "coverage": (ERROR, "less than fail-under=90", None),
    "dpkg": (ERROR, "error processing package till", None),
    "eslint": (LINT, "'pay' is not defined", "cart.js"),
    "flake8": (LINT, "F401 'sys'", "cart.py"),
    "git-diff": (ERROR, "a/schema.txt", None),
    "git-merge": (ERROR, "Merge conflict in f", None),
    "git-push": (ERROR, "failed to push", None),
    "isort": (LINT, "incorrectly sorted", "cart.py"),
    "java": (ERROR, "the till is shut", None),
    "just": (ERROR, "spvgen: not found", None),
    "make-nested": (ERROR, "The schema has two roots", None),
    "make-parallel": (ERROR, "schema.fbs: No such file", None),
    "markdownlint": (LINT, "MD022", "README.md"),
    "maven-parent": (ERROR, "processing the POMs", None),
    "maven-phase": (ERROR, "Unknown lifecycle phase", None),
    "mkdocs": (ERROR, "contains a link 'till.md'", None),
    "mypy-pretty": (ERROR, "Incompatible types", None),
    "ninja-generator": (BUILD, "spvgen: not found", None),
    "node-throw": (ERROR, "Cannot find module 'tillkit'", None),
    "npm-ci": (ERROR, "existing package-lock.json", None),
    "npm-no-script": (ERROR, 'Missing script: "lint"', None),
    "npm-script": (ERROR, "has no currency", None),
    "npm-workspace": (ERROR, "has no currency", None),
    "pip-missing": (ERROR, "requirement tillkit==9.9", None),
    "pnpm": (ERROR, "has no currency", None),
    "poetry-lock": (ERROR, "changed significantly", None),
    "prettier": (LINT, "cart.js", "cart.js"),
    "pylint": (LINT, "C0114", "cart.py"),
    "pytest-usage": (ERROR, "unrecognized arguments: --shards", None),
    "ruff": (LINT, "`sys` imported but unused", "cart.py"),
    "ruff-format": (LINT, "would be reformatted", "cart.py"),
    "rustfmt": (LINT, "Diff in", "main.rs"),
    "shellcheck": (LINT, "SC2086", None),
    "sphinx": (ERROR, "undefined label: 'till'", None),
    "subprocess": (ERROR, "cannot stat 'model.bin'", None),
    "tar": (ERROR, "sdk.tar.gz: Cannot open", None),
    "tox": (LINT, "undefined name 'total'", "cart.py"),
    "tsc": (BUILD, "TS2322", "cart.ts"),
    "unbound": (ERROR, "TILL_SDK: unbound variable", None),
    "uv-missing": (ERROR, "No solution found", None),
    "vite": (ERROR, 'Could not resolve "./till.js"', None),
    "webpack": (ERROR, "in ./src/index.js", None),
    "yamllint": (LINT, 'duplication of key "a"', "shop.yaml"),
    "yarn": (ERROR, "has no currency", None),
}


def output(name):
    return (STEPS / f"{name}.log").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", EXPECTED)
def test_the_cause_leads_the_message(name):
    kind, says, file = EXPECTED[name]
    found = only(stamped(step(output(name) + WRAPPER + EXIT)))
    assert says in found.message.partition("\n")[0]
    assert (found.kind, found.place and found.place.path.rpartition("/")[2]) == (kind, file)
    assert "exit code" not in found.message


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("cargo-build-script", "TILL_SDK is empty"),
        ("cargo-missing", "No such file or directory"),
        ("dpkg", "Checksum mismatch"),
        ("git-push", "non-fast-forward"),
        ("maven-parent", "Non-resolvable parent POM"),
        ("webpack", "Can't resolve './till'"),
    ],
)
def test_the_reason_beside_an_error_joins_its_message(name, reason):
    assert reason in only(step(output(name) + EXIT)).message


@pytest.mark.parametrize("name", [*EXPECTED, "pre-commit"])
def test_the_same_output_in_a_step_that_passed_is_no_failure(name):
    assert not read(step(output(name)) + "Post job cleanup.\n")


def test_each_failed_hook_of_pre_commit_is_a_lint_failure():
    black, flake8 = read(step(output("pre-commit") + EXIT))
    assert (black.kind, black.message.partition("\n")[0]) == (LINT, "black-hook changed files")
    assert (flake8.kind, flake8.place.path) == (LINT, "cart.py")
    assert flake8.message.startswith("flake8-hook: cart.py:1:1: F401")


@pytest.mark.parametrize("name", ["gcc-ninja", "clang-make"])
def test_a_compile_errors_excerpt_is_its_source_line_and_caret(name):
    error, source, caret, *_ = read(sample(name) + EXIT)[0].excerpt
    assert ("error: " in error, ";" in source, "^" in caret) == (True, True, True)


def test_a_steps_excerpt_is_the_lines_around_its_error_masked_and_bounded():
    token = "ghp_" + "a1" * 18
    log = "early\n" * 9 + f"+ fetch {token} {'x' * 500}\nerror: no such model\n" + "late\n" * 9
    excerpt = only(step(log + EXIT)).excerpt
    assert excerpt[3].startswith("+ fetch *** x")
    assert excerpt[4] == "error: no such model"
    assert len(excerpt) == limits.EXCERPT_LINES
    assert max(map(len, excerpt)) == limits.EXCERPT_LINE_CHARS


def test_there_is_no_excerpt_beside_a_traceback_or_where_it_would_repeat_the_message():
    assert only(sample("traceback-chained") + EXIT).excerpt == ()
    assert only(step("error: no such model\n" + EXIT)).excerpt == ()
