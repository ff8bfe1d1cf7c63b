"""The repository's file list. It is read, and each index is built, on first use."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from threading import Lock


class FileList:
    def __init__(self, paths: Iterable[str]) -> None:
        self._pending = paths
        self._paths: frozenset[str] | None = None
        self._lock = Lock()

    @property
    def paths(self) -> frozenset[str]:
        if self._paths is None:
            # The source may be a generator, which only one thread can run.
            with self._lock:
                if self._paths is None:
                    self._paths = frozenset(self._pending)
        return self._paths

    def __contains__(self, path: str) -> bool:
        return path in self.paths

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self.paths:
            index[path.rpartition("/")[2]].append(path)
        return dict(index)

    @cached_property
    def folders(self) -> frozenset[str]:
        found: set[str] = set()
        for folder in {path.rpartition("/")[0] for path in self.paths}:
            while folder and folder not in found:
                found.add(folder)
                folder = folder.rpartition("/")[0]
        return frozenset(found)

    def has(self, path: str) -> bool:
        """Whether this is a file or a folder. A submodule is listed as a file."""
        return path in self.paths or path in self.folders

    def ending_in(self, tail: str) -> list[str]:
        named = self.by_name.get(tail.rpartition("/")[2], ())
        return [path for path in named if path == tail or path.endswith("/" + tail)]


def only(candidates: Iterable[str]) -> str | None:
    """The candidate if there is exactly one distinct one, or else None: never a guess."""
    distinct = set(candidates)
    return distinct.pop() if len(distinct) == 1 else None
