"""Gathers what a decision rests on, besides the results of CI."""

from collections.abc import Sequence

from router.model.github import Comment, Rights
from router.model.ledger import Click, Ledger
from router.model.marker import has_marker
from router.plan.assignments import answerers_of, owners
from router.plan.commands import command_lines
from router.plan.notices import Subject
from router.plan.situation import Situation
from router.reconcile.services import Services
from router.sources.config import Config
from router.sources.people import read_rights
from router.triage.jobs import JobResult
from router.triage.verdicts import UNEXCUSED


def read_situation(
    services: Services,
    config: Config,
    subject: Subject,
    results: Sequence[JobResult],
    ledger: Ledger,
    comments: Sequence[Comment],
    clicks: Sequence[Click],
    rights: Rights | None = None,
) -> Situation:
    """Settles what the chats got, and looks up who of the commenters may speak for a team."""
    rules, repository = config.rules, services.repository
    failures = [failure for result in results for failure in result.failures]
    unsettled = []
    for chat in services.chats:
        ledger, teams = chat.settle(ledger, rules)
        unsettled += [(team, chat.where) for team in teams]
    involved = {
        *ledger.accounts,
        *(owner for f in failures if f.verdict in UNEXCUSED for owner in owners(f, rules)),
    }
    involved.update(ledger.incident.owners if ledger.incident else filter(None, [rules.fallback]))
    # Only so many are looked up, and strangers must not use up the maintainers' places.
    commands = sorted(filter(command_lines, comments), key=lambda each: each.is_from_outside)
    commanders = [comment.author for comment in commands]
    handles = [handle for owner in involved for handle in answerers_of(owner, rules)]
    # An author who is on a failure's team has to be recognised before anyone has commented.
    is_needed = bool(failures and subject.author) or any(not has_marker(c.body) for c in comments)
    return Situation(
        subject=subject,
        rules=rules,
        now=services.now,
        ledger=ledger.with_clicks(click for click in clicks if click.number == subject.number),
        comments=comments,
        rights=rights or read_rights(repository, commanders, handles if is_needed else (), rules),
        bots=config.bots,
        # A dry run shows a chat's messages without needing its credentials.
        chats_off=[c.where for c in services.chats if services.runtime.send and not c.is_on],
        unsettled=unsettled,
        buttons=services.runtime.buttons,
        repository_url=repository.about.html_url,
        rules_url=config.rules_url,
        manual_url=services.runtime.manual_url,
    )
