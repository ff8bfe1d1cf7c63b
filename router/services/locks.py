"""Locks between the reconciles of one machine. The server has its own, in its database."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from math import ceil
from os.path import expanduser
from pathlib import Path

from router.model.errors import ServiceError
from router.services.retry import BUDGET_SECONDS


def busy() -> ServiceError:
    message = "Another reconcile is sending about the same failure. Run again in a moment."
    return ServiceError(message, retry_at=ceil(time.time()))


@contextmanager
def file_lock(key: str) -> Iterator[None]:
    """Holds a lock on a file, which the system frees however the process ends."""
    from filelock import FileLock, Timeout  # Slow to load, and most runs take no lock.

    # The home folder stands for the user, who may not open another user's file.
    name = sha256(f"{expanduser('~')} {key}".encode(errors="replace")).hexdigest()[:32]  # noqa: PTH111
    lock = FileLock(Path(tempfile.gettempdir(), f"owner-router-{name}.lock"))
    try:
        held = lock.acquire(BUDGET_SECONDS)
    except Timeout:
        raise busy() from None
    with held:
        yield
