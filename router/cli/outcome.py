"""What a reconcile decided and said, in each of the command line's formats."""

from collections.abc import Iterator
from typing import Any

from router.deliver.order import Report
from router.model.accounts import CHATS, Destination
from router.model.failure import Result
from router.model.incident import IssueKind
from router.model.inert import mask, plain
from router.plan.notices import Decision, Notice
from router.plan.reasons import Reason
from router.reconcile.outcome import Outcome
from router.render.json import json_document, render_json
from router.render.terminal import Style, paint, render_terminal
from router.render.wording import ending, left_out

SILENCES_SHOWN = 20


def outcome_json(outcome: Outcome, *, sent: bool, incidents: bool) -> str:
    notices = [_notice(notice, report) for report in outcome.reports for notice in report.notices]
    of_branch = {"incidents": list(_incidents(outcome)), "silences": _silences(outcome)}
    return render_json(
        Result(outcome.failures, outcome.problems),
        notices=notices,
        dry_run=not sent,
        comments=[text for report in outcome.reports for _, text in _posts(report)],
        **{where.value: _chat_posts(outcome, where) for where in CHATS},
        reruns=[mask(job) for each in outcome.reports for run in each.reruns for job in run.jobs],
        **(of_branch if incidents else {}),
    )


def _silences(outcome: Outcome) -> list[dict[str, object]]:
    """Why each failure of a branch that has no issue of its own pings nobody."""
    return [
        {
            "test": key.test or None,
            "job": mask(key.job) or None,
            "cause": key.cause,
            "reason": decision.reason,
            "why": decision.reason.text,
            "evidence": decision.url,
            "until": ending(decision),
        }
        for key, decision in outcome.unfiled.items()
    ]


def _incidents(outcome: Outcome) -> Iterator[dict[str, object]]:
    """The branch's open breaks, and then those that are one red run short of an issue."""
    filed = ((report.subject.number, report.ledger.incident) for report in outcome.reports)
    for number, incident in (*filed, *((None, each) for each in outcome.forming)):
        if incident and incident.kind is IssueKind.TRUNK and not incident.resolved:
            yield {
                "number": number,
                "due": incident not in outcome.forming,
                "teams": [owner for owner in incident.owners if not owner.startswith("@")],
                "first_red": incident.first_red,
                "last_green": incident.last_green,
                "suspects": [
                    {"commit": each.sha, "why": each.why, "author": each.author, "pull": each.pull}
                    for each in incident.ranked
                ],
                "culprit": incident.culprit,
            }


def outcome_markdown(outcome: Outcome) -> str:
    texts = [text for report in outcome.reports for _, text in _posts(report)]
    return "\n\n---\n\n".join(texts) or "Nothing to post."


def outcome_chat(outcome: Outcome, where: Destination) -> str:
    return json_document(messages=_chat_posts(outcome, where))


def outcome_text(outcome: Outcome, *, sent: bool, colour: bool) -> str:
    def title(text: str) -> str:
        return "\n" + paint(plain(text), Style.TEAM, colour=colour)

    lines = [render_terminal(Result(outcome.failures, outcome.problems), colour=colour)]
    for report in outcome.reports:
        if report.notices:
            lines.append(title(f"Pings for {_place(report)}"))
            lines += (f"  {line}" for line in decision_lines(report, sent=sent))
        if not sent:
            for heading, text in (*_posts(report), *_chat_texts(report)):
                lines += [title(heading), *(f"  │ {line}".rstrip() for line in text.splitlines())]
    if silences := list(outcome.unfiled.items())[:SILENCES_SHOWN]:
        lines.append(title("No ping for"))
        lines += (f"  {plain(key.test or key.job)}: {_explained(why)}" for key, why in silences)
        lines += left_out(outcome.unfiled, SILENCES_SHOWN, "  ")
    if not sent:
        lines.append(paint("\nDry run: nothing was sent. Add --send.", Style.BOLD, colour=colour))
    return "\n".join(lines)


def decision_lines(report: Report, *, sent: bool) -> Iterator[str]:
    """A line for each owner and destination, with what was decided and why, and for each re-run."""
    width = max((len(plain(notice.owner)) for notice in report.notices), default=0)
    for notice in report.notices:
        for destination, decision in notice.decisions.items():
            label = plain(notice.owner) if destination is Destination.GITHUB else ""
            if not decision.ping:
                state = "no ping"
            elif not sent:
                state = "would ping"
            elif (notice.owner, destination) in report.arrived:
                state = "pinged"
            else:
                state = "NOT DELIVERED"
            if decision.ping and label:
                state += f" {' '.join(notice.mentions)}"
            yield f"{label:<{width}}  {destination.label:<6}  {state}: {_explained(decision)}"
    states = {rerun.job: rerun.state for rerun in report.ledger.reruns}
    for job in (job for request in report.reruns for job in request.jobs):
        yield f"Re-run of {plain(job)}: {states[job] if sent else 'would be started'}"


def _explained(decision: Decision) -> str:
    why = ", ".join(filter(None, (decision.reason.text, ending(decision))))
    return f"{why} {decision.url}" if decision.url else why


def _place(report: Report) -> str:
    subject = report.subject
    return (
        f"{subject.repo}#{subject.number}" if subject.number else f"a new issue in {subject.repo}"
    )


def _notice(notice: Notice, report: Report) -> dict[str, Any]:
    unused = dict.fromkeys(Destination, Decision(Reason.NO_CHANNEL))
    decisions = {
        destination.value: {
            "ping": decision.ping is not None,
            "delivered": (notice.owner, destination) in report.arrived,
            # The JSON names the chat that is off, as in "slack_off".
            "reason": f"{destination}_off"
            if decision.reason is Reason.CHAT_OFF
            else decision.reason,
            "why": decision.reason.text,
            "evidence": decision.url,
            "until": ending(decision) or None,
        }
        for destination, decision in {**unused, **notice.decisions}.items()
    }
    return {
        "owner": notice.owner,
        "number": report.subject.number,
        "cc": notice.cc,
        "causes": list(dict.fromkeys(failure.cause for failure in notice.owed)),
        **decisions,
        "acknowledged_by": notice.ack.who if notice.ack else None,
    }


def _posts(report: Report) -> Iterator[tuple[str, str]]:
    messages = report.messages
    if messages.summary:
        heading = f"Issue: {messages.title}" if messages.title else "Summary comment"
        yield heading, messages.summary.text
    yield from (("New comment", post.text) for post in messages.comments)


def _chat_posts(outcome: Outcome, where: Destination) -> list[dict[str, Any]]:
    posts = (report.messages.chats.get(where, ()) for report in outcome.reports)
    return [message.as_json for messages in posts for message in messages]


def _chat_texts(report: Report) -> Iterator[tuple[str, str]]:
    for where, messages in report.messages.chats.items():
        yield from ((f"{where.label} message to {m.channel}", m.shown) for m in messages)
