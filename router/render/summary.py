"""The summary: a pull request's first comment, or an incident's issue."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from router.attribute import merge
from router.model.accounts import Destination
from router.model.failure import Failure, Kind
from router.model.identity import key_of
from router.model.incident import IssueKind
from router.plan.decide import Plan
from router.plan.notices import Notice
from router.plan.reasons import AUTHORS, UNDECIDED, Reason
from router.render import facts
from router.render.excused import fixed_on_trunk, not_pinged
from router.render.facts import Detail
from router.render.issues import culprit_line, issue_evidence, issue_headline
from router.render.markup import GITHUB, name, some, to_paste
from router.render.messages import Post
from router.render.offers import ping_command
from router.render.sections import Section, cause_items, sections
from router.render.wording import counted, distinct, moment, tally

code, link = GITHUB.code, GITHUB.link

DETAILS = (
    Detail(15, 5, 400, excerpts=5),
    Detail(15, 5, 400),
    Detail(5, 3, 300),
    Detail(2, 1, 160),
    Detail(1, 1, 80),
    Detail(0, 0, 0),
)
FOOTER = (
    "<sub>Pinged? Comment `/router ack` if you are on it, `/router assign TEAM` if it is not yours,"
    " `/router snooze 1w` if it has to wait, or `/router retry` to run it again.</sub>"
)
_WORTH_SAYING = (
    Reason.DRAFT,
    Reason.CLOSED,
    Reason.TOLD_IN_STACK,
    Reason.TOLD_AFTER_SNOOZE,
    Reason.PING_LIMIT,
    Reason.CAUSE_LIMIT,
    Reason.NOBODY,
)


def render_summary(plan: Plan, told: Collection[str], live: Collection[str], room: int) -> Post:
    """The summary, in as much detail as fits into `room` bytes.

    A handle is a mention only if it is in `live` and its owner is in `told`. Any other is code.
    """
    for detail in DETAILS:
        page = _Summary(plan, told, live, detail)
        kept: list[str] = []
        size = mentions = 0
        for paragraph in filter(None, page.paragraphs()):
            if (size := size + len(paragraph.encode()) + 2) > room:
                break
            kept.append(paragraph)
            mentions = len(page.mentioned)
        if size <= room:
            break
    # With thousands of owners even the least detail is cut short. A mention that was cut off is
    # not live, so no later edit brings it in, and its owner gets a ping of their own.
    return Post(text="\n\n".join(kept), live=tuple(distinct(page.mentioned[:mentions])))


class _Summary:
    def __init__(
        self, plan: Plan, told: Collection[str], live: Collection[str], detail: Detail
    ) -> None:
        self._plan = plan
        self._told = told
        self._live = live
        self._detail = detail
        self.mentioned: list[str] = []
        # The owners whose answers have been shown, and the sentences that did so.
        self._answered: set[str] = set()
        self._said: set[str] = set()

    def paragraphs(self) -> Iterator[str]:
        plan = self._plan
        yield f"### {issue_headline(plan) if plan.subject.is_incident else self._headline()}"
        for sev in plan.situation.sevs[:3]:
            title = link(code(sev.title), sev.html_url)
            yield f"> ⚠️ **Active SEV (a CI outage):** {title}. Some failures may come from it."
        yield facts.bump_line(plan, GITHUB)
        if plan.subject.is_incident:
            yield facts.onset_line(plan, GITHUB) if plan.ledger.is_red or self._is_break else ""
            handles = (self._handle(n.owner, h) for n in plan.notices if n.is_culprit for h in n.cc)
            yield culprit_line(plan, GITHUB, next(handles, "") if plan.ledger.is_red else "")
        yield from self._for_the_author()
        yield from fixed_on_trunk(plan, self._detail)
        yield from self._ownerless()
        for section in sections((notice, notice.owed) for notice in plan.notices if notice.owed):
            yield from self._section(section)
        yield from self._refused_reruns()
        yield from facts.progress_lines(plan.ledger.seen, plan, GITHUB, self._detail.items * 2)
        yield from self._other_answers()
        if plan.subject.is_incident:
            yield from issue_evidence(plan, self._detail)
        # Where nothing else explains the red jobs, the reader should not have to unfold this.
        all_excused = all(a.excuse not in (None, *AUTHORS) for a in plan.assignments)
        yield from not_pinged(plan, self._detail, is_open=all_excused and plan.red_jobs > 0)
        if plan.subject.repo and any(notice.owed for notice in plan.notices):
            yield FOOTER

    @property
    def _is_break(self) -> bool:
        incident = self._plan.ledger.incident
        return incident is not None and incident.kind is IssueKind.TRUNK

    def _headline(self) -> str:
        plan, subject = self._plan, self._plan.subject
        at = f" at {subject.commit[:7]}" if subject.commit else ""
        if plan.red_jobs:
            jobs = counted(plan.red_jobs, "failing job")
            excuses = {assignment.excuse for assignment in plan.assignments}
            if not excuses or excuses & {None, Reason.REREAD, *AUTHORS}:
                return f"❌ {jobs}{at}"
            # Only a re-run that `retry: true` started implies a flake. A person may have any
            # reason.
            unasked = any(not r.comment and r.commit == subject.commit for r in plan.ledger.reruns)
            if excuses.intersection(UNDECIDED) == {Reason.RERUNNING} and unasked:
                return f"⏳ {jobs}{at}: looks like a flake, retrying"
            if excuses.intersection(UNDECIDED):
                return f"⏳ {jobs}{at}, not yet decided"
            return f"⚠️ {jobs}{at}, with nothing for an owner to fix here"
        if plan.ledger.is_red:
            return f"⏳ Waiting for CI{at}"
        return f"✅ Resolved{at}" if plan.ledger.seen or plan.assignments else f"✅ No failures{at}"

    def _for_the_author(self) -> Iterator[str]:
        plan = self._plan
        left_to_author = [a for a in plan.assignments if a.excuse in AUTHORS]
        # On a branch, lint has owners.
        unowned = (a.failure for a in plan.assignments if not (a.owner or a.excuse))
        lint = (failure for failure in unowned if failure.kind is Kind.LINT)
        # What also pings another team stands in that team's section.
        shown = {key_of(failure).in_any_job for notice in plan.notices for failure in notice.owed}
        own = dict.fromkeys(
            a.failure for a in left_to_author if key_of(a.failure).in_any_job not in shown
        )
        if failures := merge([*lint, *own]):
            yield f"#### For the author: {tally(failures)}"
            yield cause_items(failures, plan, self._detail)
        excuses = {a.owner: (a.excuse, a.url) for a in left_to_author if a.owner}
        by_excuse: dict[tuple[Reason | None, str | None], list[Notice]] = defaultdict(list)
        for notice in plan.notices:
            if notice.owner in excuses:
                by_excuse[excuses[notice.owner]].append(notice)
        for (reason, url), notices in by_excuse.items():
            assert reason
            yield self._not_pinged_line(notices, link(reason.text, url))

    def _not_pinged_line(self, notices: Sequence[Notice], why: str) -> str:
        """Names the owners of failures that are left to the author, and how to ping them."""
        most = max(self._detail.causes, 1)
        shown = notices[:most]
        owners = some([_with_people(notice) for notice in shown], most, str, len(notices))
        lines = (ping_command(notice.owner, self._plan.rules) for notice in shown)
        commands = [to_paste(line, GITHUB) for line in lines]
        ways = []
        if any(commands):
            ways.append(f"comment {' or '.join(filter(None, commands))}")
        if not all(commands):
            ways.append("mention them")
        advice = f"To call them, {', or '.join(ways)}."
        if self._plan.subject.merged:
            advice = "Now that it is merged, they hear in an issue unless the job passes."
        return "\n".join([f"Not pinged, because {why}: {owners}. {advice}", *self._answers(shown)])

    def _ownerless(self) -> Iterator[str]:
        assignments = (a for a in self._plan.assignments if a.owner is None and not a.excuse)
        failures = merge(a.failure for a in assignments if a.failure.kind != Kind.LINT)
        shared = [failure for failure in failures if failure.teams or failure.cc]
        unowned = [failure for failure in failures if not (failure.teams or failure.cc)]
        no_fallback = "It hits many teams and no `fallback` is set, so nobody is pinged."
        for title, found, remark in (
            ("Shared fault", shared, no_fallback),
            ("No owner", unowned, self._rules(unowned)),
        ):
            if found:
                yield f"#### {title}: {tally(found)}"
                yield cause_items(found, self._plan, self._detail)
                yield remark

    def _section(self, section: Section) -> Iterator[str]:
        notices = section.notices
        yield f"#### {section.heading}: {tally(section.failures)}"
        yield cause_items(section.failures, self._plan, self._detail)
        yield from (facts.shared_line(notice, self._plan, GITHUB) for notice in notices)
        handles = distinct(self._handle(n.owner, handle) for n in notices for handle in n.cc)
        # The rule chose the first owner, and not the one who has taken the failure over.
        is_handed = all(any(a.to == n.owner for a in n.standing) for n in notices)
        rules = "" if is_handed else self._rules(section.failures)
        line = [f"cc {' '.join(handles)}" if handles else "", rules]
        silent = [(n, n.decisions[Destination.GITHUB]) for n in notices]
        silent = [(n, d) for n, d in silent if d.reason in _WORTH_SAYING and self._has_news(n)]
        for notice, decision in silent:
            who = "Not" if len(silent) == len(notices) else f"{name(notice.owner, GITHUB)} is not"
            again = " again" if self._plan.ledger.account(notice.owner).github.first_at else ""
            then = (
                f" The next ping is due at {moment(decision.ends_at)}." if decision.ends_at else ""
            )
            line.append(f"{who} pinged{again}: {link(decision.reason.text, decision.url)}.{then}")
        yield " · ".join(distinct(line))
        yield "\n".join(self._answers(notices))

    def _has_news(self, notice: Notice) -> bool:
        """Whether any of the owner's failures has had no ping on GitHub."""
        ledger = self._plan.ledger
        told = ledger.account(notice.owner).github.topics
        return any(ledger.topic(failure) not in told for failure in notice.owed)

    def _answers(self, notices: Sequence[Notice]) -> list[str]:
        """The lines for these owners' answers, which `_other_answers` then leaves out."""
        lines = [line for n in notices for line in facts.status_lines(n, self._plan, GITHUB)]
        lines = distinct(
            [*lines, *(facts.earlier_answer_line(notice, GITHUB) for notice in notices)]
        )
        self._answered.update(notice.owner for notice in notices)
        self._said.update(lines)
        return lines

    def _other_answers(self) -> Iterator[str]:
        """The answers of owners who have no section now, as while their job runs again."""
        for notice in self._plan.notices if self._plan.ledger.is_red else ():
            lines = facts.status_lines(notice, self._plan, GITHUB)
            unsaid = [line for line in distinct(lines) if line not in self._said]
            if unsaid and notice.owner not in self._answered:
                self._said.update(unsaid)
                yield f"**{name(notice.owner, GITHUB)}:** " + "\n".join(unsaid)

    def _refused_reruns(self) -> Iterator[str]:
        """Names the jobs that GitHub refused to run again. `not_pinged` lists those under way."""
        reruns = self._plan.ledger.reruns
        if refused := distinct(rerun.job for rerun in reruns if rerun.state == "refused"):
            yield f"⚠️ GitHub refused to run {some(refused, 3, code)} again."

    def _handle(self, owner: str, handle: str) -> str:
        """The handle as a mention, which is noted in `mentioned`, or else as code."""
        if owner in self._told and handle in self._live:
            self.mentioned.append(handle)
            return handle
        return code(handle.removeprefix("@"))

    def _rules(self, failures: Sequence[Failure]) -> str:
        """The first of the ownership rules that routed these failures."""
        reasons = distinct(failure.reason for failure in failures)
        return some(reasons, min(self._detail.items, 2), code) if self._detail.items else ""


def _with_people(notice: Notice) -> str:
    """The owner and, for a team, who is on it. It mentions nobody."""
    people = some([h.removeprefix("@") for h in notice.cc if h != notice.owner], 10, code)
    return name(notice.owner, GITHUB) + (f" ({people})" if people else "")
