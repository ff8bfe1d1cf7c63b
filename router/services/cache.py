"""A cache for what never changes once it exists, such as a finished job's parsed log."""

from collections.abc import Hashable, MutableMapping
from contextlib import suppress
from threading import Lock
from typing import Generic, Protocol, TypeVar

T = TypeVar("T")


class Cache(Protocol):
    """Used from several threads. Entries may vanish at any time."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


class ProcessCache:
    """Lasts as long as one command. The server has one in its database."""

    def __init__(self) -> None:
        self._entries: dict[str, bytes] = {}

    def get(self, key: str) -> bytes | None:
        return self._entries.get(key)

    def put(self, key: str, value: bytes) -> None:
        self._entries[key] = value


class Shared(Generic[T]):
    """One of cachetools' bounded mappings, made safe to share between threads."""

    def __init__(self, entries: MutableMapping[Hashable, T]) -> None:
        self._entries = entries
        self._lock = Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: Hashable, value: T) -> None:
        # cachetools raises ValueError for a value that is larger than its whole bound.
        with self._lock, suppress(ValueError):
            self._entries[key] = value

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
