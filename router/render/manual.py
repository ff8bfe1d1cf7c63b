"""The lines that tell a reader why they were pinged, and what they can do."""

from collections.abc import Iterable

from router.plan.notices import Notice
from router.plan.situation import Situation
from router.render.markup import Markup, some
from router.render.wording import distinct


def help_line(situation: Situation, markup: Markup) -> str:
    """A link to the manual or, where its address is unknown, a line with the main commands."""
    if situation.manual_url:
        return markup.link("Why me, and what can I do?", f"{situation.manual_url}/pinged.md")
    rules = markup.link("the ownership rules", situation.rules_url)
    ack, assign, snooze = (markup.code(f"/router {c}") for c in ("ack", "assign TEAM", "snooze 1w"))
    return f"Pings follow {rules}. To answer, comment {ack}, {assign} or {snooze} on GitHub."


def deputy_line(notices: Iterable[Notice], markup: Markup) -> str:
    """Asks the people who are mentioned in place of a GitHub team to pass the ping on."""
    deputies = distinct(h.removeprefix("@") for n in notices if n.owed for h in n.deputies)
    request = "please pass this on, since this bot's token cannot notify a GitHub team."
    return f"{some(deputies, 5, markup.code)}: {request}" if deputies else ""
