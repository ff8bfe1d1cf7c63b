"""What a chat message says, in any chat's markup. Each chat only lays it out."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from router.model.accounts import Destination
from router.model.failure import Failure
from router.model.incident import IssueKind
from router.model.ledger import TrackedFailure
from router.model.spans import causes_of
from router.plan.decide import Plan
from router.plan.notices import Notice, Subject
from router.plan.reasons import AUTHORS, UNDECIDED
from router.render import facts
from router.render.comments import handover_lines, occasion
from router.render.facts import Detail
from router.render.issues import culprit_line
from router.render.manual import help_line
from router.render.markup import Markup, name, some
from router.render.places import excerpt
from router.render.wording import counted, distinct, tally

DETAILS = (
    Detail(8, 3, 300, excerpts=2),
    Detail(8, 3, 300),
    Detail(4, 2, 200),
    Detail(2, 1, 100),
    Detail(0, 0, 0),
)


class ChatText(Struct, frozen=True):
    """The content of one message to one team. Its lines may be empty."""

    notice: Notice
    plan: Plan
    markup: Markup
    # Such as "❌ arm: 3 failing tests". It never holds text from a log.
    state: str
    failures: Sequence[Failure]
    opening: Sequence[str] = ()
    closing: Sequence[str] = ()
    # Whether this is a later message. Only the team's first message is kept up to date.
    is_reply: bool = False

    @property
    def heading(self) -> str:
        return f"{self.markup.bold(self.state)} {_place(self.plan, self.markup)}".strip()

    def causes(self, detail: Detail) -> Iterator[list[str]]:
        """A paragraph for each cause, with its least important line last."""
        markup = self.markup
        causes = facts.largest_first(self.failures)
        for rank, cause in enumerate(causes[: detail.causes]):
            error = facts.error_line(cause.first, markup, detail.error_length)
            lines = (f"• {fact}" for fact in facts.cause_facts(cause, self.plan, markup, detail))
            yield [error, *lines, excerpt(cause.failures, markup) if rank < detail.excerpts else ""]
        if (left := len(causes) - detail.causes) > 0:
            at_least = "at least " if any(failure.omitted for failure in self.failures) else ""
            yield [f"… and {at_least}{counted(left, 'more cause')}."]


def first_text(notice: Notice, plan: Plan, markup: Markup) -> ChatText:
    """A team's first message, as it should read now."""
    failures = [*notice.owed, *notice.faults]
    seen = [entry for entry in plan.ledger.seen if notice.owner in entry.owners]
    state = _state(notice, plan, failures, seen, markup)
    handles = some([h.removeprefix("@") for h in notice.cc], 30, markup.code)
    closing = [
        *([] if failures else _spared_lines(notice, plan, markup)),
        *facts.progress_lines(seen, plan, markup, 3),
        facts.shared_line(notice, plan, markup),
        *distinct(facts.status_lines(notice, plan, markup)),
        facts.earlier_answer_line(notice, markup),
        f"On GitHub: cc {handles}" if handles and notice.owed else "",
        help_line(plan.situation, markup),
    ]
    opening = [
        facts.bump_line(plan, markup) if notice.owed else "",
        facts.onset_line(plan, markup) if failures else "",
        culprit_line(plan, markup) if failures else "",
    ]
    return ChatText(notice, plan, markup, state, failures, opening, closing)


def reply_text(notice: Notice, plan: Plan, markup: Markup, where: Destination) -> ChatText:
    """A later ping, which says only what is new."""
    decision = notice.decisions[where]
    state = f"{name(notice.owner, markup)}: {occasion(notice, decision.reason, plan)}"
    opening = handover_lines(notice, decision.reason, markup)
    return ChatText(
        notice,
        plan,
        markup,
        state,
        decision.failures,
        opening,
        closing=[help_line(plan.situation, markup)],
        is_reply=True,
    )


def subject_label(subject: Subject) -> str:
    return f"{subject.repo}#{subject.number}" if subject.number else subject.repo


def _state(
    notice: Notice,
    plan: Plan,
    failures: Sequence[Failure],
    seen: Sequence[TrackedFailure],
    markup: Markup,
) -> str:
    """The start of a first message's heading: a sign, the team, and how its failures stand."""
    team = name(notice.owner, markup)
    excuses = [why for why, _ in notice.spared]
    if (
        plan.subject.closed
        and not plan.subject.is_incident
        and (failures or excuses or any(entry.is_open for entry in seen))
    ):
        ending = "merged" if plan.subject.merged else "closed"
        return f"⚪ {team}: {ending}" + (f" with {tally(failures)}" if failures else "")
    if notice.snoozes and causes_of(*failures) <= {snooze.cause for snooze in notice.snoozes}:
        return f"💤 {team}: snoozed"
    if failures:
        return f"❌ {team}: {tally(failures)}"
    if undecided := next((why for why in excuses if why in UNDECIDED), None):
        return f"⏳ {team}: {undecided.text}"
    if any(why in AUTHORS for why in excuses):
        return f"⚠️ {team}: left to the author"
    if excuses:
        return f"⚠️ {team}: nothing to fix here ({excuses[0].text})"
    if (incident := plan.ledger.incident) and (incident.stopped or incident.moved_to):
        why = "its job has stopped running" if incident.stopped else "now in their list"
        return f"⏹️ {team}: {why}"
    if any(entry.is_open for entry in seen):
        return f"⏳ {team}: waiting for CI"
    if incident and not incident.resolved:
        return f"⚠️ {team}: {'flapping, and green now' if incident.flapping else 'still listed'}"
    was_red = plan.ledger.account(notice.owner).topics
    return f"✅ {team}: resolved" if seen or was_red else f"{team}: take a look"


def _spared_lines(notice: Notice, plan: Plan, markup: Markup) -> Iterator[str]:
    """A line, with the evidence, for each of the team's largest causes that ping nobody now."""
    for cause in facts.largest_first(failure for _, failure in notice.spared)[:3]:
        failures = cause.failures
        what = facts.tests_line(failures, markup, 1) or facts.jobs_line(failures, plan, markup, 1)
        parts = (
            facts.error_line(cause.first, markup, 100),
            what,
            "" if plan.subject.is_incident else facts.verdict_line(failures, markup),
        )
        yield f"• {' · '.join(filter(None, parts))}"


def _place(plan: Plan, markup: Markup) -> str:
    """The end of a heading: the link to the pull request or issue, with its title or branch."""
    subject = plan.subject
    place = markup.link(subject_label(subject), subject.url)
    if subject.is_incident:
        is_break = plan.ledger.incident and plan.ledger.incident.kind is IssueKind.TRUNK
        return f"on {markup.code(subject.trunk)}, {place}" if is_break else f"in {place}"
    author = f" by {markup.code(subject.author)}" if subject.author else ""
    return f"in {place} {markup.code(subject.title, 120)}{author}" if place else ""
