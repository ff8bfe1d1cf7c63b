"""The seam between a reconcile and the places where CI results lie."""

from typing import Protocol

from router.attribute import Ownership
from router.model.ledger import Ledger
from router.triage.baseline import CommitResults


class Source(Protocol):
    """Gives the job results of one commit of a pull request, and their baselines."""

    @property
    def is_green(self) -> bool:
        """Whether it is plain, without reading any job, that nothing has failed."""

    def results(self, ownership: Ownership, ledger: Ledger) -> CommitResults:
        """`ledger` tells which green jobs matter, because they were red before."""
