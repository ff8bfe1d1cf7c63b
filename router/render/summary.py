"""The summary: a pull request's first comment, or an incident's issue."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from router.attribute import merge
from router.model.causes import group_by_cause
from router.model.failure import Failure, Kind
from router.model.ledger import Destination
from router.plan.decide import Plan
from router.plan.notices import UNDECIDED, Notice, Reason
from router.render import facts
from router.render.facts import Detail
from router.render.markup import GITHUB, name, some
from router.render.messages import Post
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
    " or `/router ping TEAM`.</sub>"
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
        text = text.encode()[:room].decode(errors="ignore").rpartition("\n\n")[0]
    return Post(text=text, live=tuple(h for h in distinct(page.mentioned) if h in text))


def incident_title(plan: Plan) -> str:
    """Titles know no code spans, so only names of a safe shape go in."""
    assert plan.ledger.incident
    failures = [assignment.failure for assignment in plan.assignments]
    errors = distinct(next(iter(f.operators), f.error_type) for f in failures)
    owners = " ".join(owner.removeprefix("@") for owner in plan.ledger.incident.owners[:3])
    title = f"{plan.subject.trunk} is red since {plan.ledger.incident.first_red[:7]}"
    title += f": {some(errors, 2, lambda text: text[:60])}" if errors else ""
    return re.sub(r"[^\w .,:/\[\]-]", "_", f"[{owners or 'unowned'}] {title}")[:250]


def cause_items(failures: Sequence[Failure], plan: Plan, detail: Detail) -> str:
    causes = sorted(group_by_cause(failures), key=lambda cause: -len(cause.failures))
    lines = []
    for cause in causes[: detail.causes]:
        lines.append(f"- {facts.error_line(cause.first, GITHUB, detail.error_length)}")
        lines += [f"  - {fact}" for fact in facts.cause_facts(cause, plan, GITHUB, detail)]
    if (left := len(causes) - detail.causes) > 0:
        lines.append(f"- {counted(left, 'more cause' if detail.causes else 'cause')}: see the logs")
    return "\n".join(lines)


def together(notices: Sequence[Notice]) -> list[list[Notice]]:
    """The handles of one CODEOWNERS rule have the same failures, and share a section."""
    groups: dict[object, list[Notice]] = defaultdict(list)
    for notice in notices:
        groups[notice.owed if notice.owner.startswith("@") else notice.owner].append(notice)
    return list(groups.values())


def heading(group: Sequence[Notice]) -> str:
    owner = group[0].owner
    return "Code owners" if owner.startswith("@") else name(owner, GITHUB)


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
        yield f"### {self._headline()}"
        for sev in plan.situation.sevs[:3]:
            title = link(code(sev.title), sev.html_url)
            yield f"> ⚠️ **Active SEV:** {title}. Some failures may come from it."
        yield facts.bump_line(plan, GITHUB)
        yield from self._onset()
        yield from self._ownerless()
        for group in together([notice for notice in plan.notices if notice.owed]):
            yield from self._section(group)
        yield from facts.progress_lines(plan.ledger.seen, GITHUB, self._detail.items * 2)
        yield from self._unrelated()
        if plan.subject.repo and any(notice.owed for notice in plan.notices):
            yield FOOTER

    def _headline(self) -> str:
        plan, subject = self._plan, self._plan.subject
        at = f" at {subject.commit[:7]}" if subject.commit else ""
        is_red = plan.ledger.is_red
        if subject.is_incident:
            state = "❌ {} is broken" if is_red else "✅ Resolved: it no longer fails on {}"
            return state.format(code(subject.trunk))
        if plan.red_jobs:
            jobs, excuses = (
                counted(plan.red_jobs, "failing job"),
                {c.excuse for c in plan.assignments},
            )
            if None in excuses or not excuses:
                return f"❌ {jobs}{at}"
            if excuses.intersection(UNDECIDED):
                return f"⏳ {jobs}{at}, not yet decided"
            return f"⚠️ {jobs}{at}, with nothing for an owner to fix here"
        if is_red:
            return f"⏳ Waiting for CI{at}"
        return f"✅ Resolved{at}" if plan.ledger.seen or plan.assignments else f"✅ No failures{at}"

    def _onset(self) -> Iterator[str]:
        incident = self._plan.ledger.incident
        if incident is None:
            return
        yield facts.onset_line(self._plan, GITHUB)
        if incident.suspects:
            rows = (
                f"- {facts.commit_link(sha, self._plan, GITHUB)} {code(title)}"
                for sha, title in incident.suspects
            )
            yield "\n".join(["Suspects:", *rows])

    def _ownerless(self) -> Iterator[str]:
        failures = merge(
            c.failure for c in self._plan.assignments if c.owner is None and not c.excuse
        )
        lint = [failure for failure in failures if failure.kind == Kind.LINT]
        shared = [f for f in failures if f.kind != Kind.LINT and (f.teams or f.cc)]
        unowned = [f for f in failures if f.kind != Kind.LINT and not (f.teams or f.cc)]
        for title, found, remark in (
            ("For the author", lint, ""),
            (
                "Shared fault",
                shared,
                "It hits many teams and no `fallback` is set, so nobody is pinged.",
            ),
            ("No owner", unowned, self._rules(unowned)),
        ):
            if found:
                yield f"#### {title}: {tally(found)}"
                yield cause_items(found, self._plan, self._detail)
                yield remark

    def _section(self, group: Sequence[Notice]) -> Iterator[str]:
        first = group[0]
        yield f"#### {heading(group)}: {tally(first.owed)}"
        yield cause_items(first.owed, self._plan, self._detail)
        yield facts.shared_line(first, self._plan, GITHUB)
        handles = [self._handle(notice.owner, handle) for notice in group for handle in notice.cc]
        line = [f"cc {' '.join(handles)}" if handles else "", self._rules(first.owed)]
        reasons = [notice.decisions[Destination.GITHUB].reason for notice in group]
        if all(reason in _WORTH_SAYING for reason in reasons):
            line.append(f"Not pinged: {reasons[0].text}.")
        yield " · ".join(filter(None, line))
        yield " ".join(distinct(facts.status_line(notice, GITHUB) for notice in group))

    def _handle(self, owner: str, handle: str) -> str:
        if owner in self._told and handle in self._live:
            self.mentioned.append(handle)
            return handle
        return code(handle.removeprefix("@"))

    def _rules(self, failures: Sequence[Failure]) -> str:
        reasons = distinct(failure.reason for failure in failures)
        return some(reasons, min(self._detail.items, 2), code) if self._detail.items else ""

    def _unrelated(self) -> Iterator[str]:
        excused: dict[Reason, dict[Failure, None]] = defaultdict(dict)
        for assignment in self._plan.assignments:
            if assignment.excuse and assignment.excuse != Reason.SHARED_FAULT:
                excused[assignment.excuse][assignment.failure] = None
        merged = {
            reason: merge(f for f in found if not f.generic) + [f for f in found if f.generic]
            for reason in Reason
            if (found := excused.get(reason))
        }
        if not merged:
            return
        total = counted(sum(map(len, merged.values())), "failure")
        yield f"<details><summary>Nobody is pinged for {total}</summary>"
        for reason, failures in merged.items():
            advice = ". Rebase once it is fixed" if reason == Reason.BROKEN_TRUNK else ""
            yield f"**{reason.text[0].upper()}{reason.text[1:]}** ({len(failures):,}){advice}"
            yield "\n".join(self._excused_items(failures))
        yield "</details>"

    def _excused_items(self, failures: Sequence[Failure]) -> Iterator[str]:
        detail = self._detail
        # A wrapper's line is the same for everyone, so it joins the jobs of one owner only.
        groups: dict[object, list[Failure]] = defaultdict(list)
        for failure in failures:
            groups[failure.cause, failure.generic and failure.cc].append(failure)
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
            yield f"- {counted(len(rest), 'more failure')} · {_owners(rest)}"


def _owners(failures: Sequence[Failure]) -> str:
    owners = distinct(owner for failure in failures for owner in failure.teams or failure.cc)
    return (
        f"Owned by {', '.join(name(owner, GITHUB) for owner in owners)}" if owners else "No owner"
    )
