"""Turns a plan into all of its messages."""

from msgspec.structs import replace

from router.model.ledger import MAX_MARKER
from router.plan.notices import Reason
from router.plan.plan import Plan
from router.render import blocks
from router.render.comments import answer, first_batch, ping_comments
from router.render.messages import Messages, Post, SlackMessage
from router.render.summary import incident_title, render_summary

# GitHub refuses a longer body with 422. Its unit is characters, so counting bytes is safe.
MAX_BODY = 65_536
ROOM = MAX_BODY - MAX_MARKER - len("\n")


def compose(plan: Plan, *, has_summary: bool) -> Messages:
    due = [notice for notice in plan.notices if notice.github.ping]
    told = {owner for owner, account in plan.ledger.accounts.items() if account.github.first_at}
    told.update(notice.owner for notice in due)
    summary: Post | None = None
    if has_summary:
        summary = render_summary(plan, told, plan.ledger.live, ROOM)
    elif _earns_summary(plan):
        carried = first_batch([n for n in due if n.github.reason == Reason.NEW_CAUSE])
        pinged = tuple(notice.owner for notice in carried)
        live = {handle for notice in carried for handle in notice.cc}
        summary = render_summary(plan, pinged, live, ROOM)
        pinged = tuple(n.owner for n in carried if set(n.cc) <= set(summary.live))
        summary = replace(summary, pinged=pinged)
        due = [notice for notice in due if notice.owner not in pinged]
    answers = (answer(comment_id, mistake) for comment_id, mistake in plan.mistakes.items())
    return Messages(
        summary=summary,
        title=incident_title(plan) if plan.subject.is_incident else "",
        comments=(*ping_comments(due, plan), *answers),
        slack_posts=tuple(_slack_posts(plan)),
        slack_updates=tuple(
            blocks.first_message(notice, plan, thread.channel)
            for notice in plan.notices
            if (thread := plan.ledger.account(notice.owner).thread)
        ),
    )


def _earns_summary(plan: Plan) -> bool:
    if plan.subject.closed or plan.subject.superseded:
        return False
    pings = any(notice.github.ping or notice.slack.ping for notice in plan.notices)
    return pings or bool(plan.red_jobs and plan.claims)


def _slack_posts(plan: Plan) -> list[SlackMessage]:
    posts = []
    for notice in plan.notices:
        if notice.slack.ping and (slack := plan.rules.teams[notice.owner].slack):
            if thread := plan.ledger.account(notice.owner).thread:
                posts.append(blocks.reply(notice, plan, thread.channel, thread.ts))
            else:
                posts.append(blocks.first_message(notice, plan, slack.channel))
    return posts
