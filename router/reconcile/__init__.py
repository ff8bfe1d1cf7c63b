"""The one function behind the command line, the Action and the server."""

from collections.abc import Sequence

from router.model.ledger import Click
from router.reconcile.findings import LocalFiles
from router.reconcile.outcome import Outcome, Target
from router.reconcile.pull import reconcile_pull
from router.reconcile.runtime import Runtime
from router.reconcile.session import Session
from router.reconcile.trunk import reconcile_trunk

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
    session = Session(runtime, target.repo)
    if target.pr is None:
        return reconcile_trunk(session, clicks)
    return reconcile_pull(session, target.pr, clicks, local, after_green)
