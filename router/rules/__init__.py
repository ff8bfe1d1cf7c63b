"""owners.yaml: its types, its loader and its two kinds of pattern."""

from router.rules.diagnostics import InvalidRulesError
from router.rules.load import RuleFile, load_rules
from router.rules.schema import Rules, Team

__all__ = ["InvalidRulesError", "RuleFile", "Rules", "Team", "load_rules"]
