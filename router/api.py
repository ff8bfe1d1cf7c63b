"""The Python API: what `route` and `who` do, as calls."""

import os
from collections.abc import Sequence
from pathlib import Path

from router.attribute.who import Owner, owner_of
from router.model.failure import Result
from router.sources.files import local_ownership, read_failures

StrPath = str | os.PathLike[str]


class Router:
    """A repository's rules, loaded and checked once. Safe to share between threads.

    The arguments and their defaults are those of --owners and --repo-root. Raises RouterError if
    the rules are missing or invalid.
    """

    def __init__(self, owners: StrPath | None = None, *, repo_root: StrPath | None = None) -> None:
        self._ownership = local_ownership(
            Path(owners) if owners else None, Path(repo_root) if repo_root else None
        )

    def route(
        self, *inputs: StrPath, job: str | None = None, baseline: StrPath | Sequence[StrPath] = ()
    ) -> Result:
        """The failures in logs, reports and folders of them, with their owners.

        An input that cannot be read is among the result's problems. Raises RouterError if not one
        can be opened.
        """
        bases = [baseline] if isinstance(baseline, str | os.PathLike) else baseline
        return read_failures(
            [os.fspath(name) for name in inputs],
            self._ownership,
            job=job,
            baseline=[os.fspath(name) for name in bases],
        )

    def who(self, path: StrPath) -> Owner:
        """The owners of a test id, or of a path from the repository's root."""
        return owner_of(os.fspath(path), self._ownership)
