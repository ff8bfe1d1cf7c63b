"""The messages that local results would make, for `route`."""

from router.model.failure import Result
from router.plan.claims import claims_of
from router.plan.notices import Reason, Subject
from router.plan.pings import Situation
from router.plan.plan import Background, Plan, make_plan
from router.render.blocks import first_message
from router.render.compose import ROOM
from router.render.json import json_document
from router.render.summary import render_summary
from router.rules import Rules
from router.triage.jobs import results_of


def preview_markdown(result: Result, rules: Rules) -> str:
    plan = _plan(result, rules)
    pinged = [notice for notice in plan.notices if notice.github.ping]
    live = {handle for notice in pinged for handle in notice.cc}
    return render_summary(plan, {notice.owner for notice in pinged}, live, ROOM).text


def preview_slack(result: Result, rules: Rules) -> str:
    """Teams without a channel are shown too, with an empty one."""
    plan = _plan(result, rules)
    messages = [
        first_message(notice, plan, team.slack.channel if team.slack else "")
        for notice in plan.notices
        if (team := rules.teams.get(notice.owner))
        if notice.owed or any(why == Reason.INFRA for why, _ in notice.spared)
    ]
    return json_document(messages=messages)


def _plan(result: Result, rules: Rules) -> Plan:
    results = results_of(result, commit="")
    situation = Situation(subject=Subject(repo="", number=None), rules=rules, now=0)
    return make_plan(claims_of(results, (), rules), results, situation, Background())
