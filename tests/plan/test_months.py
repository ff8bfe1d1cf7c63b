"""In random months, whatever stays red is heard within the contract's bounds, and never twice."""

import pytest

from router.plan import decide, filing
from router.triage import streaks, verdicts, witnesses
from router.triage.standing import Pattern
from tests.simulation.month import Month

NEVER = float("inf")


@pytest.mark.parametrize(("seed", "handed"), [(1, False), (2, False), (3, False), (4, True)])
def test_nothing_that_stays_red_goes_unheard(seed, handed):
    month = Month(seed, pulls_a_day=3, handed=handed)
    assert len(month.obligations) > 20
    assert (month.lost, month.repeated) == ([], [])


def is_independent(self, sighting):
    return not sighting.pull or self.history.pulls[sighting.pull].is_independent_of(self.facts)


# Each rule, how it is switched off, and the kinds of break and of pull request that it is for.
RULES = {
    "the second run": (Pattern.SAME_WAY, "times", NEVER, "same", "clean"),
    "the rest of four hours": (Pattern.SAME_WAY, "rest", None, "rare", "clean"),
    "red in any way": (streaks, "_red_job", lambda *_: [], "varying", "clean"),
    "lint stays red": (Pattern.ANY_WAY, "times", NEVER, "lint", "clean"),
    "a constant flake": (Pattern.CONSTANT_FLAKE, "times", NEVER, "constant flake", "clean"),
    "another commit is another break": (
        filing.Folder,
        "began_with",
        lambda *_: True,
        "same words",
        "clean",
    ),
    "a return pings": (filing, "FLAPPING_RETURNS", 0, "return", "clean"),
    "one issue for a break": (filing.Filing, "holders", lambda *_: None, "same", "clean"),
    "merged red": (decide, "with_unheard", lambda ledger, *_: ledger, "rare", "merged red"),
    "twice running": (verdicts.Triage, "_has_repeated", lambda *_: False, "rare", "like a flake"),
    "its own landing": (witnesses.Witnesses, "_is_independent", is_independent, "rare", "reland"),
    "left to its author": (witnesses.Witnesses, "_is_independent", is_independent, "rare", "twin"),
}


@pytest.mark.parametrize("rule", RULES)
def test_the_oracle_notices_when_a_rule_is_switched_off(rule, monkeypatch):
    holder, name, off, broken, pull = RULES[rule]

    def faults():
        mixes = {"breaks": {broken: 1}, "pulls": {pull: 2, "own": 1, "clean": 1}}
        month = Month(1, days=12, pulls_a_day=3, **mixes)
        return month.lost + month.repeated

    assert faults() == []
    monkeypatch.setattr(holder, name, off)
    assert faults()
