"""Gathers what a decision rests on, besides the results of CI."""

from collections.abc import Sequence

from router.model.github import Comment
from router.model.ledger import Click, Ledger
from router.plan.assignments import owners
from router.plan.commands import command_lines
from router.plan.conversation import handles_of
from router.plan.notices import Subject
from router.plan.situation import Situation
from router.reconcile.services import Services
from router.sources.config import Config
from router.sources.people import read_rights
from router.triage.jobs import JobResult


def read_situation(
    services: Services,
    config: Config,
    subject: Subject,
    results: Sequence[JobResult],
    ledger: Ledger,
    comments: Sequence[Comment],
    clicks: Sequence[Click],
) -> Situation:
    """Settles what Slack got, and looks up who of the commenters may speak for a team."""
    rules, slack, repository = config.rules, services.slack, services.repository
    failures = [failure for result in results for failure in result.failures]
    ledger, unsettled = slack.settle(ledger, rules)
    involved = {*ledger.accounts, *(owner for f in failures for owner in owners(f, rules))}
    involved.update(ledger.incident.owners if ledger.incident else filter(None, [rules.fallback]))
    commanders = [comment.author for comment in comments if command_lines(comment)]
    handles = [handle for owner in involved for handle in handles_of(owner, rules)]
    return Situation(
        subject=subject,
        rules=rules,
        now=services.now,
        ledger=ledger.with_clicks(click for click in clicks if click.number == subject.number),
        comments=comments,
        rights=read_rights(repository, comments, commanders, handles, rules),
        bots=config.bots,
        # A dry run shows Slack's messages without needing its token.
        slack_on=slack.client is not None or not services.runtime.send,
        unsettled=unsettled,
        told_today=slack.faults_told(repository.name, failures, ledger, rules),
        buttons=services.runtime.buttons,
        repository_url=repository.about.html_url,
    )
