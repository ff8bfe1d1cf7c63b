"""Who is mentioned as well, where the token's mention of a GitHub team notifies nobody.

The Actions token has no permission on the organisation, so it can neither notify a team nor list
its members (JasonEtco/create-an-issue#107, hashicorp/terraform-provider-google#29011).
"""

from collections.abc import Sequence

from msgspec.structs import replace

from router.model.accounts import Destination
from router.plan.assignments import handles_of
from router.plan.decide import Plan
from router.plan.notices import Notice
from router.plan.pings import mentionable


def with_deputies(plan: Plan) -> Plan:
    """Adds people to each owner whom no ping would reach: their reminder's, or the fallback's."""

    def reachable(notice: Notice) -> Notice:
        if not is_unreachable(notice, plan):
            return notice
        team, fallback = plan.rules.teams.get(notice.owner), plan.rules.fallback
        choices = (
            team.escalate.cc if team and team.escalate else (),
            handles_of(fallback, plan.rules) if fallback else (),
        )
        found = (_people(mentionable(handles, plan.situation)) for handles in choices)
        deputies = next(filter(None, found), ())
        escalate_to = notice.escalate_to and (*notice.escalate_to, *deputies)
        return replace(
            notice, cc=(*notice.cc, *deputies), escalate_to=escalate_to, deputies=deputies
        )

    return replace(plan, notices=list(map(reachable, plan.notices)))


def is_unreachable(notice: Notice, plan: Plan) -> bool:
    """Whether the ping names only GitHub teams, and the owner has no chat that works."""
    team = plan.rules.teams.get(notice.owner)
    chats: set[Destination] = set(team.chats if team else ()) - set(plan.situation.chats_off)
    return bool(notice.mentions) and not (_people((*notice.cc, *notice.escalate_to)) or chats)


def _people(handles: Sequence[str]) -> tuple[str, ...]:
    return tuple(handle for handle in handles if "/" not in handle)
