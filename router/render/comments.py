"""The short comments that follow a summary: later pings, and answers to wrong commands."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from router.model.accounts import Destination
from router.model.failure import Failure
from router.model.incident import IssueKind
from router.plan.commands import Mistake
from router.plan.decide import Plan
from router.plan.notices import Notice
from router.plan.reasons import Reason
from router.render import facts
from router.render.facts import Detail
from router.render.issues import culprit_line
from router.render.markup import GITHUB, Markup
from router.render.messages import Post
from router.render.sections import Section, cause_items, sections
from router.render.wording import distinct

# GitHub notifies about 50 distinct people per comment (commercialhaskell/stackage#2250).
MAX_MENTIONS = 50
# The most owners in one comment, so that its marker and text stay small where many share handles.
MAX_OWNERS = 20
ROOM = 25_000
DETAILS = (Detail(3, 3, 300, excerpts=3), Detail(3, 3, 300), Detail(1, 1, 100), Detail(0, 0, 0))

USAGE = """\
| Command | Does |
|---|---|
| `/router ack [TEAM] [note]` | Shows that you are on it |
| `/router assign TEAM [note]` | Hands your failures to another team, or to an `@person` |
| `/router snooze DURATION [note]` | Puts them off everywhere, for `2d`, `1w`, … |
| `/router mute TEAM [DURATION]` | Stops the team's pings here, for good or for `12h`, `2d`, … |
| `/router unmute TEAM` | Ends a mute or a snooze |
| `/router ping TEAM` | Pings the team again |
| `/router retry [JOB]` | Runs the failed jobs again |"""


def occasion(notice: Notice, reason: Reason, plan: Plan) -> str:
    """Why the owner is pinged now, as a clause."""
    incident = plan.ledger.incident
    is_flaky = incident and incident.kind is IssueKind.FLAKY
    state = "this still fails now and then" if is_flaky else "this is still red"
    match reason:
        case Reason.REQUESTED:
            return "you are asked to take a look"
        case Reason.ASSIGNED:
            return "this is handed over to you"
        case Reason.SNOOZE_ENDED:
            return f"your snooze has ended, and {state}"
        case Reason.ESCALATED:
            return f"{state}, and nobody has {'taken it' if notice.standing else 'answered'}"
    if is_flaky:
        return "new in your list of flaky tests"
    return "this is failing again" if incident and incident.episode > 1 else "a new failure"


def handover_lines(notice: Notice, reason: Reason, markup: Markup) -> list[str]:
    """For a ping after a hand-over: who handed the failures over, with their note."""
    if reason is not Reason.ASSIGNED:
        return []
    return [facts.handover_line(a, markup) for a in notice.standing if a.to == notice.owner]


def first_batch(notices: Sequence[Notice]) -> list[Notice]:
    """The notices whose mentions fit into one comment together, taken in order."""
    batch, handles = [], set[str]()
    for notice in notices:
        if len(handles | set(notice.mentions)) <= MAX_MENTIONS:
            batch.append(notice)
            handles.update(notice.mentions)
    return batch


def ping_comments(notices: Sequence[Notice], plan: Plan) -> Iterator[Post]:
    """The comments that ping these owners, in as few as GitHub's limit on mentions allows."""
    waiting = list(notices)
    while batch := first_batch(waiting)[:MAX_OWNERS]:
        yield _ping(
            batch, plan, distinct(h for notice in batch for h in notice.mentions), is_last=True
        )
        sent = {notice.owner for notice in batch}
        waiting = [notice for notice in waiting if notice.owner not in sent]
    # What is left has a cc list too long for one comment.
    for notice in waiting:
        for start in range(0, len(notice.mentions), MAX_MENTIONS):
            end = start + MAX_MENTIONS
            yield _ping(
                [notice], plan, notice.mentions[start:end], is_last=end >= len(notice.mentions)
            )


def answer(comment_id: int, mistake: Mistake) -> Post:
    """The reply to a command that did nothing: why not, and the table of commands."""
    text = f"{GITHUB.code(mistake.typed, 80)} did nothing. {mistake.complaint}\n\n{USAGE}"
    return Post(text=text, answers=(comment_id,))


def _ping(batch: Sequence[Notice], plan: Plan, handles: Sequence[str], *, is_last: bool) -> Post:
    """One comment, in as much detail as fits, that mentions the `handles`.

    A long cc list takes several comments, and only the last marks its owner as pinged.
    """
    by_reason: dict[Reason, list[tuple[Notice, Sequence[Failure]]]] = defaultdict(list)
    for notice in batch:
        decision = notice.decisions[Destination.GITHUB]
        by_reason[decision.reason].append((notice, decision.failures))
    culprit_lines = [
        culprit_line(plan, GITHUB, n.owner) for n, _ in by_reason.pop(Reason.LIKELY_CULPRIT, ())
    ]
    for detail in DETAILS:
        parts = (
            part
            for reason, owned in by_reason.items()
            for section in sections(owned)
            for part in _section(section, reason, plan, handles, detail)
        )
        text = "\n\n".join(filter(None, (*parts, *culprit_lines)))
        if len(text.encode()) <= ROOM:
            break
    pinged = tuple(notice.owner for notice in batch) if is_last else ()
    return Post(text=text, pinged=pinged, live=tuple(handles))


def _section(
    section: Section, reason: Reason, plan: Plan, handles: Sequence[str], detail: Detail
) -> Iterator[str]:
    at = f" at {plan.subject.commit[:7]}" if plan.subject.commit else ""
    yield f"**{section.heading}: {occasion(section.notices[0], reason, plan)}**{at}"
    yield cause_items(section.failures, plan, detail)
    for notice in section.notices:
        yield from handover_lines(notice, reason, GITHUB)
        yield facts.shared_line(notice, plan, GITHUB)
        yield facts.earlier_answer_line(notice, GITHUB)
    yield "cc " + " ".join(distinct(h for n in section.notices for h in n.mentions if h in handles))
