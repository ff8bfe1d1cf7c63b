"""Proposes teams from a repository's folders and its CODEOWNERS."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from router.attribute import CodeOwners
from router.attribute.files import FileList
from router.attribute.steps import distinct_handles

BACKENDS = "backends"
# Folders whose children are the parts of a project.
_CONTAINERS = frozenset(
    ("apps", "components", "crates", "internal", "libs", "modules", "packages", "pkg", "plugins")
) | {"services", "src"}
_TESTS = ("test", "tests")
_EXAMPLES = ("examples", "example")
_NO_TEAM = frozenset((*_TESTS, *_EXAMPLES, "third-party", "third_party", "vendor", "build", "dist"))
# As `tests` or `jobs` words, these would claim other teams' failures.
_COMMON_WORDS = frozenset(
    ("base", "common", "core", "cpu", "native", "shared", "transforms", "utils")
)


class Proposal(Struct, frozen=True):
    name: str
    paths: tuple[str, ...]
    cc: tuple[str, ...]
    # For `tests` and `jobs`. Only a backend's name is telling enough.
    words: tuple[str, ...] = ()


class Survey:
    def __init__(self, files: FileList, codeowners: CodeOwners | None) -> None:
        self._files = files
        self._codeowners = codeowners
        self._children: dict[str, list[str]] = defaultdict(list)
        for folder in sorted(files.folders):
            if folder.isprintable() and not posixpath.basename(folder).startswith((".", "_")):
                self._children[posixpath.dirname(folder)].append(folder)

    def default_owners(self) -> tuple[str, ...]:
        """Those of CODEOWNERS's catch-all line."""
        return self._owners("any folder/any file")

    def teams(self) -> list[Proposal]:
        backends = list(self._backends())
        teams: dict[str, Proposal] = {}
        for folder in backends or self._parts(""):
            paths = (folder, *self._companions(folder))
            name = _free_name(folder, teams)
            is_telling = backends and name not in _COMMON_WORDS
            words = dict.fromkeys((name, name.replace("_", "-"))) if is_telling else ()
            cc = distinct_handles(handle for path in paths for handle in self._owners(path + "/"))
            teams[name] = Proposal(name, paths, cc, tuple(words))
        for path, cc in self._exceptions(list(teams.values())):
            name = _free_name(path, teams)
            teams[name] = Proposal(name, (path,), cc)
        return list(teams.values())

    def _own_children(self, folder: str) -> list[str]:
        return [c for c in self._children[folder] if posixpath.basename(c) not in _NO_TEAM]

    def _backends(self) -> Iterator[str]:
        homes = [f for f in self._files.folders if posixpath.basename(f) == BACKENDS]
        # Deeper down, it is one detail of a project and not its shape.
        for home in sorted(home for home in homes if home.count("/") <= 1):
            if home == BACKENDS or (BACKENDS not in homes and home.split("/")[0] not in _NO_TEAM):
                for folder in self._own_children(home):
                    yield from self._children[folder] if self._is_vendor(folder) else [folder]

    def _is_vendor(self, folder: str) -> bool:
        """A folder of whole backends, as backends/apple holds coreml and mps."""
        children = self._children[folder]
        whole = [c for c in children if any(self._files.has(f"{c}/{name}") for name in _TESTS)]
        has_own_tests = any(self._files.has(f"{folder}/{name}") for name in _TESTS)
        return len(whole) >= 2 and len(whole) * 2 > len(children) and not has_own_tests

    def _parts(self, folder: str) -> Iterator[str]:
        children = self._own_children(folder)
        for child in children:
            is_lone_package = len(children) == 1 and f"{child}/__init__.py" in self._files
            inner = self._own_children(child)
            opens = posixpath.basename(child) in _CONTAINERS or is_lone_package
            is_source_set = any(posixpath.basename(name) == "main" for name in inner)
            if opens and inner and not is_source_set and child.count("/") < 2:
                yield from self._parts(child)
            else:
                yield child

    def _companions(self, folder: str) -> list[str]:
        """The examples and tests that are kept elsewhere under the same name."""
        tails = (folder.partition("/")[2], posixpath.basename(folder))
        paths = (f"{home}/{tail}" for home in (*_EXAMPLES, *_TESTS) for tail in tails)
        return [path for path in dict.fromkeys(paths) if path in self._files.folders]

    def _exceptions(self, teams: list[Proposal]) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Paths inside a team's that CODEOWNERS gives to others, whom that team would hide."""
        entries = self._codeowners.entries if self._codeowners else ()
        owners = {path: set(team.cc) for team in teams for path in team.paths}
        for path in sorted({entry.text.removesuffix("/**").strip("/") for entry in entries}):
            parts = path.split("/")
            above = ("/".join(parts[:end]) for end in range(len(parts) - 1, 0, -1))
            around = next((owners[folder] for folder in above if folder in owners), None)
            cc = self._owners(path if path in self._files else path + "/")
            if around is not None and cc and set(cc) != around and self._files.has(path):
                owners[path] = set(cc)
                yield path, cc

    def _owners(self, path: str) -> tuple[str, ...]:
        entry = self._codeowners.match(path) if self._codeowners else None
        return entry.handles if entry else ()


def _free_name(path: str, taken: dict[str, Proposal]) -> str:
    """The folder's name, with as many of its parents as it takes to be unique."""
    parts = [re.sub(r"[^\w.-]+", "-", part).lower() for part in path.split("/")]
    names = ["-".join(parts[start:])[-80:] for start in reversed(range(len(parts)))]
    return next((name for name in names if name not in taken), f"{names[-1]}-{len(taken)}")
