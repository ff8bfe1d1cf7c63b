"""Bounds on the files that say who owns what. Each is far above what people write."""

MAX_RULES_BYTES = 1_000_000
MAX_YAML_DEPTH = 20
# Counted with every alias written out, which is what stops nested aliases.
MAX_YAML_VALUES = 100_000
MAX_VALUE_LENGTH = 1_000
MAX_ERRORS_SHOWN = 50
# GitHub ignores a larger file (GitHub Docs, "About code owners").
MAX_CODEOWNERS_BYTES = 3_000_000
