"""The README and the manual: their examples run, and their links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
import yaml

from router.cli import COMMANDS, cli
from router.plan.reasons import Reason
from router.rules import load_rules

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    fenced = re.compile(f"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [
        pytest.param(block, id=page.name)
        for page in PAGES
        for block in fenced.findall(page.read_text(encoding="utf-8"))
    ]


def run(*arguments):
    command = [sys.executable, "-X", "utf8", "-m", "router", *arguments]
    return subprocess.run(
        command, cwd=ROOT, capture_output=True, encoding="utf-8", check=True
    ).stdout


def test_the_readme_shows_the_comment_that_the_demo_s_log_makes():
    demo = re.search(r"owner-router (route .*)", (ROOT / "Makefile").read_text())[1]
    comment = run(*shlex.split(demo), "--format", "markdown")
    quoted = "\n".join(f"> {line}".rstrip() for line in comment.splitlines())
    assert "@freddan80 @per @zingo @oscarandersson8218 @digantdesai" in quoted
    assert quoted in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("session", blocks("console"))
def test_a_console_example_prints_what_it_shows(session):
    command, _, shown = session.partition("\n")
    assert run(*shlex.split(command.removeprefix("$ owner-router"))).strip() == shown.strip()


@pytest.mark.parametrize("text", blocks("yaml"))
def test_an_example_of_rules_loads(text):
    assert load_rules(text.encode(), "example").rules.teams


@pytest.mark.parametrize(
    "script", [b for b in blocks("sh") if "\nowner-router " in f"\n{b.values[0]}"]
)
def test_a_shell_example_uses_options_that_exist(script):
    for line in re.findall(r"(?m)^owner-router (.*)", script):
        name, *arguments = shlex.split(line, comments=True)
        command = cli.get_command(click.Context(cli), name)
        assert command.make_context(name, arguments).command is command


@pytest.mark.parametrize("pipeline", blocks("yml"))
@pytest.mark.parametrize(
    ("pull", "status", "target"),
    [
        ("12", 2, {"pr": 12, "commit": "abc", "branch": None}),
        ("false", 0, {"commit": "abc", "branch": "nightly"}),
    ],
)
def test_the_buildkite_steps_hand_over_the_job_s_result(pipeline, pull, status, target, tmp_path):
    stubs = f"""
        make() {{ echo output; return {status}; }}
        buildkite-agent() {{ :; }}
        owner-router() {{ printf '%s\\n' "$@"; }}
        BUILDKITE_PULL_REQUEST={pull} BUILDKITE_COMMIT=abc BUILDKITE_BRANCH=nightly
        BUILDKITE_BUILD_URL=https://ci.example/1
    """
    # Buildkite turns "$$" into "$" when it reads the file.
    scripts = (step["command"].replace("$$", "$") for step in yaml.safe_load(pipeline)["steps"])
    test, report = (
        subprocess.run(["bash", "-ec", stubs + s], cwd=tmp_path, capture_output=True, text=True)
        for s in scripts
    )
    name, *arguments = report.stdout.splitlines()
    options = cli.get_command(click.Context(cli), name).make_context(name, arguments).params
    assert (test.returncode, options["exit_status"]) == (status, status)
    assert target.items() <= options.items()
    assert [(tmp_path / file).read_text() for file in options["inputs"]] == ["output\n"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "code", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_command_and_reason_is_described():
    commands, pinging = ((ROOT / f"docs/{name}.md").read_text() for name in ("commands", "pinging"))
    assert [name for name in COMMANDS if f"| `{name}" not in commands] == []
    assert [reason for reason in Reason if f"`{reason}`" not in pinging] == []
