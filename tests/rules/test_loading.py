"""owners.yaml: ordinary spellings load, and every slip gets its line, cause and fix."""

import json
from datetime import timedelta
from pathlib import Path

import jsonschema
import pytest
import yaml

from router.rules import InvalidRulesError, load_rules
from router.rules.duration import parse_duration
from router.rules.json_schema import json_schema
from router.rules.limits import MAX_ERRORS_SHOWN, MAX_RULES_BYTES
from router.rules.schema import Escalation, SlackSettings, Team

ROOT = Path(__file__).parents[2]
COMPLETE = (ROOT / "tests/fixtures/rules/owners.yaml").read_text()


def load(text):
    return load_rules(text.encode(), "owners.yaml")


def errors(text):
    with pytest.raises(InvalidRulesError) as raised:
        load(text)
    return raised.value.errors


def in_team(body):
    """The body starts on line 4."""
    return "version: 1\nteams:\n  arm:\n" + "".join(f"    {line}\n" for line in body.split("\n"))


def test_every_key_reaches_its_field():
    rule_file = load(COMPLETE)
    rules = rule_file.rules
    assert rules.teams["arm"] == Team(
        paths=("backends/arm", "examples/arm"),
        self_contained=True,
        tests=("arm",),
        errors=("TOSA", "Ethos-U"),
        jobs=("arm",),
        cc=("@arm-owner", "@acme/arm-team"),
        labels=("ci: arm",),
        slack=SlackSettings(channel="C0123456789", mentions=("S0123456789", "U0123456789")),
        escalate=Escalation(after=timedelta(hours=24), cc=("@arm-lead",)),
    )
    assert (rules.max_teams, rules.incidents, rules.bot_logins) == (3, False, ("old-app[bot]",))
    assert (rules.flaky_rules, rules.pins) == ("ci/flaky.json", ("ci/pins/torch.txt",))
    assert rule_file.at("teams", "arm", "paths", "examples/arm") == "owners.yaml:20"
    assert rule_file.warnings == ()


def test_the_author_comes_first_and_nothing_is_retried_unless_the_file_says_otherwise():
    rules = load(COMPLETE).rules
    assert (rules.author_first, rules.retry, rules.teams["arm"].author_first) == (True, False, None)
    rules = load("author_first: false\nretry: true\nteams: {a: {}, b: {depends_on: [a]}}").rules
    assert (rules.author_first, rules.retry, rules.teams["b"].depends_on) == (False, True, ("a",))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encoding_and_line_ends_change_nothing(encoding, line_end):
    text = COMPLETE.replace("plainest", "naïve").replace("\n", line_end)
    assert load_rules(text.encode(encoding), "owners.yaml") == load(COMPLETE)


SPELLINGS = [
    ("cc: a", Team(cc=("@a",))),
    ('cc: "@a @b"', Team(cc=("@a", "@b"))),
    ('cc: "@a, @b,c"', Team(cc=("@a", "@b", "@c"))),
    ("cc: a\n  b", Team(cc=("@a", "@b"))),
    ("cc: [007, no, 1e3, 0x1F, a, a]", Team(cc=("@007", "@no", "@1e3", "@0x1F", "@a"))),
    ("cc:", Team()),
    (
        "cc: &x [a]\nescalate: {after: 2d, cc: [*x, b]}",
        Team(cc=("@a",), escalate=Escalation(after=timedelta(days=2), cc=("@a", "@b"))),
    ),
    ("paths: ./a/b/", Team(paths=("a/b",))),
    (r"paths: [/a, 'b\c', .\d]", Team(paths=("a", "b/c", "d"))),
    ("paths: |\n  a\n  b", Team(paths=("a", "b"))),
    ("paths: /", Team(paths=("**",))),
    ("jobs: [3.10, on]", Team(jobs=("3.10", "on"))),
    ("author_first: no", Team(author_first=False)),
    ("self_contained: Yes", Team(self_contained=True)),
    ('slack: "#chan"', Team(slack=SlackSettings(channel="#chan"))),
    ("slack: chan", Team(slack=SlackSettings(channel="#chan"))),
    ("slack: #note\n  channel: C0123", Team(slack=SlackSettings(channel="C0123"))),
    (
        'slack: {channel: C0123, mentions: "<@U0123> <!subteam^S0123>"}',
        Team(slack=SlackSettings(channel="C0123", mentions=("U0123", "S0123"))),
    ),
    ("<<: {cc: a, jobs: x}\ncc: b", Team(cc=("@b",), jobs=("x",))),
]


@pytest.mark.parametrize(("body", "team"), SPELLINGS)
def test_ordinary_spellings_load_and_fit_the_json_schema(body, team):
    assert load(in_team(body)).rules.teams["arm"] == team
    jsonschema.validate(yaml.safe_load(in_team(body)), json_schema())


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        (in_team("pahts: [a]"), 4, "did you mean 'paths'?"),
        (in_team("owners: [a]"), 4, "did you mean 'cc'?"),
        (in_team("fallback: a"), 4, "belongs at the top level"),
        (in_team("cc: a\ncc: b"), 5, "key 'cc' is given twice, first on line 4"),
        (in_team("cc: a") + "  Arm:\n    cc: b", 5, "team 'Arm' is given twice, first on line 3"),
        (in_team("cc: a") + "gpu:\n  cc: b", 5, "indent it one level under `teams:`"),
        (in_team("cc: a") + "fallback: amr", 5, "not a team; did you mean 'arm'?"),
        (in_team("cc: a") + "infra: ops", 5, "not a team; add it"),
        (in_team("depends_on:\n- arm\n- amr"), 6, "`depends_on` names 'amr', which is not a team"),
        (in_team("cc: [a, @b]"), 4, 'put it in quotes, "@b"'),
        (in_team("slack: #arm-ci"), 4, 'as a comment; put it in quotes: "#arm-ci"'),
        (in_team("slack: {channel: #arm-ci}"), 4, "as a comment"),
        (in_team("slack: {mentions: U0123}"), 4, "has no `channel`"),
        (in_team("cc: a@example.com"), 4, "e-mail address"),
        (in_team('cc: "a!"'), 4, "not a GitHub handle"),
        (in_team("paths: [**/a.py]"), 4, "starts with * or & in quotes"),
        (in_team("paths:\n  a\n  b"), 5, "start each with `- `"),
        (in_team('paths: ["!a"]'), 4, "cannot exclude"),
        (in_team("paths: [../a]"), 4, "from the repository's root"),
        (in_team('paths: "backends\\arm"'), 4, "with / for any backslash"),
        (in_team("paths: [a, b\ncc: c"), 4, "close the bracket"),
        (in_team("labels: [ci: arm]"), 4, "in quotes"),
        (in_team("self_contained: maybe"), 4, "neither true nor false"),
        (in_team("escalate: {after: 24}"), 4, "90m, 24h or 2d"),
        (in_team("cc: !!python/name:os.system a"), 4, "as a tag"),
        ("version: 2", 1, "version '2' is unknown"),
        ("max_teams: 0", 1, "whole number"),
        ("repository: widgets", 1, "OWNER/NAME"),
        ("teams:\n\tarm: {}", 2, "tab"),
        ("teams:\n  - arm", 2, "each team under its name"),
        ("version: 1\n---\nteams: {}", 3, "second YAML document"),
        ("```yaml\nversion: 1", 1, "code fence"),
        ("version: 1\nfallback: a\0", 2, "control character"),
        ("# nothing", 1, "empty"),
    ],
)
def test_an_error_gives_line_cause_and_fix(text, line, says):
    (error,) = errors(text)
    assert error.startswith(f"owners.yaml:{line}: ")
    assert says in error


def test_all_errors_come_at_once():
    found = errors(in_team("cc: [@a]\nslack: #b\ntest: c") + "fallback: d")
    assert [error.split(":")[1] for error in found] == ["4", "5", "6", "7"]


def test_a_flood_of_errors_is_counted():
    found = errors("".join(f"key{number}: 1\n" for number in range(MAX_ERRORS_SHOWN + 7)))
    assert found[-1] == "owners.yaml: and 7 more errors"


@pytest.mark.parametrize("mention", ["@arm-team", "here", "STEVE"])
def test_a_slack_mention_must_be_an_id(mention):
    (error,) = errors(in_team(f'slack: {{channel: C0123, mentions: ["{mention}"]}}'))
    assert "not a Slack id" in error


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("paths: a", "reach nobody"),
        ("cc: a", "owns nothing"),
        ("cc: a\njobs: b\nself_contained: true", "without `paths`"),
        ("cc: a\njobs: b\ndepends_on: arm", "'arm', which is not `self_contained`"),
        ("cc: a\njobs: arm, ethos", "write [arm, ethos]"),
    ],
)
def test_what_is_valid_and_useless_is_flagged(body, says):
    (warning,) = load(in_team(body)).warnings
    assert warning.startswith("owners.yaml:3: team 'arm'")
    assert says in warning


NESTED_ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30)
)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        pytest.param(NESTED_ALIASES, "do not nest aliases", id="aliases"),
        pytest.param(f"a: [&a {'x ' * 9000}{', *a' * 9000}]", "do not nest", id="long-alias"),
        pytest.param("a: &a [*a]", "no &a is above", id="recursion"),
        pytest.param("[" * 500_000, "nested more than", id="depth"),
        pytest.param("#" * (MAX_RULES_BYTES + 1), "larger than", id="size"),
    ],
)
def test_a_file_past_a_limit_is_refused(text, says):
    (error,) = errors(text)
    assert says in error


@pytest.mark.parametrize(
    ("text", "minutes"), [("90m", 90), ("24H", 1440), ("2 days", 2880), ("1h30m", 90), ("1.5h", 90)]
)
def test_durations(text, minutes):
    assert parse_duration(text) == timedelta(minutes=minutes)


@pytest.mark.parametrize("text", ["", "24", "0h", "-1h", "soon", "2 months", "999999999w"])
def test_what_is_no_duration(text):
    assert parse_duration(text) is None


def test_the_committed_json_schema_is_current():
    committed = json.loads((ROOT / "owners.schema.json").read_text())
    assert committed == json_schema()
    for text in (COMPLETE, (ROOT / "owners.yaml").read_text()):
        jsonschema.validate(yaml.safe_load(text), committed)


@pytest.mark.parametrize(
    "text", [in_team("pahts: a"), in_team("slack: {mentions: U01}"), "version: 2", "max_teams: 0"]
)
def test_the_json_schema_refuses_what_the_loader_does(text):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(text), json_schema())
