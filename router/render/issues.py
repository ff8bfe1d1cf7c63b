"""What only an issue says: its title, how the problem began, and the suspects or sightings."""

import re
from collections.abc import Iterator

from router.model.credentials import redact
from router.model.failure import Failure
from router.model.history import Sighting
from router.model.incident import Incident, IssueKind, SuspectCommit
from router.model.inert import plain
from router.plan.decide import Plan
from router.render import facts
from router.render.facts import Detail
from router.render.markup import GITHUB, Markup, prose, some, to_paste
from router.render.offers import disabled_title
from router.render.wording import counted, distinct, moment

MAX_SIGHTINGS = 5
# Further suspects are folded away.
MAX_SUSPECTS = 5


def issue_title(plan: Plan) -> str:
    """Titles know no code spans, so only names of a safe shape go in."""
    incident = plan.ledger.incident
    assert incident
    failures = [assignment.failure for assignment in plan.assignments]
    names = some(distinct(map(_short_name, failures)), 2, lambda text: text[:80])
    if incident.kind is IssueKind.TRUNK:
        errors = distinct(next(iter(f.operators), f.error_type) for f in failures if not f.generic)
        title = f"{plan.subject.trunk} is red since {incident.first_red[:7]}"
        what = some(errors, 2, lambda text: text[:60])
        title += f": {what} in {names}" if what else f": {names}"
    else:
        is_flaky = incident.kind is IssueKind.FLAKY
        title = f"{'Flaky' if is_flaky else 'Fails on unrelated pull requests'}: {names}"
    owners = " ".join(owner.removeprefix("@") for owner in incident.owners[:3])
    return re.sub(r"[^\w .,:/()\[\]-]", "_", plain(redact(f"[{owners or 'unowned'}] {title}")))[
        :250
    ]


def issue_headline(plan: Plan) -> str:
    assert plan.ledger.incident
    trunk = GITHUB.code(plan.subject.trunk)
    red, resolved = {
        IssueKind.TRUNK: (f"❌ {trunk} is broken", f"it no longer fails on {trunk}"),
        IssueKind.FLAKY: ("🎲 This is flaky", "it has not failed for seven days"),
        IssueKind.ELSEWHERE: (
            "❌ This fails whatever a pull request changes",
            "it no longer fails",
        ),
    }[plan.ledger.incident.kind]
    return red if plan.ledger.is_red else f"✅ Resolved: {resolved}"


def issue_evidence(plan: Plan, detail: Detail) -> Iterator[str]:
    """What follows the failures: the suspects of a break, or any other problem's sightings."""
    incident = plan.ledger.incident
    assert incident
    if incident.kind is IssueKind.TRUNK:
        yield from _suspects(incident, plan, detail)
    elif sightings := facts.sightings_of(plan):
        yield "#### Latest failures"
        yield "\n".join(f"- {_sighting(s, plan)}" for s in sightings[:MAX_SIGHTINGS])
        if plan.ledger.is_red:
            yield "A pull request that meets it links here, and pings nobody."
        titles = distinct(disabled_title(sighting.failure) for sighting in sightings)
        if titles and incident.kind is IssueKind.FLAKY and detail.items:
            shown = some(titles, detail.items, lambda title: to_paste(title, GITHUB))
            yield f"To disable it, open an issue with the label `skipped` and the title {shown}."


def _suspects(incident: Incident, plan: Plan, detail: Detail) -> Iterator[str]:
    # The likely culprit has a line of its own, at the top.
    suspects = [each for each in incident.suspect_commits if each.sha != incident.culprit]
    if not suspects:
        return
    heading = "Other suspects" if incident.culprit else "Suspects"
    yield f"#### {heading}{', likeliest first' if len(incident.ranked) > 1 else ''}"
    rows = [f"- {_suspect(each, plan, GITHUB)}" for each in suspects[: detail.items * 4]]
    yield "\n".join(rows[:MAX_SUSPECTS])
    if rest := rows[MAX_SUSPECTS:]:
        yield f"<details><summary>{len(rest)} more</summary>"
        yield "\n".join(rest)
        yield "</details>"
    if incident.last_green and len(incident.suspect_commits) > 1:
        span = f"{incident.last_green}...{incident.first_red}"
        url = f"{plan.situation.repository_url}/compare/{span}"
        yield GITHUB.link("All changes between the last green and the first red run", url)


def culprit_line(plan: Plan, markup: Markup, handle: str = "") -> str:
    incident = plan.ledger.incident
    if incident is None or incident.culprit is None or not incident.ranked:
        return ""
    ask = f" {handle}, could you take a look?" if handle else ""
    commit = _suspect(incident.ranked[0], plan, markup)
    return f"🔎 The likely cause, though not proven: {commit}.{ask}"


def _suspect(suspect: SuspectCommit, plan: Plan, markup: Markup) -> str:
    pull = f"{plan.situation.repository_url}/pull/{suspect.pull}"
    title = suspect.title.removesuffix(f" (#{suspect.pull})")
    parts = (
        f"{facts.commit_link(suspect.sha, plan, markup)} {markup.code(title, 120)}",
        suspect.author and f"by {markup.code(suspect.author, 60)}",
        f"in {markup.link(f'pull request {suspect.pull}', pull)}" if suspect.pull else "",
        suspect.why and f"({prose(suspect.why, markup)})",
    )
    return " ".join(filter(None, parts))


def _sighting(sighting: Sighting, plan: Plan) -> str:
    place = f"pull request {sighting.pull}" if sighting.pull else GITHUB.code(plan.subject.trunk)
    note = ", and passed on a retry" if sighting.recovered else ""
    note += f", {counted(sighting.runs, 'run')} in a row" if sighting.runs > 1 else ""
    link = GITHUB.link(f"{place} at {sighting.commit[:7]}", sighting.step_url or sighting.url)
    return f"{moment(sighting.at)}: {link}{note}"


def _short_name(failure: Failure) -> str:
    if failure.test:
        return failure.test.rpartition("::")[2]
    return next(iter(failure.jobs), failure.path or failure.error_type or failure.kind)
