"""Finds the repository's file behind a path as a log printed it."""

import posixpath
import re
from functools import cached_property, lru_cache
from itertools import chain, pairwise

from router.attribute.files import FileList, only
from router.rules import Rules
from router.rules.patterns import path_pattern

# No system has longer paths (PATH_MAX on Linux), so a longer one is not looked up.
MAX_PATH_LENGTH = 4096

# What follows one of these is a package, by its import name.
_INSTALLED = r"^(?:.*/)?(?:site-packages|dist-packages|[^/]*#link-tree)/"
_THIRD_PARTY = r"""(?x)
    (?:^|/) (?: [Ll]ib(?:64)?/(?:python|pypy)\d | [Pp]ython[\d.]*/(?:[\d.]+/\w+/)?Lib/
              | node_modules/ | \.cargo/(?:registry|git)/ | pkg/mod/ | _deps/ | Xcode[\w.-]*\.app/)
    | ^/(?:usr/(?:local/)?(?:include|lib|go|share)|rustc|opt/hostedtoolcache)/
    | ^(?:<|node:)
"""
# Bazel runs a test among links to its sources, in a folder that is named after the workspace.
_BAZEL_TREE = r"(?:.*\.runfiles/([^/]+)|.*/execroot/[^/]+|/proc/self/cwd)/(?:bazel-out/[^/]+/bin/)?"
_SOURCE_ROOTS = ("src", "python", "lib")


def as_printed(path: str) -> str:
    """The path with forward slashes, and without "file://" or "./" in front."""
    return path.replace("\\", "/").removeprefix("file://").removeprefix("./")


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~/")) or path[1:3] == ":/"


def is_from_root(path: str) -> bool:
    """Whether a path could be relative to the repository's root as it stands."""
    return not is_absolute(path) and not path.startswith(("../", "<", ".../"))


def is_third_party(path: str) -> bool:
    return bool(re.match(_INSTALLED, path) or re.search(_THIRD_PARTY, path))


class PathResolver:
    def __init__(self, rules: Rules, files: FileList) -> None:
        self.files = files
        self._rules = rules
        self._name = _spelling(rules.repository.partition("/")[2]) if rules.repository else None
        self.resolve = lru_cache(maxsize=65536)(self._resolve)

    def _resolve(self, printed: str) -> str | None:
        """The path from the repository's root; None if outside it, unknown or ambiguous."""
        if len(printed) > MAX_PATH_LENGTH:
            return None
        path = posixpath.normpath(as_printed(printed))
        if path in self.files:
            return path
        if installed := re.match(_INSTALLED, path):
            return self._installed(path[installed.end() :])
        if staged := re.match(_BAZEL_TREE, path):
            return self._staged(path[staged.end() :], staged[1])
        if re.search(_THIRD_PARTY, path):
            return None
        parts = [part for part in path.split("/") if part not in ("", "..", "...")]
        if not parts:
            return None
        if found := self._by_rules(parts, from_root=is_from_root(path)):
            return found
        # With `-c /dev/null`, pytest takes /dev for its root folder.
        in_dev = parts[0] == "dev" and not is_from_root(path)
        if in_dev or not is_absolute(path):
            tail = "/".join(parts[1:] if in_dev else parts)
            # Printed from a subfolder, or by its base name.
            if candidates := self.files.ending_in(tail):
                return only(candidates) or (tail if "/" in tail and tail in candidates else None)
        return None if in_dev else self._without_prefix(parts, is_absolute(path))

    def is_own_name(self, name: str) -> bool:
        """Whether a folder or package of this name stands for the repository's root."""
        if self._name:
            return _spelling(name) == self._name
        return name in self._linked_packages

    @cached_property
    def _linked_packages(self) -> frozenset[str]:
        """Packages that are links to top folders, as src/executorch/backends is."""
        links = (path.split("/") for path in self.files.paths if path.startswith("src/"))
        return frozenset(p[1] for p in links if len(p) == 3 and p[2] in self.files.folders)

    def _installed(self, path: str) -> str | None:
        """The source of a file in site-packages, if its package is built from this repository."""
        package, _, inside = path.partition("/")
        copies = self.files.ending_in(path)
        if found := only(copy for copy in copies if self._holds_packages(copy.removesuffix(path))):
            return found
        parts = path.split("/")
        if self._is_under_rules(parts):
            return path
        # PyTorch has a backends/xnnpack/__init__.py too, so a matching path alone is weak proof.
        plausible = "/" in inside and not inside.endswith("__init__.py")
        unnamed = not self._name and not self._linked_packages
        if self.is_own_name(package):
            return inside if self._is_known(parts[1:]) else None
        known = inside in self.files or self._is_under_rules(parts[1:])
        return inside if unnamed and plausible and known else None

    def _staged(self, path: str, workspace: str | None) -> str | None:
        """The repository's path of a file in one of Bazel's trees, or None if it is another's."""
        is_main = workspace in (None, "_main", "__main__") or self.is_own_name(workspace or "")
        if is_main and not path.startswith("external/"):
            return path
        return path if "/" in path and path in self.files else None

    def _holds_packages(self, folder: str) -> bool:
        """Whether what is in a folder ("" or "src/") gets installed under its own name."""
        if "third" in folder or "vendor" in folder:
            return False
        is_project = any(folder + name in self.files for name in ("pyproject.toml", "setup.py"))
        return not folder or is_project or folder.split("/")[-2] in _SOURCE_ROOTS

    def _is_under_rules(self, parts: list[str]) -> bool:
        return any(tuple(parts[: len(prefix)]) == prefix for prefix in self._unlisted_prefixes)

    def _is_known(self, parts: list[str]) -> bool:
        """Whether a path is listed, or lies in a known folder as new and generated files do."""
        return (
            "/".join(parts) in self.files
            or (len(parts) > 2 and self.files.has("/".join(parts[:2])))
            or self._is_under_rules(parts)
        )

    def _without_prefix(self, parts: list[str], absolute: bool) -> str | None:
        """The path without the runner's or container's folders, if a known path is left."""
        roots = [at for at in range(1, len(parts)) if self.is_own_name(parts[at - 1])]
        listed = [at for at in range(1, len(parts)) if "/".join(parts[at:]) in self.files]
        if absolute and len(parts) > 1 and "/".join(parts) in self.files:
            return "/".join(parts)
        # The longest listed ending comes first: the name can occur inside the repository too.
        starts = chain(
            (at for at in listed[:1] if self._can_hold_checkout(parts[:at], parts[at:], absolute)),
            (at for at in listed if at in roots),
            (at for at in reversed(roots) if self._is_known(parts[at:])),
        )
        return next(("/".join(parts[at:]) for at in starts), None)

    def _can_hold_checkout(self, dropped: list[str], kept: list[str], absolute: bool) -> bool:
        """Whether the `dropped` folders could lead to the checkout, and are not inside it.

        This keeps an unlisted backends/new/setup.py from passing for the root's setup.py.
        """
        folders = self.files.folders
        if not absolute:
            return len(kept) > 1 and (dropped[0] not in folders or dropped[0] == "src")
        # GitHub's runners check out into work/NAME/NAME.
        if len(dropped) == 1 or dropped[-1] == dropped[-2]:
            return True
        if len(kept) == 1:
            return not self._name and not folders.intersection(dropped[1:])
        return not any(self.files.has(f"{a}/{b}") for a, b in pairwise(dropped))

    @cached_property
    def _unlisted_prefixes(self) -> frozenset[tuple[str, ...]]:
        """The literal prefixes of the rules' `paths` whose top folder the file list lacks.

        With no file list, that is all of them.
        """
        texts = (text for team in self._rules.teams.values() for text in team.paths)
        prefixes = {path_pattern(text).prefix for text in texts} - {()}
        return frozenset(prefix for prefix in prefixes if not self.files.has(prefix[0]))

    def _by_rules(self, parts: list[str], *, from_root: bool) -> str | None:
        """The path from where one of `_unlisted_prefixes` starts in it, if that is certain."""
        # The length of the longest prefix that starts at each place.
        hits: dict[int, int] = {}
        for prefix in self._unlisted_prefixes:
            for at, part in enumerate(parts):
                if part == prefix[0] and tuple(parts[at : at + len(prefix)]) == prefix:
                    hits[at] = max(hits.get(at, 0), len(prefix))
        sure = [at for at in hits if at == 0 or self.is_own_name(parts[at - 1])]
        if sure:
            return "/".join(parts[min(sure) :])
        if any(map(self.is_own_name, parts)) or (from_root and self._name):
            return None
        longest = max(hits.values(), default=0)
        if from_root and longest < 2:
            return None
        return only("/".join(parts[at:]) for at, length in hits.items() if length == longest)


def _spelling(name: str) -> str:
    return name.lower().replace("-", "_")
