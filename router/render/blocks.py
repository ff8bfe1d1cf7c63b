"""Slack messages: a team's first one, which is kept up to date, and the replies in its thread."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from router.model.accounts import Destination
from router.model.failure import Failure
from router.model.incident import IssueKind
from router.model.ledger import TrackedFailure
from router.plan.decide import Plan
from router.plan.notices import Notice
from router.plan.reasons import AUTHORS, UNDECIDED
from router.render import facts
from router.render.comments import news, occasion
from router.render.facts import Detail
from router.render.issues import culprit_line
from router.render.markup import SLACK, name, some
from router.render.messages import SlackMessage
from router.render.places import excerpt
from router.render.wording import counted, distinct, tally

Block = dict[str, Any]

# Slack's limits are 3,000 characters a section and 50 blocks; about 13,000 characters in all
# has been refused too (slackapi/bolt-js#2509).
MAX_SECTION = 3000
MAX_MESSAGE = 11_000
DETAILS = (
    Detail(8, 3, 300, excerpts=2),
    Detail(8, 3, 300),
    Detail(4, 2, 200),
    Detail(2, 1, 100),
    Detail(0, 0, 0),
)


def first_message(notice: Notice, plan: Plan) -> SlackMessage:
    failures = [*notice.owed, *notice.faults]
    seen = [entry for entry in plan.ledger.seen if notice.owner in entry.owners]
    state = _state(notice, failures, seen, bool(plan.ledger.account(notice.owner).slack.topics))
    handles = some([h.removeprefix("@") for h in notice.cc], 30, SLACK.code)
    closing = [
        *([] if failures else _spared_lines(notice, plan)),
        *facts.progress_lines(seen, SLACK, 3),
        facts.shared_line(notice, plan, SLACK),
        facts.status_line(notice, SLACK),
        facts.answer_line(notice, SLACK),
        f"On GitHub: cc {handles}" if handles and notice.owed else "",
    ]
    opening = [
        facts.bump_line(plan, SLACK) if notice.owed else "",
        facts.onset_line(plan, SLACK) if failures else "",
        culprit_line(plan, SLACK) if failures else "",
    ]
    buttons = _buttons(notice, plan) if notice.owed else []
    return _message(notice, plan, state, failures, (opening, closing), buttons)


def reply(notice: Notice, plan: Plan, thread_ts: str) -> SlackMessage:
    decision = notice.decisions[Destination.SLACK]
    failures = news(notice, decision, plan)
    state = f"{name(notice.owner, SLACK)}: {occasion(decision.reason, plan)}"
    message = _message(notice, plan, state, failures, ([], []), [])
    return replace(message, thread_ts=thread_ts)


def section(lines: Sequence[str]) -> list[Block]:
    """Lines are dropped whole, since a cut could leave a code span open."""
    kept: list[str] = []
    for line in filter(None, lines):
        if sum(map(_length, kept)) + len(kept) + _length(line) <= MAX_SECTION:
            kept.append(line)
    text = {"type": "mrkdwn", "text": "\n".join(kept), "verbatim": True}
    return [{"type": "section", "text": text}] if kept else []


def fits(blocks: Sequence[Block]) -> bool:
    return _length(json.dumps(blocks, ensure_ascii=False)) <= MAX_MESSAGE


def _state(
    notice: Notice, failures: Sequence[Failure], seen: Sequence[TrackedFailure], was_red: bool
) -> str:
    team, excuses = name(notice.owner, SLACK), [why for why, _ in notice.spared]
    if failures:
        return f"❌ {team}: {tally(failures)}"
    if undecided := next((why for why in excuses if why in UNDECIDED), None):
        return f"⏳ {team}: {undecided.text}"
    if any(why in AUTHORS for why in excuses):
        return f"⚠️ {team}: left to the author"
    if excuses:
        return f"⚠️ {team}: nothing to fix here ({excuses[0].text})"
    if any(entry.is_open for entry in seen):
        return f"⏳ {team}: waiting for CI"
    return f"✅ {team}: resolved" if seen or was_red else f"{team}: take a look"


def _spared_lines(notice: Notice, plan: Plan) -> Iterator[str]:
    """What an earlier ping was about, and the evidence that it is not theirs to fix for now."""
    for cause in facts.largest_first(failure for _, failure in notice.spared)[:3]:
        failures = cause.failures
        what = facts.tests_line(failures, SLACK, 1) or facts.jobs_line(failures, plan, SLACK, 1)
        parts = (
            facts.error_line(cause.first, SLACK, 100),
            what,
            facts.verdict_line(failures, SLACK),
        )
        yield f"• {' · '.join(filter(None, parts))}"


def _length(text: str) -> int:
    # Slack does not say what it counts, so take the larger unit.
    return len(text.encode())


def _message(
    notice: Notice,
    plan: Plan,
    state: str,
    failures: Sequence[Failure],
    around: tuple[Sequence[str], Sequence[str]],
    buttons: Sequence[Block],
) -> SlackMessage:
    subject = plan.subject
    label = f"{subject.repo}#{subject.number}" if subject.number else subject.repo
    place = SLACK.link(label, subject.url)
    if subject.is_incident:
        is_break = plan.ledger.incident and plan.ledger.incident.kind is IssueKind.TRUNK
        place = f"on {SLACK.code(subject.trunk)}, {place}" if is_break else f"in {place}"
    elif place:
        place = f"in {place} {SLACK.code(subject.title, 120)}"
        place += f" by {SLACK.code(subject.author)}" if subject.author else ""
    mentions = " ".join(_mentions(notice, plan))
    top = section([f"{SLACK.bold(state)} {place}".strip(), mentions, *around[0]])
    for detail in DETAILS:
        blocks = [*top, *_causes(failures, plan, detail), *section(around[1]), *buttons]
        if fits(blocks):
            break
    # What notifications show. It holds nothing from a log, since Slack links addresses in it.
    text = " ".join(filter(None, (state, label and f"({label})", mentions)))
    return SlackMessage(
        team=notice.owner, channel=plan.channel(notice.owner), text=text, blocks=tuple(blocks)
    )


def _mentions(notice: Notice, plan: Plan) -> list[str]:
    team = plan.rules.teams.get(notice.owner)
    ids = distinct(team.slack.mentions) if team and team.slack else []
    return [f"<!subteam^{id_}>" if id_.startswith("S") else f"<@{id_}>" for id_ in ids]


def _causes(failures: Sequence[Failure], plan: Plan, detail: Detail) -> Iterator[Block]:
    causes = facts.largest_first(failures)
    for rank, cause in enumerate(causes[: detail.causes]):
        error = facts.error_line(cause.first, SLACK, detail.error_length)
        lines = (f"• {fact}" for fact in facts.cause_facts(cause, plan, SLACK, detail))
        # The excerpt comes last, so it is the first thing that a full section drops.
        fold = excerpt(cause.failures, SLACK) if rank < detail.excerpts else ""
        yield from section([error, *lines, fold])
    if (left := len(causes) - detail.causes) > 0:
        at_least = "at least " * any(failure.omitted for failure in failures)
        yield from section([f"… and {at_least}{counted(left, 'more cause')}."])


def _buttons(notice: Notice, plan: Plan) -> list[Block]:
    subject = plan.subject
    if not plan.situation.buttons or subject.closed:
        return []
    value = {"repo": subject.repo, "number": subject.number, "team": notice.owner}
    offered = (("ack", "Acknowledge", notice.ack is None), ("mute", "Mute", not notice.muted))
    elements = [
        {
            "type": "button",
            "action_id": action,
            "text": {"type": "plain_text", "text": label},
            "value": json.dumps({**value, "incident": subject.is_incident}),
        }
        for action, label, useful in offered
        if useful
    ]
    return [{"type": "actions", "elements": elements}] if elements else []
