"""Loads owners.yaml. Every command validates it here, in the same way."""

import re

from msgspec import Struct

from router.rules.document import read_document, text_of
from router.rules.reader import Reader, Trail
from router.rules.report import Report, located
from router.rules.schema import Rules


class RuleFile(Struct, frozen=True):
    rules: Rules
    source: str
    lines: dict[Trail, int]

    def line(self, *trail: str) -> int:
        return self.lines.get(trail, 1)

    def at(self, *trail: str) -> str:
        """Where a key or a list's item stands, such as "owners.yaml:6"."""
        return f"{self.source}:{self.line(*trail)}"

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is valid and most likely not meant."""
        return tuple(warning for name in self.rules.teams for warning in self.team_warnings(name))

    def team_warnings(self, name: str) -> list[str]:
        team = self.rules.teams[name]
        has_role = name in (self.rules.fallback, self.rules.infra)
        found = []
        if not team.cc and not team.slack:
            found.append("has no `cc` and no `slack`, so its failures reach nobody; add one")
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
    """Raises InvalidRulesError, a RouterError, with every error in the file."""
    report = Report(source)
    root = read_document(data, report)
    if text_of(root) == "":
        report.error(
            1, "the file is empty; write `version: 1` and `teams:`, or draft it with `init`"
        )
    reader = Reader(report)
    rule_file = RuleFile(reader.record(Rules, root) or Rules(), source, reader.lines)
    _check_named_teams(rule_file, report)
    if report.errors:
        raise report.refusal()
    return rule_file


def _check_named_teams(rule_file: RuleFile, report: Report) -> None:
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
            close = report.nearest(name, rules.teams)
            fix = f"did you mean '{close}'?" if close else "add it under `teams:`, with its `cc`"
            report.error(line, f"`{key}` names '{name}', which is not a team; {fix}")
