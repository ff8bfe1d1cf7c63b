"""The messages that local results would make, for `route`."""

from router.model.accounts import Destination
from router.model.failure import Result
from router.plan.decide import Plan, decide
from router.plan.notices import Subject
from router.plan.situation import Situation
from router.render.compose import ROOM
from router.render.summary import render_summary
from router.rules import Rules
from router.triage.jobs import results_of


def preview_markdown(result: Result, rules: Rules) -> str:
    plan = preview_plan(result, rules)
    pinged = [notice for notice in plan.notices if notice.ping(Destination.GITHUB)]
    live = {handle for notice in pinged for handle in notice.cc}
    return render_summary(plan, {notice.owner for notice in pinged}, live, ROOM).text


def preview_plan(result: Result, rules: Rules) -> Plan:
    results = results_of(result, commit="")
    situation = Situation(subject=Subject(repo="", number=None), rules=rules, now=0)
    return decide(results, situation)
