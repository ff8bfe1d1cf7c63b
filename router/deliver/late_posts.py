"""Keeps a post from being repeated while GitHub may still be storing it.

GitHub can store a post well after its sender has timed out or been killed. So each try is noted in
the cache first, and whatever could repeat it waits while its fate is unknown.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from router.model.errors import ServiceError
from router.services.cache import Cache
from router.services.github.repository import Repository

T = TypeVar("T")

LATE_WRITE_SECONDS = 45


@dataclass
class LatePosts:
    """Notes each try by its `place`: a thread's number, or the title of a new issue."""

    repository: Repository
    cache: Cache
    # When the reconcile began to read. An earlier try may have been stored since.
    read_at: int

    def create_once(self, place: int | str, create: Callable[[], T], earlier: int = 0) -> T:
        """Calls `create`, unless an earlier try may still arrive.

        `earlier` counts the bot's posts in that place, so it grows once a late one shows.
        """
        self.refuse_if_awaited(place, earlier)
        until = self.repository.client.retries.now() + LATE_WRITE_SECONDS
        self.cache.put(self._key(place), b"%d %d" % (until, earlier))
        try:
            posted = create()
        except ServiceError as error:
            # 504 comes from GitHub's edge, while the work behind it goes on.
            if error.code not in (0, 504):
                self.cache.put(self._key(place), b"")
            raise
        self.cache.put(self._key(place), b"")
        return posted

    def refuse_if_awaited(self, place: int | str, earlier: int | None = None) -> None:
        """Raises a ServiceError with the time to come back, if a try may still arrive."""
        until, before = map(int, (self.cache.get(self._key(place)) or b"0 0").split())
        if self.read_at < until and earlier in (None, before):
            message = (
                "An earlier post got no answer, and may still arrive. It is looked for shortly."
            )
            raise ServiceError(message, retry_at=until)

    def _key(self, place: int | str) -> str:
        return f"late post/{self.repository.name}/{place}"
