"""Proposes teams from a repository's folders and its CODEOWNERS."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count

from msgspec import Struct

from router.attribute import CodeOwners
from router.attribute.codeowners import CodeOwnersLine
from router.attribute.files import FileList
from router.onboarding.committers import Committer
from router.onboarding.overrides import Handles, find_overrides, pattern_for, same_people
from router.rules.patterns import matches_path

BACKENDS = "backends"
# Folders whose children are the parts of a project.
_CONTAINERS = frozenset(
    ("apps", "components", "crates", "internal", "libs", "modules", "packages", "pkg", "plugins")
) | {"services", "src"}
_TESTS = ("test", "tests")
_EXAMPLES = ("examples", "example")
_NO_TEAM = frozenset((*_TESTS, *_EXAMPLES, "third-party", "third_party", "vendor", "build", "dist"))
# As `tests` or `jobs` words, these would claim other teams' failures.
COMMON_WORDS = frozenset(
    ("base", "common", "core", "cpu", "native", "shared", "transforms", "utils")
)


class DraftTeam(Struct):
    """A team as `init` proposes it."""

    name: str
    # Patterns, as owners.yaml spells them.
    paths: list[str]
    cc: Handles
    tests: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    # Set if the team is there only to keep this line's answers inside other teams' folders.
    line: CodeOwnersLine | None = None
    # For a team with no owner: who could be one.
    committers: tuple[Committer, ...] = ()


class TeamFinder:
    """Makes a team of each part of a project, without changing whom CODEOWNERS gives a file to."""

    def __init__(self, files: FileList, codeowners: CodeOwners | None) -> None:
        self._files = files
        self._sorted = sorted(files.paths)
        self._codeowners = codeowners or CodeOwners("", [], [])
        self._children: dict[str, list[str]] = defaultdict(list)
        for folder in sorted(files.folders):
            if folder.isprintable() and not posixpath.basename(folder).startswith((".", "_")):
                self._children[posixpath.dirname(folder)].append(folder)

    def default_owners(self) -> Handles:
        """The owners that CODEOWNERS's catch-all line names."""
        return self._owners("any folder/any file")

    def disowned_file(self, teams: list[DraftTeam]) -> str | None:
        """A file that CODEOWNERS gives to nobody, and that a fallback team would get."""
        patterns = [pattern for team in teams for pattern in team.paths]
        entries = ((path, self._codeowners.match(path)) for path in self._sorted)
        disowned = (path for path, entry in entries if entry and not entry.handles)
        return next((path for path in disowned if not matches_path(patterns, path)), None)

    def teams(self) -> list[DraftTeam]:
        backends = list(self._backends())
        teams: dict[str, DraftTeam] = {}
        overrides: list[tuple[DraftTeam, str, CodeOwnersLine]] = []
        for folder in backends or self._parts(""):
            team = DraftTeam(_free_name(folder, teams), [], self._owners(folder + "/"))
            for path in (folder, *self._companions(folder, team.cc)):
                found = find_overrides(path, team.cc, self._files_in(path), self._codeowners)
                if found is not None:
                    team.paths.append(pattern_for(path))
                    overrides += [(team, pattern, line) for pattern, line in found.items()]
            if backends and team.name not in COMMON_WORDS:
                team.jobs = tuple(dict.fromkeys((team.name, team.name.replace("_", "-"))))
                # `tests` outranks CODEOWNERS, so it must not take a test from someone to nobody.
                team.tests = (team.name,) if team.cc or not self._codeowners.entries else ()
            if team.paths or (team.jobs and team.cc):
                teams[team.name] = team
        by_line: dict[int, DraftTeam] = {}
        for team, pattern, line in overrides:
            if not same_people(team.cc, line.handles):
                if line.line not in by_line:
                    name = _free_name(line.text, teams)
                    teams[name] = by_line[line.line] = DraftTeam(name, [], line.handles, line=line)
                team = by_line[line.line]
            team.paths.append(pattern)
        return list(teams.values())

    def _files_in(self, folder: str) -> list[str]:
        pattern = pattern_for(folder)
        if "?" in pattern:
            return [path for path in self._sorted if matches_path([pattern], path)]
        # "0" is the character after "/".
        start, end = (bisect_left(self._sorted, folder + mark) for mark in "/0")
        return self._sorted[start:end]

    def _own_children(self, folder: str) -> list[str]:
        return [c for c in self._children[folder] if posixpath.basename(c) not in _NO_TEAM]

    def _backends(self) -> Iterator[str]:
        homes = [f for f in self._files.folders if posixpath.basename(f) == BACKENDS]
        # A `backends` folder that lies deeper is a detail of one part, and not the project's
        # layout.
        for home in sorted(home for home in homes if home.count("/") <= 1):
            if home == BACKENDS or (BACKENDS not in homes and home.split("/")[0] not in _NO_TEAM):
                for folder in self._own_children(home):
                    yield from self._children[folder] if self._is_vendor(folder) else [folder]

    def _is_vendor(self, folder: str) -> bool:
        """Whether the folder only groups whole backends, as backends/apple does coreml and mps."""
        children = self._children[folder]
        whole = [c for c in children if any(self._files.has(f"{c}/{name}") for name in _TESTS)]
        has_own_tests = any(self._files.has(f"{folder}/{name}") for name in _TESTS)
        return len(whole) >= 2 and len(whole) * 2 > len(children) and not has_own_tests

    def _parts(self, folder: str) -> Iterator[str]:
        """Yields the folders that could each be a team, looking inside such containers as `src`."""
        children = self._own_children(folder)
        for child in children:
            is_lone_package = len(children) == 1 and f"{child}/__init__.py" in self._files
            inner = self._own_children(child)
            is_container = posixpath.basename(child) in _CONTAINERS or is_lone_package
            is_source_set = any(posixpath.basename(name) == "main" for name in inner)
            if is_container and inner and not is_source_set and child.count("/") < 2:
                yield from self._parts(child)
            else:
                yield child

    def _companions(self, folder: str, cc: Handles) -> Iterator[str]:
        """The examples and tests kept elsewhere under the same name, unless others own them."""
        tails = (folder.partition("/")[2], posixpath.basename(folder))
        paths = (f"{home}/{tail}" for home in (*_EXAMPLES, *_TESTS) for tail in tails)
        for path in dict.fromkeys(paths):
            entry = self._codeowners.match(path + "/")
            if path in self._files.folders and (not entry or same_people(entry.handles, cc)):
                yield path

    def _owners(self, path: str) -> Handles:
        entry = self._codeowners.match(path)
        return entry.handles if entry else ()


def _free_name(path: str, taken: dict[str, DraftTeam]) -> str:
    """The last segment's words, with as many of the earlier segments as it takes to be unique."""
    cleaned = (re.sub(r"[^\w.-]+", "-", part).strip(".-").lower() for part in path.split("/"))
    parts = list(filter(None, cleaned)) or ["files"]
    names = ["-".join(parts[start:])[-80:] for start in reversed(range(len(parts)))]
    numbered = (f"{names[-1]}-{number}" for number in count(2))
    return next(name for name in chain(names, numbered) if name not in taken)
