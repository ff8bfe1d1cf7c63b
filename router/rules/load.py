"""Loads owners.yaml. Every command validates it here, in the same way."""

import re

from msgspec import Struct

from router.rules.diagnostics import ErrorList, located
from router.rules.document import read_document, text_of
from router.rules.reader import KeyPath, RecordBuilder
from router.rules.schema import Rules


class RuleFile(Struct, frozen=True):
    """The rules, with the file and the lines that they came from."""

    rules: Rules
    source: str
    lines: dict[KeyPath, int]

    def line(self, *key_path: str) -> int:
        return self.lines.get(key_path, 1)

    def at(self, *key_path: str) -> str:
        """Where a key or a list's item stands, such as "owners.yaml:6"."""
        return f"{self.source}:{self.line(*key_path)}"

    @property
    def warnings(self) -> tuple[str, ...]:
        """A warning for each thing that is valid but most likely a mistake."""
        return tuple(warning for name in self.rules.teams for warning in self.team_warnings(name))

    def team_warnings(self, name: str) -> list[str]:
        team = self.rules.teams[name]
        has_role = name in (self.rules.fallback, self.rules.infra)
        found = []
        if not team.cc and not team.chats:
            found.append("has no `cc` and no chat, so its failures reach nobody; add one")
        if not (team.paths or team.tests or team.errors or team.jobs or has_role):
            found.append("owns nothing; give it `paths`, `tests`, `errors` or `jobs`")
        if team.self_contained and not team.paths:
            found.append("is `self_contained`, which means nothing without `paths`; add them")
        found += [
            f"`depends_on` '{other}', which is not `self_contained`, so nothing changes; remove it"
            for other in team.depends_on
            if not self.rules.teams[other].self_contained
        ]
        found += [
            f"has '{words[0]}' as one pattern; for several, write [{words[0]}]"
            for words in (team.tests, team.errors, team.jobs)
            if len(words) == 1 and re.fullmatch(r"[\w*-]+(?:, ?[\w*-]+)+", words[0])
        ]
        line = self.line("teams", name)
        return [located(self.source, line, f"team '{name}' {text}") for text in found]


def load_rules(data: bytes, source: str) -> RuleFile:
    """Parses and validates owners.yaml. `source` is the file's name in messages.

    Raises InvalidRulesError, a RouterError, with every error in the file.
    """
    errors = ErrorList(source)
    root = read_document(data, errors)
    if text_of(root) == "":
        fix = "write `version: 1` and `teams:`, or draft it with `init`"
        errors.add(1, f"the file is empty; {fix}")
    builder = RecordBuilder(errors)
    rule_file = RuleFile(builder.record(Rules, root) or Rules(), source, builder.lines)
    _check_named_teams(rule_file, errors)
    if errors.found:
        raise errors.exception()
    return rule_file


def _check_named_teams(rule_file: RuleFile, errors: ErrorList) -> None:
    rules = rule_file.rules
    named = [
        ("fallback", rules.fallback, rule_file.line("fallback")),
        ("infra", rules.infra, rule_file.line("infra")),
        *(
            ("depends_on", other, rule_file.line("teams", name, "depends_on", other))
            for name, team in rules.teams.items()
            for other in team.depends_on
        ),
    ]
    for key, name, line in named:
        if name is not None and name not in rules.teams:
            close = errors.nearest(name, rules.teams)
            fix = f"did you mean '{close}'?" if close else "add it under `teams:`, with its `cc`"
            errors.add(line, f"`{key}` names '{name}', which is not a team; {fix}")
