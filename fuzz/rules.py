"""Fuzzes the readers of owners.yaml and CODEOWNERS, and matching with what they accept.

pip install atheris
mkdir corpus && cp owners.yaml tests/fixtures/rules/* corpus/
python -m fuzz.rules corpus -max_total_time=600 -timeout=2 -max_len=4096
"""

import sys

import atheris

with atheris.instrument_imports(include=["router"]):
    from router.attribute import CodeOwners, Ownership
    from router.attribute.who import owner_of
    from router.rules import InvalidRulesError, load_rules

FILES = ("backends/arm/test/test_add.py", "docs/index.md", "src/lib.rs", "pkg/a_test.go", "go.mod")
NO_RULES = load_rules(b"version: 1", "owners.yaml")


def read_both_ways(data: bytes) -> None:
    try:
        rule_file = load_rules(data, "owners.yaml")
        messages = list(rule_file.warnings)
    except InvalidRulesError as invalid:
        rule_file, messages = NO_RULES, invalid.errors
    codeowners = CodeOwners.parse(data, "CODEOWNERS")
    for message in (*messages, *codeowners.warnings):
        assert message.startswith(("owners.yaml:", "CODEOWNERS:")), message
        assert "\x1b" not in message and "\n" not in message, message
    # The last line doubles as a path or test id to look up.
    query = data.rpartition(b"\n")[2].decode(errors="replace")
    for files in (FILES, None):
        ownership = Ownership(rule_file, files, codeowners)
        for path in (FILES[0], query):
            assert owner_of(path, ownership).reason


if __name__ == "__main__":
    atheris.Setup(sys.argv, read_both_ways)
    atheris.Fuzz()
