"""The seam between a reconcile and the places where CI results lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from router.attribute import Ownership
from router.model.ledger import Ledger
from router.triage.baseline import Baselines
from router.triage.jobs import JobResult


class Source(Protocol):
    """Gives the job results of one commit of a pull request, and their baselines."""

    def results(self, ownership: Ownership, ledger: Ledger) -> list[JobResult]:
        """`ledger` tells which green jobs matter, because they were red before."""

    def baselines(self, ownership: Ownership, failed: Sequence[JobResult]) -> Baselines: ...


@dataclass
class Sources:
    """Several sources, whose results add up. Where two name the same job, the first counts."""

    sources: Sequence[Source]

    def results(self, ownership: Ownership, ledger: Ledger) -> list[JobResult]:
        found: list[JobResult] = []
        for source in self.sources:
            named = {result.name for result in found}
            found += [r for r in source.results(ownership, ledger) if r.name not in named]
        return found

    def baselines(self, ownership: Ownership, failed: Sequence[JobResult]) -> Baselines:
        return sum((source.baselines(ownership, failed) for source in self.sources), Baselines())
