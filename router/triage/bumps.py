"""Dependency bumps: what moved, and what its release notes say of the failing operators."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from msgspec import Struct

from router.model.github import ChangedFile, Pull
from router.rules.patterns import matches_path

MAX_QUOTES = 3
_LONGEST_LINE = 2000

_DEPENDABOT = re.compile(
    r"(?i)\b(?:bumps?|updates?) \[?`?([\w@./-]+)`?\]?(?:\(\S*\))?(?: requirement)?"
    r" from `?([<>=~^]*v?[\da-f][\w.+-]*?)`? to `?([<>=~^]*v?[\da-f][\w.+-]*?)`?\.?(?:\s|$)"
)
_RENOVATE = re.compile(r"^\| \[?([\w@./-]+).*?\| \[?`[=^~]*([^`]+)` (?:->|→) `[=^~]*([^`]+)`")
_PIN_FILE = re.compile(
    r"(?i)(?:^|[/_.-])(?:pins?|requirements|constraints)(?:[/_.-]|$)"
    r"|(?:^|/)(?:pyproject\.toml|package\.json|go\.mod|Cargo\.toml)$"
)
_ASSIGNED = re.compile(
    r"""["']?([A-Za-z@][\w@./-]*)(?:\[[\w,]*\])?["']?(?: ?(?:[=~>]?=|:) ?| )["']?[=^~]*"""
    r"""(v?\d[\w.+-]*|dev\d+|[\da-f]{7,40})\b"""
)
_BARE = re.compile(r"(?:Subproject commit )?([\w.+/-]*\d[\w.+/-]*)")
# Words in operators' names that say nothing about which one it is.
_DECORATION = re.compile(r"^_*(?:native_)?|(?:_legit.*|_copy|_+)$")


class Bump(Struct, frozen=True):
    """A dependency that a pull request moves from one version to another."""

    name: str
    old: str
    new: str


class Bumps(Struct, frozen=True):
    moved: tuple[Bump, ...] = ()
    notes: tuple[str, ...] = ()

    def quotes(self, operators: Iterable[str]) -> list[str]:
        """The lines of the release notes that name one of these operators."""
        names = [_spellings(operator) for operator in operators]
        if not names:
            return []
        naming = re.compile(
            rf"(?i)(?<![a-z0-9])(?<![a-z0-9]_)(?:{'|'.join(names)})(?:[123]d)?(?!_?[a-z0-9])"
        )
        return [line for line in self.notes if naming.search(line)][:MAX_QUOTES]


def find_bumps(pull: Pull, files: Sequence[ChangedFile], pins: Sequence[str]) -> Bumps:
    lines = [line[:_LONGEST_LINE] for line in (pull.body or "").splitlines()]
    # Release notes quote the dependency's own bumps, in lists and folds.
    assignments = [line for line in lines if line.startswith(("Bumps ", "Updates ", "| "))]
    found = (
        _DEPENDABOT.search(line) or _RENOVATE.match(line) for line in [*assignments, pull.title]
    )
    moved = [Bump(*match.groups()) for match in found if match]
    moved += pinned_bumps(files, pins)
    first = {bump.name.lower(): bump for bump in reversed(moved)}
    unique = tuple(bump for bump in dict.fromkeys(moved) if first[bump.name.lower()] == bump)
    notes = (html.unescape(re.sub(r"<[^<>]*>", "", line)).strip(" \t*->") for line in lines)
    return Bumps(unique, tuple(dict.fromkeys(filter(None, notes))) if unique else ())


def pinned_bumps(files: Sequence[ChangedFile], pins: Sequence[str]) -> Iterator[Bump]:
    for file in files:
        if file.patch and (
            _PIN_FILE.search(file.filename)
            or matches_path(pins, file.filename)
            or "\n+Subproject commit " in file.patch
        ):
            yield from _changed_pins(file.filename, file.patch)


def _changed_pins(filename: str, patch: str) -> Iterator[Bump]:
    sides: dict[str, dict[str, str]] = {"-": {}, "+": {}}
    for line in patch.splitlines():
        text = line[1:_LONGEST_LINE].strip()
        if line[:1] not in sides:
            continue
        if bare := _BARE.fullmatch(text):
            sides[line[0]][PurePosixPath(filename).stem] = bare[1]
        elif (assigned := _ASSIGNED.match(text)) and assigned[1] != "version":
            sides[line[0]][assigned[1]] = assigned[2]
    for name, old in sides["-"].items():
        if (new := sides["+"].get(name, old)) != old:
            yield Bump(name, old, new)


def _spellings(operator: str) -> str:
    """A pattern by which `aten.native_layer_norm.default` finds "layer_norm" and "LayerNorm"."""
    parts = re.split(r"::|\.", operator.removeprefix("torch.").removeprefix("ops."))
    name = _DECORATION.sub("", parts[1] if len(parts) > 1 else parts[0]) or operator
    return "[_ ]?".join(map(re.escape, name.split("_")))
