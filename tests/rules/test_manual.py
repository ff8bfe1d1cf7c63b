"""docs/owners.md and docs/api.md say what the code does."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import router
from router.cli import cli
from router.render.json import FIELDS
from router.rules import load_rules
from router.rules.patterns import matches_path
from router.rules.schema import Escalation, Rules, SlackSettings, Team, keys_of
from router.rules.words import matches_words

DOCS = Path(__file__).parents[2] / "docs"
OWNERS = (DOCS / "owners.md").read_text()
API = (DOCS / "api.md").read_text()


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_every_key_and_public_name_is_described():
    keys = [key for record in (Rules, Team, SlackSettings, Escalation) for key in keys_of(record)]
    assert [key for key in keys if f"`{key}`" not in OWNERS] == []
    assert [name for name in router.__all__ if f"`{name}" not in API] == []
    assert tuple(json.loads(example(API, "json"))["failures"][0]) == FIELDS


@pytest.mark.parametrize(
    ("heading", "matches"), [("Path patterns", matches_path), ("Word patterns", matches_words)]
)
def test_the_tables_of_patterns_are_true(heading, matches):
    section = OWNERS.partition(f"### {heading}")[2].partition("###")[0]
    rows = re.findall(r"\| `(.*)` \| `(.*)` \| `(.*)` \|", section)
    assert rows
    for pattern, yes, no in rows:
        assert matches([pattern], yes)
        assert not matches([pattern], no)


def test_the_examples_run(tmp_path, monkeypatch, capsys):
    rules = example(OWNERS, "yaml")
    assert load_rules(rules.encode(), "owners.yaml").warnings == ()
    monkeypatch.chdir(tmp_path)
    Path("owners.yaml").write_text(rules)
    Path("job.log").write_text("FAILED services/billing/test_a.py::test_b - ValueError: too wide\n")
    exec(example(API, "python"), {})
    assert capsys.readouterr().out.splitlines() == [
        "('billing',) services/billing/test_a.py::test_b too wide",
        "('@noor', '@acme/payments')",
    ]
    assert CliRunner().invoke(cli, ["who", "services/billing/invoice.py"]).stdout == example(
        OWNERS, "text"
    )
