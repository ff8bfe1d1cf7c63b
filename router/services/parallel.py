"""Runs independent requests side by side."""

from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Well below the 100 concurrent requests that trip GitHub's secondary rate limit.
WIDTH = 20


def pool() -> ThreadPoolExecutor:
    """A new pool of threads. Parallel steps nest, so a shared pool could wait on itself."""
    return ThreadPoolExecutor(WIDTH)


def each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    items = list(items)
    if len(items) < 2:
        return [work(item) for item in items]
    with pool() as threads:
        return list(threads.map(work, items))


class Once(Generic[R]):
    """Computes each key's value once, however many threads ask for it at the same time."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, Lock] = {}
        self._values: dict[Hashable, R] = {}

    def get(self, key: Hashable, compute: Callable[[], R]) -> R:
        with self._locks.setdefault(key, Lock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]
