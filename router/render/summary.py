"""The summary: a pull request's first comment, or an incident's issue."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from router.attribute import failure_key, merge
from router.model.failure import Failure, Kind, Verdict
from router.model.ledger import Destination
from router.plan.assignments import Assignment
from router.plan.decide import Plan
from router.plan.notices import AUTHORS, UNDECIDED, Notice, Reason
from router.render import facts
from router.render.facts import Detail
from router.render.issues import issue_background, issue_headline
from router.render.markup import GITHUB, name, some, to_paste, trimmed
from router.render.messages import Post
from router.render.offers import ping_command
from router.render.sections import Section, cause_items, sections
from router.render.wording import counted, distinct, tally

code, link = GITHUB.code, GITHUB.link

DETAILS = (
    Detail(15, 5, 400),
    Detail(5, 3, 300),
    Detail(2, 1, 160),
    Detail(1, 1, 80),
    Detail(0, 0, 0),
)
FOOTER = (
    "<sub>Owners can reply, or comment `/router ack [TEAM] [note]`, `/router mute TEAM [DURATION]`"
    ", `/router ping TEAM` or `/router retry [JOB]`.</sub>"
)
_WORTH_SAYING = (
    Reason.DRAFT,
    Reason.TOLD_IN_STACK,
    Reason.PING_LIMIT,
    Reason.CAUSE_LIMIT,
    Reason.NOBODY,
)


def render_summary(plan: Plan, told: Collection[str], live: Collection[str], room: int) -> Post:
    """Only the `live` handles, and only for the `told` owners, are mentions. `room` is in bytes."""
    for detail in DETAILS:
        page = _Summary(plan, told, live, detail)
        text = "\n\n".join(filter(None, page.paragraphs()))
        if len(text.encode()) <= room:
            break
    else:
        # Thousands of owners. Each still gets a ping of their own.
        text = trimmed(text, room)
    return Post(text=text, live=tuple(h for h in distinct(page.mentioned) if h in text))


class _Summary:
    def __init__(
        self, plan: Plan, told: Collection[str], live: Collection[str], detail: Detail
    ) -> None:
        self._plan = plan
        self._told = told
        self._live = live
        self._detail = detail
        self.mentioned: list[str] = []

    def paragraphs(self) -> Iterator[str]:
        plan = self._plan
        yield f"### {issue_headline(plan) if plan.subject.is_incident else self._headline()}"
        for sev in plan.situation.sevs[:3]:
            title = link(code(sev.title), sev.html_url)
            yield f"> ⚠️ **Active SEV:** {title}. Some failures may come from it."
        for fix in plan.fixes[:3]:
            yield f"> 🔧 {link(_sentence(fix.text), fix.url)}."
        yield facts.bump_line(plan, GITHUB)
        if plan.subject.is_incident:
            handles = (self._handle(n.owner, h) for n in plan.notices if n.is_culprit for h in n.cc)
            yield from issue_background(plan, next(handles, "") if plan.ledger.is_red else "")
        yield from self._for_the_author()
        yield from self._ownerless()
        for section in sections((notice, notice.owed) for notice in plan.notices if notice.owed):
            yield from self._section(section)
        yield from self._reruns()
        yield from facts.progress_lines(plan.ledger.seen, GITHUB, self._detail.items * 2)
        yield from self._unrelated()
        if plan.subject.repo and any(notice.owed for notice in plan.notices):
            yield FOOTER

    def _headline(self) -> str:
        plan, subject = self._plan, self._plan.subject
        at = f" at {subject.commit[:7]}" if subject.commit else ""
        if plan.red_jobs:
            jobs = counted(plan.red_jobs, "failing job")
            excuses = {assignment.excuse for assignment in plan.assignments}
            if not excuses or excuses & {None, Reason.REREAD, *AUTHORS}:
                return f"❌ {jobs}{at}"
            if excuses.intersection(UNDECIDED):
                return f"⏳ {jobs}{at}, not yet decided"
            return f"⚠️ {jobs}{at}, with nothing for an owner to fix here"
        if plan.ledger.is_red:
            return f"⏳ Waiting for CI{at}"
        return f"✅ Resolved{at}" if plan.ledger.seen or plan.assignments else f"✅ No failures{at}"

    def _for_the_author(self) -> Iterator[str]:
        plan = self._plan
        theirs = [a for a in plan.assignments if a.excuse in AUTHORS]
        lint = (a.failure for a in plan.assignments if a.failure.kind is Kind.LINT and not a.excuse)
        # What also pings another team stands in that team's section.
        shown = {failure_key(failure) for notice in plan.notices for failure in notice.owed}
        own = dict.fromkeys(a.failure for a in theirs if failure_key(a.failure) not in shown)
        if failures := merge([*lint, *own]):
            yield f"#### For the author: {tally(failures)}"
            yield cause_items(failures, plan, self._detail)
        reasons = {a.owner: a for a in theirs if a.owner}
        notices = [notice for notice in plan.notices if notice.owner in reasons]
        yield "\n".join(
            self._not_called(n, reasons[n.owner]) for n in notices[: self._detail.causes]
        )

    def _not_called(self, notice: Notice, assignment: Assignment) -> str:
        assert assignment.excuse
        owner, why = name(notice.owner, GITHUB), link(assignment.excuse.text, assignment.url)
        if notice.owner.startswith("@"):
            return f"Its code owner {owner} is not pinged: {why}. Mention them to call them."
        people = some([handle.removeprefix("@") for handle in notice.cc], 10, code)
        ping = to_paste(ping_command(notice.owner, self._plan.rules), GITHUB)
        parts = (
            f"Its owners, {owner}{people and f' ({people})'}, are not pinged: {why}.",
            f"To call them, comment {ping}." if ping else "Mention them to call them.",
            facts.answer_line(notice, GITHUB),
            facts.status_line(notice, GITHUB),
        )
        return " ".join(filter(None, parts))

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
        line = [f"cc {' '.join(handles)}" if handles else "", self._rules(section.failures)]
        silent = [(n, n.decisions[Destination.GITHUB]) for n in notices]
        silent = [(n, decision) for n, decision in silent if decision.reason in _WORTH_SAYING]
        for notice, decision in silent:
            who = "Not" if len(silent) == len(notices) else f"{name(notice.owner, GITHUB)} is not"
            line.append(f"{who} pinged: {link(decision.reason.text, decision.url)}.")
        yield " · ".join(distinct(line))
        lines = (facts.status_line, facts.answer_line)
        yield " ".join(distinct(line(notice, GITHUB) for line in lines for notice in notices))

    def _reruns(self) -> Iterator[str]:
        """Those that are under way show among the failures that ping nobody."""
        reruns = self._plan.ledger.reruns
        if refused := distinct(rerun.job for rerun in reruns if rerun.state == "refused"):
            yield f"⚠️ GitHub refused to run {some(refused, 3, code)} again."

    def _handle(self, owner: str, handle: str) -> str:
        if owner in self._told and handle in self._live:
            self.mentioned.append(handle)
            return handle
        return code(handle.removeprefix("@"))

    def _rules(self, failures: Sequence[Failure]) -> str:
        reasons = distinct(failure.reason for failure in failures)
        return some(reasons, min(self._detail.items, 2), code) if self._detail.items else ""

    def _unrelated(self) -> Iterator[str]:
        excused: dict[Reason, dict[Failure, str | None]] = defaultdict(dict)
        for assignment in self._plan.assignments:
            if assignment.excuse and assignment.excuse not in (Reason.SHARED_FAULT, *AUTHORS):
                excused[assignment.excuse][assignment.failure] = assignment.url
        merged = {
            reason: merge(f for f in found if not f.generic) + [f for f in found if f.generic]
            for reason in Reason
            if (found := excused.get(reason))
        }
        if not merged:
            return
        total = counted(sum(map(_count, merged.values())), "failure")
        yield f"<details><summary>Nobody is pinged for {total}</summary>"
        for reason, failures in merged.items():
            # Where the reason is the verdict, each failure links to evidence of its own.
            url = None if reason.value in list(Verdict) else next(iter(excused[reason].values()))
            is_unfixed = reason == Reason.BROKEN_TRUNK and not self._plan.fixes
            advice = ". Rebase once it is fixed" if is_unfixed else ""
            yield f"**{link(_sentence(reason.text), url)}** ({_count(failures):,}){advice}"
            yield "\n".join(self._excused_items(failures))
        yield "</details>"

    def _excused_items(self, failures: Sequence[Failure]) -> Iterator[str]:
        detail = self._detail
        # A wrapper's line is the same for everyone, so it joins the jobs of one owner only.
        groups: dict[object, list[Failure]] = defaultdict(list)
        for failure in failures:
            groups[
                failure.cause,
                failure.generic and (failure.cc, failure.evidence and failure.evidence.text),
            ].append(failure)
        shown = list(groups.values())
        for group in shown[: detail.causes]:
            parts = (
                facts.error_line(group[0], GITHUB, min(detail.error_length, 160)),
                facts.where_it_fails(group, GITHUB, min(detail.items, 2)),
                (jobs := facts.job_links(group, self._plan, GITHUB, detail.items)) and f"In {jobs}",
                facts.verdict_line(group, GITHUB) if group[0].evidence else "",
                _owners(group),
            )
            yield f"- {' · '.join(filter(None, parts))}"
        if rest := [failure for group in shown[detail.causes :] for failure in group]:
            yield f"- {counted(_count(rest), 'more failure')} · {_owners(rest)}"


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _count(failures: Sequence[Failure]) -> int:
    return sum(1 + failure.omitted for failure in failures)


def _owners(failures: Sequence[Failure]) -> str:
    owners = distinct(owner for failure in failures for owner in failure.teams or failure.cc)
    return (
        f"Owned by {', '.join(name(owner, GITHUB) for owner in owners)}" if owners else "No owner"
    )
