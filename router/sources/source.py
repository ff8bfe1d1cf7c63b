"""The seam between a reconcile and the places where CI results lie."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from router.attribute import Ownership
from router.model.history import History
from router.model.ledger import Ledger
from router.sources.ancestry import Ancestry
from router.triage.baseline import Baselines
from router.triage.jobs import JobResult


class Base(Struct, frozen=True):
    """The branch that a pull request goes into."""

    # As the history knows it.
    name: str
    history: History
    # It costs requests at its first call.
    ancestry: Callable[[], Ancestry]


class Source(Protocol):
    """Gives the job results of one commit of a pull request, and their baselines."""

    def results(self, ownership: Ownership, ledger: Ledger) -> list[JobResult]:
        """Each job's result. `ledger` tells which green jobs matter, as they were red before."""

    def baselines(
        self, ownership: Ownership, failed: Sequence[JobResult], base: Base
    ) -> Baselines: ...
