"""Turns judged results into a plan: for pull requests, issues, `replay` and `route` alike."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from router.attribute import merge
from router.model.failure import Failure
from router.model.ledger import Ledger
from router.plan.assignments import Assignment, assign_failures, still_shared
from router.plan.commands import Mistake
from router.plan.conversation import read_conversation
from router.plan.incidents import assign_to_issue
from router.plan.notices import Notice, Subject
from router.plan.pings import PingRules
from router.plan.progress import track
from router.plan.situation import Situation
from router.rules import Rules
from router.triage.jobs import JobResult, JobState


class Plan(Struct, frozen=True, kw_only=True):
    """All that should be said about one pull request or issue."""

    situation: Situation
    subject: Subject
    assignments: Sequence[Assignment]
    notices: Sequence[Notice]
    # Brought up to date in all but the pings, which count once they have arrived.
    ledger: Ledger
    red_jobs: int = 0
    job_urls: dict[str, str] = field(default_factory=dict)
    # Command comments that still lack their reaction, or their answer.
    reactions: Sequence[int] = ()
    mistakes: Mapping[int, Mistake] = field(default_factory=dict)

    @property
    def rules(self) -> Rules:
        return self.situation.rules

    def channel(self, team: str) -> str:
        """Where the team's next Slack message goes."""
        slack = self.ledger.account(team).thread or self.rules.teams[team].slack
        return slack.channel if slack else ""

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(merge(assignment.failure for assignment in self.assignments))


def decide(results: Sequence[JobResult], situation: Situation) -> Plan:
    ledger, rules, subject = situation.ledger, situation.rules, situation.subject
    if ledger.incident:
        results, assignments, ledger = assign_to_issue(results, ledger, rules)
        commit = results[0].commit if results else ""
        subject = replace(subject, commit=commit, closed=not ledger.is_red)
    else:
        assignments = assign_failures(results, situation.changed, rules, ledger.shared)
        shared = still_shared(ledger.shared, assignments)
        ledger = replace(ledger, seen=track(ledger.seen, results, rules), shared=shared)
    situation = replace(situation, ledger=ledger, subject=subject)

    involved = {*ledger.accounts, *(a.owner for a in assignments if a.owner and not a.excuse)}
    said = read_conversation(situation, sorted(involved))
    pings = PingRules(situation, said)
    notices = pings.notices(assignments)
    unanswered = [i for i in dict.fromkeys(said.obeyed) if i not in ledger.answered]
    return Plan(
        situation=situation,
        subject=subject,
        assignments=assignments,
        notices=notices,
        ledger=replace(ledger, wake_at=pings.wake_at(notices)),
        red_jobs=sum(result.state == JobState.FAILED for result in results),
        job_urls={result.name: result.url for result in results if result.url and result.failures},
        reactions=[i for i in unanswered if i not in said.mistakes],
        mistakes={i: mistake for i, mistake in said.mistakes.items() if i not in ledger.answered},
    )
