"""Asks GitHub for the login of a commit's author, where the e-mail address does not show it."""

from collections.abc import Callable, Mapping
from functools import cached_property

from router.model.errors import RouterError
from router.model.github import Record, User
from router.reconcile import Runtime
from router.services.github.repository import Repository


class _AuthoredCommit(Record, frozen=True):
    # None if no account has the commit's address.
    author: User | None = None


class CommitLogins:
    """Looks logins up until the first error, which is only a warning: `init` works without them."""

    def __init__(
        self, repository: str, environment: Mapping[str, str], warn: Callable[[str], None]
    ) -> None:
        self._name = repository
        self._runtime = Runtime(environment=environment)
        self._warn = warn
        self._failed = False

    @cached_property
    def _repository(self) -> Repository:
        return self._runtime.repository(self._name)

    def login(self, sha: str) -> str | None:
        if self._failed:
            return None
        try:
            path = f"/repos/{self._name}/commits/{sha}"
            commit = self._repository.client.find(_AuthoredCommit, path, per_page=1)
        except RouterError as error:
            self._failed = True
            self._warn(f"Some committers are listed without a login. {error}")
            return None
        return commit.author.login if commit and commit.author else None
