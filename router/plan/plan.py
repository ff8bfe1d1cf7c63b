"""All that should be said about one pull request or incident."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from router.attribute import merge
from router.model.failure import Failure
from router.model.github import Issue
from router.model.ledger import Ledger
from router.plan.claims import Claim
from router.plan.commands import Mistake
from router.plan.notices import Notice, Subject
from router.plan.pings import Situation, plan_notices, wake_at
from router.rules import Rules
from router.triage.bumps import Bumps
from router.triage.jobs import JobResult, State


class Background(Struct, frozen=True, kw_only=True):
    """What messages mention besides the failures."""

    sevs: Sequence[Issue] = ()
    bumps: Bumps = Bumps()
    buttons: bool = False
    repository_url: str = ""


class Plan(Struct, frozen=True, kw_only=True):
    subject: Subject
    rules: Rules
    claims: Sequence[Claim]
    notices: Sequence[Notice]
    # Brought up to date in all but the pings, which count once they have arrived.
    ledger: Ledger
    red_jobs: int = 0
    job_urls: dict[str, str] = field(default_factory=dict)
    background: Background = Background()
    # Command comments that still lack their reaction, or their answer.
    reactions: Sequence[int] = ()
    mistakes: Mapping[int, Mistake] = field(default_factory=dict)

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(merge(claim.failure for claim in self.claims))


def make_plan(
    claims: Sequence[Claim],
    results: Sequence[JobResult],
    situation: Situation,
    background: Background,
) -> Plan:
    notices = plan_notices(claims, situation)
    said, answered = situation.said, situation.ledger.answered
    return Plan(
        subject=situation.subject,
        rules=situation.rules,
        claims=claims,
        notices=notices,
        ledger=replace(situation.ledger, wake_at=wake_at(notices, situation)),
        red_jobs=sum(result.state == State.FAILED for result in results),
        job_urls={result.name: result.url for result in results if result.url and result.failures},
        background=background,
        reactions=[
            i for i in dict.fromkeys(said.obeyed) if i not in answered and i not in said.mistakes
        ],
        mistakes={i: mistake for i, mistake in said.mistakes.items() if i not in answered},
    )
