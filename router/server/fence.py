"""A runtime that waits for the lease before each request to GitHub or Slack."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from router.github.client import Client, Reply
from router.github.repository import Repository
from router.reconcile.runtime import Runtime
from router.slack import Slack


@dataclass(kw_only=True)
class FencedRuntime(Runtime):
    hold: Callable[[], None]

    def __post_init__(self) -> None:
        sleep = self.sleep

        # The adapters repeat a request after a pause.
        def sleep_and_hold(seconds: float) -> None:
            sleep(seconds)
            self.hold()

        self.sleep = sleep_and_hold

    def repository(self, name: str) -> Repository:
        return Repository(name, _FencedClient(super().repository(name).client, self.hold))

    def slack(self, repository: str) -> Slack | None:
        slack = super().slack(repository)
        return slack and _FencedSlack(slack, self.hold)


class _FencedClient(Client):
    def __init__(self, client: Client, hold: Callable[[], None]) -> None:
        vars(self).update(vars(client))
        self._hold = hold

    def request(self, *args: Any, **kwargs: Any) -> Reply:
        self._hold()
        return super().request(*args, **kwargs)


class _FencedSlack(Slack):
    def __init__(self, slack: Slack, hold: Callable[[], None]) -> None:
        vars(self).update(vars(slack))
        self._hold = hold

    def call(self, method: str, **arguments: object) -> Any:
        self._hold()
        return super().call(method, **arguments)
