"""The one function behind the command line, the Action and the server."""

from collections.abc import Sequence

from router.model.ledger import Click
from router.reconcile.outcome import Outcome, Target, outcome_of
from router.reconcile.pull import reconcile_pull
from router.reconcile.runtime import Runtime
from router.reconcile.services import Services
from router.reconcile.trunk import reconcile_trunk
from router.sources.local import LocalFiles

__all__ = ["LocalFiles", "Outcome", "Runtime", "Target", "reconcile"]


def reconcile(
    runtime: Runtime,
    target: Target,
    *,
    clicks: Sequence[Click] = (),
    local: LocalFiles | None = None,
    after_green: bool = False,
) -> Outcome:
    """Read the present state, work out what should have been said, and say what is missing.

    Calling it again does no harm, but two calls for one target must not overlap. `after_green`
    says that a green run prompted the call, which saves looking into unfinished runs.
    """
    services = Services(runtime, target.repo)
    if target.pr is None:
        return outcome_of(*reconcile_trunk(services, clicks), services.diagnostics)
    report = reconcile_pull(services, target.pr, clicks, local, after_green)
    return outcome_of([report], report.failures, services.diagnostics)
