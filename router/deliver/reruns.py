"""Starts CI again. Nothing else in the product does."""

from dataclasses import dataclass

from msgspec.structs import replace

from router.model.diagnostics import Diagnostics
from router.model.errors import ServiceError
from router.model.ledger import Ledger, RerunState
from router.plan.decide import Plan
from router.plan.reruns import RerunRequest
from router.render.messages import Messages
from router.services.github.repository import Repository

# GitHub gives the same 403 for these as for a missing permission (cli/cli#9221,
# runs-on/runs-on#263). They only mean that someone else was quicker.
_NOT_NOW = ("already running", "current attempt")


@dataclass
class RerunSender:
    """Asks GitHub for re-runs.

    The request has no idempotency key, so it is announced in the ledger as a chat message is.
    """

    repository: Repository
    diagnostics: Diagnostics

    def announce(self, plan: Plan, ledger: Ledger) -> Ledger:
        for request in plan.reruns:
            ledger = _marked(ledger, request, "asked", plan.situation.now)
        return ledger

    def render(self, plan: Plan, messages: Messages) -> Messages:
        return messages

    def send(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        for request in plan.reruns:
            in_doubt = any(r.state == "asked" and r.run == request.run for r in plan.ledger.reruns)
            state = self._start(request, "asked" if in_doubt else "wanted")
            ledger = _marked(ledger, request, state, plan.situation.now)
        return ledger

    def send_unrecorded(self, plan: Plan, messages: Messages, ledger: Ledger) -> Ledger:
        return ledger

    def _start(self, request: RerunRequest, unsent: RerunState) -> RerunState:
        try:
            # A listing can be stale, and an earlier request may have arrived after all.
            run = self.repository.run(request.run)
            if run.pending or run.run_attempt > request.attempt:
                return unsent
            if request.job_id is None:
                self.repository.rerun_failed_jobs(request.run)
            else:
                self.repository.rerun_job(request.job_id)
        except ServiceError as error:
            if any(words in str(error).lower() for words in _NOT_NOW):
                return unsent
            self.diagnostics.failed(f"the re-run of {', '.join(request.jobs)}", error)
            return "asked" if error.unsure else unsent if error.transient else "refused"
        return "started"


def _marked(ledger: Ledger, request: RerunRequest, state: RerunState, now: int) -> Ledger:
    reruns = (
        replace(rerun, state=state, asked_at=now)
        if rerun.run == request.run and rerun.job in request.jobs
        else rerun
        for rerun in ledger.reruns
    )
    return replace(ledger, reruns=tuple(reruns))
