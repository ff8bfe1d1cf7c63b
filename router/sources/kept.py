"""Keeps what was read from GitHub and never changes, so that no later reconcile reads it again."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Raw

from router.model.ledger import READING
from router.services.cache import Cache
from router.services.github.repository import Repository

T = TypeVar("T")

# In place of a run's id, for what belongs to no run, such as the rules.
NO_RUN = 0
# In place of a run's id, for what goes into the cache but into no marker.
UNMARKED = -1


class Kept:
    """One repository's values, in the process's cache and in the bot's markers.

    Each value belongs to a run, and a marker holds only those of the runs that it is about.
    """

    def __init__(self, repository: Repository, cache: Cache) -> None:
        self.repository = repository
        self._cache = cache
        self._marked: dict[str, Raw] = {}
        self._by_run: dict[int, dict[str, Raw]] = defaultdict(dict)

    @property
    def runs(self) -> list[int]:
        """The ids of the runs of which something has been read."""
        return [run for run in self._by_run if run > NO_RUN]

    def recall(self, entries: Mapping[str, Raw]) -> None:
        """Takes what a marker has kept."""
        self._marked.update(entries)

    def adopt(self, entries: Mapping[str, Raw]) -> None:
        """Puts what another process has kept into this one's cache."""
        for key, value in entries.items():
            self._cache.put(
                self._cache_key(key), msgspec.msgpack.encode(msgspec.json.decode(value))
            )

    def worth_keeping(self, runs: Iterable[int]) -> dict[str, Raw]:
        """What was read of these runs, for a marker."""
        return dict(sorted(item for run in runs for item in self._by_run[run].items()))

    def get(
        self,
        run: int,
        key: str,
        shape: type[T],
        fetch: Callable[[], T],
        is_final: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """The value from a marker or the cache, or else from `fetch`. A final one is kept."""
        value = self.stored(run, key, shape)
        if value is None or not is_final(value):
            self._by_run[run].pop(_versioned(key), None)
            if is_final(value := fetch()):
                self.store(run, key, value)
        return value

    def stored(self, run: int, key: str, shape: type[T]) -> T | None:
        key, value = _versioned(key), None
        # Another release may have written it in another shape.
        with suppress(msgspec.DecodeError):
            if key in self._marked:
                value = msgspec.json.decode(self._marked[key], type=shape)
            elif found := self._cache.get(self._cache_key(key)):
                value = msgspec.msgpack.decode(found, type=shape)
        if value is not None:
            self._by_run[run][key] = Raw(msgspec.json.encode(value))
        return value

    def store(self, run: int, key: str, value: object) -> None:
        key = _versioned(key)
        self._marked.pop(key, None)
        self._cache.put(self._cache_key(key), msgspec.msgpack.encode(value))
        self._by_run[run][key] = Raw(msgspec.json.encode(value))

    def _cache_key(self, key: str) -> str:
        kind, _, rest = key.partition("/")
        return f"{kind}/{self.repository.name}/{rest}"


def _versioned(key: str) -> str:
    """The key for this release. An earlier one found other causes, and masked fewer secrets."""
    return f"{key}@{READING}"
