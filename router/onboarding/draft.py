"""Writes a draft out as a commented owners.yaml."""

import json
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from router.model.inert import shorten
from router.onboarding.teams import DraftTeam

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


class Draft(Struct, frozen=True):
    """What `init` proposes."""

    repository: str | None
    teams: list[DraftTeam]
    # The team for `fallback` and `infra`: the owners of CODEOWNERS's catch-all line, if any.
    maintainers: DraftTeam
    # A file that CODEOWNERS gives to nobody, and that `fallback` would give to the maintainers.
    disowned_file: str | None

    @property
    def has_fallback(self) -> bool:
        return bool(self.maintainers.cc) and not self.disowned_file

    @property
    def ownerless(self) -> list[DraftTeam]:
        return [team for team in self.teams if not team.cc]


def draft_text(draft: Draft) -> str:
    lines = [_HEADER, "# With this, --send refuses every other repository, such as a fork."]
    lines += [f"repository: {draft.repository}" if draft.repository else "# repository: OWNER/NAME"]
    lines += _roles(draft)
    lines += ["", "# Jobs that fail by design.", "# ignore_jobs: [merge-gate]", "", "teams:"]
    maintainers = draft.maintainers
    off = "" if maintainers.cc else "# "
    lines += [f"  {off}{maintainers.name}:"]
    lines += [f"  {off}  cc: {_handles(maintainers.cc or ['some-user'])}"]
    lines += _committers(maintainers, "  #   ")
    lines += [line for team in draft.teams if team.cc for line in _team(team)]
    if draft.ownerless:
        lines += ["", "  # TODO: Nobody hears for these yet. Fill in each cc, or remove the team."]
        lines += [line for team in draft.ownerless for line in _team(team)]
    return "\n".join([*lines, _FOOTER])


def _roles(draft: Draft) -> Iterator[str]:
    yield ""
    yield "# Who gets what no rule covers, and who gets runner and network faults."
    if draft.disowned_file:
        yield "# A fallback also gets the files that CODEOWNERS gives to nobody, such as"
        yield f"# {_inert(draft.disowned_file)}. Switch it on if that is what you want."
    yield f"{'' if draft.has_fallback else '# '}fallback: {draft.maintainers.name}"
    yield f"{'' if draft.maintainers.cc else '# '}infra: {draft.maintainers.name}"


def _team(team: DraftTeam) -> Iterator[str]:
    yield ""
    if team.line:
        yield f"  # Keeps what CODEOWNERS says of {_inert(team.line.text)} in the teams' folders."
    yield f"  {_scalar(team.name)}:"
    for key, values in (("paths", team.paths), ("tests", team.tests), ("jobs", team.jobs)):
        if values:
            yield f"    {key}: {_list(dict.fromkeys(values))}"
    yield f"    cc: {_handles(team.cc)}"
    yield from _committers(team, "    # ")


def _committers(team: DraftTeam, prefix: str) -> Iterator[str]:
    if team.committers:
        yield f"{prefix}Regular committers in the last six months. Ask, then add them to cc:"
    for person in team.committers:
        name = _inert(person.name)
        who = f"{person.login} ({name})" if person.login else f"{name} (login unknown)"
        share = f"{person.commits} of {person.out_of} commits, {person.commits / person.out_of:.0%}"
        yield f"{prefix}  {who}: {share}"


def _inert(text: str) -> str:
    """Text from the repository, made printable and short so that it stays inside a YAML comment."""
    return shorten("".join(filter(str.isprintable, text)), 100)


def _handles(handles: Iterable[str]) -> str:
    return _list(handle.removeprefix("@") for handle in handles)


def _list(values: Iterable[str]) -> str:
    return f"[{', '.join(map(_scalar, values))}]"


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w./-]*", text) and text != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)
