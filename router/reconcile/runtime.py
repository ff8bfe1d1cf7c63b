"""All that a reconcile takes from the world outside: credentials, a cache and the time."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from router.deliver.chat import Chat, chat_types
from router.model.diagnostics import Diagnostics
from router.rules import RuleFile
from router.services.cache import Cache, ProcessCache
from router.services.github.auth import GitHub
from router.services.github.repository import Repository
from router.services.installation import manual_url
from router.services.locks import file_lock
from router.services.retry import BUDGET_SECONDS, RetryPolicy


@dataclass(kw_only=True)
class Runtime:
    """The credentials, cache, clock and locks of one process. Threads can share it."""

    environment: Mapping[str, str]
    # Without it nothing is written anywhere.
    send: bool = False
    # Stands in for each repository's own owners.yaml.
    rule_file: RuleFile | None = None
    # Stands in for the default branch's file list and CODEOWNERS.
    checkout: Path | None = None
    cache: Cache = field(default_factory=ProcessCache)
    # Whether Slack messages get buttons, which only a server can answer.
    buttons: bool = False
    # The lower-case names of the repositories that may use the chats; None for all.
    slack_repositories: Collection[str] | None = None
    manual_url: str | None = field(default_factory=manual_url)
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    sleep: Callable[[float], None] = time.sleep
    # The most seconds that a thread may sleep for one piece of work.
    wait_budget: float = BUDGET_SECONDS
    locks: Callable[[str], AbstractContextManager[None]] = file_lock
    # Without it, finding that a repository has a new name raises RenamedError.
    follow_renames: bool = True
    # Blocks while this process may send no request, as when a replica is cut off from the others.
    hold: Callable[[], None] = lambda: None

    @cached_property
    def github(self) -> GitHub:
        """The client. Raises RouterError where credentials are missing or malformed."""
        return GitHub(self.environment)

    def retry_policy(self) -> RetryPolicy:
        return RetryPolicy(
            self.sleep, self.hold, lambda: self.clock().timestamp(), self.wait_budget
        )

    def repository(self, name: str) -> Repository:
        """A handle for one piece of work, with a fresh budget for waiting."""
        return self.github.repository(name, self.retry_policy(), self.follow_renames)

    def lock(self, key: str) -> AbstractContextManager[None]:
        """Keeps out other reconciles that ask for the same key. It is not re-entrant.

        Entering raises a ServiceError with `retry_at` if the lock stays taken for too long.
        """
        return self.locks(f"{self.github.url} {key}") if self.send else nullcontext()

    def chats(self, repository: str, retries: RetryPolicy, diagnostics: Diagnostics) -> list[Chat]:
        """Every chat, with its credentials if this repository may use them."""
        allowed = self.slack_repositories is None or repository.lower() in self.slack_repositories
        environment = self.environment if allowed else {}
        return [chat(environment, self.cache, retries, diagnostics) for chat in chat_types()]
