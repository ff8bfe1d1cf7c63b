"""Turns a plan into its messages on GitHub."""

from collections.abc import Collection

from msgspec.structs import replace

from router.model.accounts import Destination
from router.model.marker import MAX_BODY, MAX_MARKER
from router.plan.decide import Plan
from router.plan.reasons import Reason
from router.render.comments import answer, first_batch, ping_comments
from router.render.issues import issue_title
from router.render.manual import deputy_line, help_line
from router.render.markup import GITHUB
from router.render.messages import Messages, Post
from router.render.summary import render_summary

# The pings that a new summary carries itself.
_FIRST = (Reason.NEW_CAUSE, Reason.LIKELY_CULPRIT)
ROOM = MAX_BODY - MAX_MARKER - len("\n")


def github_messages(plan: Plan, *, has_summary: bool) -> Messages:
    """The summary as it should read now, and the new comments that the plan calls for."""
    due = [notice for notice in plan.notices if notice.ping(Destination.GITHUB)]
    told = {owner for owner, account in plan.ledger.accounts.items() if account.github.first_at}
    told.update(notice.owner for notice in due)
    summary: Post | None = None
    if has_summary:
        summary = _summary(plan, told, plan.ledger.live)
    elif _earns_summary(plan):
        carried = first_batch([n for n in due if n.decisions[Destination.GITHUB].reason in _FIRST])
        pinged = tuple(notice.owner for notice in carried)
        live = {handle for notice in carried for handle in notice.cc}
        summary = _summary(plan, pinged, live)
        pinged = tuple(n.owner for n in carried if set(n.cc) <= set(summary.live))
        summary = replace(summary, pinged=pinged)
        due = [notice for notice in due if notice.owner not in pinged]
    answers = (answer(comment_id, mistake) for comment_id, mistake in plan.mistakes.items())
    pings = (
        replace(post, text=post.text + _ending(plan, post.pinged, with_help=True))
        for post in ping_comments(due, plan)
    )
    return Messages(
        summary=summary,
        title=issue_title(plan) if plan.subject.is_incident else "",
        comments=(*pings, *answers),
    )


def _summary(plan: Plan, told: Collection[str], live: Collection[str]) -> Post:
    # Without a manual to link to, the summary's own footer explains enough.
    ending = _ending(plan, told, with_help=bool(told and plan.situation.manual_url))
    summary = render_summary(plan, told, live, ROOM - len(ending.encode()))
    return replace(summary, text=summary.text + ending)


def _ending(plan: Plan, pinged: Collection[str], *, with_help: bool) -> str:
    """The lines that close a post: the request to any deputies, and the link to help."""
    deputies = deputy_line((notice for notice in plan.notices if notice.owner in pinged), GITHUB)
    help_ = f"<sub>{help_line(plan.situation, GITHUB)}</sub>" if with_help else ""
    return "".join(f"\n\n{line}" for line in (deputies, help_) if line)


def _earns_summary(plan: Plan) -> bool:
    """Whether a pull request or issue that has no summary yet gets one now."""
    if plan.subject.closed or plan.subject.superseded:
        # The summary's marker is the only way for the base branch to learn of an unheard merge.
        return any(sighting.merged for sighting in plan.ledger.sightings)
    return bool(plan.subject.is_incident or plan.pings or (plan.red_jobs and plan.assignments))
