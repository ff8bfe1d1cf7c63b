"""Writes proposed teams out as a commented owners.yaml."""

import json
import re
from collections.abc import Iterable, Iterator

from router.onboarding.teams import Proposal

_HEADER = """\
# Who hears about which CI failure. The first of these that finds an owner decides:
#   1. paths       the most specific pattern that covers the failing file
#   2. tests       whole words in the test's name and parameters
#   3. CODEOWNERS  read as it is, so there is no need to repeat it here
#   4. jobs        whole words in the job's name
#   5. fallback
# Try it with `owner-router who PATH`, and run `owner-router check` after each change.
version: 1
"""
_FOOTER = """
  # All that a team can have:
  # example:
  #   paths: [src/example, "**/example_*.py"]
  #   self_contained: true      # a change inside these paths cannot break other teams
  #   tests: [example]          # for shared suites: test_add[example_fp32]
  #   errors: [ExampleError]    # adds the team wherever the failure is
  #   jobs: [example]
  #   cc: [some-user, some-org/some-team]
  #   labels: ["ci: example"]
  #   slack: {channel: C0123456789, mentions: [S0123456789]}
  #   escalate: {after: 24h, cc: [some-lead]}
"""


def draft(teams: list[Proposal], default_owners: tuple[str, ...], repository: str | None) -> str:
    lines = [_HEADER, "# With this, --send refuses every other repository, such as a fork."]
    lines.append(f"repository: {repository}" if repository else "# repository: OWNER/NAME")
    fallback = "maintainers"
    while any(team.name == fallback for team in teams):
        fallback = f"all-{fallback}"
    off = "" if default_owners else "# "
    lines += ["", "# Who gets what no rule covers, and who gets runner and network faults."]
    lines += [f"{off}fallback: {fallback}", f"{off}infra: {fallback}", ""]
    lines += ["# Jobs that fail by design.", "# ignore_jobs: [merge-gate]", "", "teams:"]
    lines += [f"  {off}{fallback}:", f"  {off}  cc: {_handles(default_owners or ['some-user'])}"]
    lines += [line for team in teams if team.cc for line in _team(team)]
    if ownerless := [team for team in teams if not team.cc]:
        lines += [
            "",
            "  # TODO: CODEOWNERS names nobody for these. Fill in each cc, or remove the team.",
        ]
        lines += [line for team in ownerless for line in _team(team)]
    return "\n".join([*lines, _FOOTER])


def _team(team: Proposal) -> Iterator[str]:
    yield ""
    yield f"  {_scalar(team.name)}:"
    # "?" stands for a character that a pattern cannot spell.
    yield f"    paths: {_list(re.sub(r'[^-+@./ _0-9A-Za-z]', _literal, p) for p in team.paths)}"
    if team.words:
        yield f"    tests: {_list(team.words[:1])}"
        yield f"    jobs: {_list(team.words)}"
    yield f"    cc: {_handles(team.cc)}"


def _literal(character: re.Match[str]) -> str:
    return character[0] if character[0].isalnum() else "?"


def _handles(handles: Iterable[str]) -> str:
    return _list(handle.removeprefix("@") for handle in handles)


def _list(values: Iterable[str]) -> str:
    return f"[{', '.join(map(_scalar, values))}]"


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", text) and text != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)
