"""Which failures are left to the author."""

import pytest

from router.model.failure import Place
from tests.plan.thread import RULES, Thread, failure

OPS, PIN = "backends/arm/ops.py", ".ci/pytorch.txt"


@pytest.mark.parametrize(
    ("author", "changed", "reason"),
    [
        ("arm-one", [PIN], "own_team"),
        ("Erik", [PIN], "own_team"),
        ("freja", [PIN], "own_team"),
        ("arm-lead", [PIN], "new_cause"),
        ("xnn-one", [PIN], "new_cause"),
        ("sam", [OPS], "inside_paths"),
        ("sam", [OPS, "examples/arm/run.sh"], "inside_paths"),
        ("sam", [OPS, "README.md", "docs/arm.png", "guide/arm.rst"], "inside_paths"),
        ("sam", [OPS, PIN], "new_cause"),
        ("sam", [OPS, "CMakeLists.txt"], "new_cause"),
        ("sam", [OPS, "backends/xnnpack/ops.py"], "new_cause"),
        ("sam", ["backends/armnn/ops.py"], "new_cause"),
        ("sam", ["backends/arm/README.md"], "new_cause"),
        ("sam", [], "new_cause"),
        ("sam", ["core/graph.py"], "raised_in_change"),
        ("dependabot[bot]", [OPS], "new_cause"),
    ],
)
def test_whose_failure_it_is(author, changed, reason):
    pr = Thread(author=author, changed=changed)
    pinged = pr.push(failure("ant", raised_at=Place("core/graph.py"))).reconcile()
    assert (pr.decision().reason, bool(pinged)) == (reason, reason == "new_cause")


@pytest.mark.parametrize(
    ("changed", "reason"), [("backends/shared.py", "inside_paths"), (OPS, "new_cause")]
)
def test_a_file_is_inside_only_the_team_with_the_most_specific_pattern(changed, reason):
    pr = Thread(changed=[changed])
    pr.push(failure("ant", "backends")).reconcile()
    assert pr.decision("backends").reason == reason


def test_a_bot_by_its_type_is_no_author_and_is_not_mentioned():
    pr = Thread(author="arm-two", author_is_bot=True, changed=[OPS])
    assert pr.push("ant").reconcile() == ["@arm-one"]


@pytest.mark.parametrize(
    ("top", "team", "pinged"),
    [("false", None, True), ("true", "false", True), ("false", "true", False)],
)
def test_it_can_be_turned_off_and_a_team_has_the_last_word(top, team, pinged):
    rules = RULES.replace("  arm:\n", f"  arm:\n    author_first: {team}\n") if team else RULES
    pr = Thread(rules=f"{rules}author_first: {top}\n", changed=[OPS])
    assert bool(pr.push("ant").reconcile()) == pinged
