"""What only an issue says: its title, how the problem began, and the suspects or sightings."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from router.model.credentials import redact
from router.model.failure import Failure
from router.model.history import Sighting
from router.model.incident import Ground, Incident, IssueKind, ListedFlake, SuspectCommit
from router.model.inert import plain
from router.model.targets import DEFAULT_BRANCH
from router.plan.decide import Plan
from router.plan.flaky_lists import shown_rows
from router.render import facts
from router.render.facts import Detail
from router.render.markup import GITHUB, Markup, name, prose, some, to_paste
from router.render.offers import disabled_title
from router.render.sections import cause_items
from router.render.wording import counted, distinct, left_out, moment

MAX_SIGHTINGS = 5
# Further suspects are folded away.
MAX_SUSPECTS = 5
# Of a list of flaky tests, this many rows are shown for each item that the detail allows.
ROWS_PER_ITEM = 12
_SURENESS = {
    Ground.OWN_CI: "Its own CI showed this failure before the merge.",
    Ground.ONLY_COMMIT: "It is the only commit between the last green run and the first red one.",
    Ground.CLUE: "A clue points to it, though that is no proof.",
}


def issue_title(plan: Plan) -> str:
    """An issue's title, such as "[arm] main is red since 1a2b3c4: KeyError in test_add".

    A title cannot have code spans, so each character that could be markup or a mention becomes "_".
    """
    incident = plan.ledger.incident
    trunk = plan.subject.trunk
    assert incident
    failures = [assignment.failure for assignment in plan.assignments]
    names = some(distinct(map(_short_name, failures)), 2, lambda text: text[:80])
    if incident.kind is IssueKind.FLAKY:
        title = "Flaky tests"
    elif incident.kind is IssueKind.ELSEWHERE:
        into = "" if incident.branch == DEFAULT_BRANCH else f" into {trunk}"
        title = f"Fails on unrelated pull requests{into}: {names}"
    else:
        errors = distinct(next(iter(f.operators), f.error_type) for f in failures if not f.generic)
        what = "" if incident.jobs else some(errors, 2, lambda text: text[:60])
        names = some(incident.jobs, 2, lambda text: text[:80]) or names
        subject = f"{what} in {names}" if what else names
        title = f"{trunk} is red since {incident.first_red[:7]}: {subject}"
    owners = " ".join(owner.removeprefix("@") for owner in incident.owners[:3])
    safe = re.sub(r"[^\w .,:/()\[\]-]", "_", plain(redact(f"[{owners or 'unowned'}] {title}")))
    return safe[:250]


def issue_headline(plan: Plan) -> str:
    incident = plan.ledger.incident
    trunk = GITHUB.code(plan.subject.trunk)
    assert incident
    if incident.moved_to:
        url = f"{plan.situation.repository_url}/issues/{incident.moved_to}"
        return f"🎲 Moved to {GITHUB.link(f'the list of flaky tests, #{incident.moved_to}', url)}"
    if incident.stopped:
        return f"⏹️ Its job has stopped running. It was still failing at {moment(incident.red_at)}"
    if incident.flapping and not incident.resolved:
        state = "red" if plan.ledger.is_red else "green"
        return f"🔁 {trunk} is flapping: this keeps breaking, and is {state} now"
    flaky = counted(len(shown_rows(incident, plan.situation.now)), "flaky test")
    red, resolved = {
        IssueKind.TRUNK: (f"❌ {trunk} is broken", f"it no longer fails on {trunk}"),
        IssueKind.FLAKY: (f"🎲 {flaky}", "none of these tests has failed for 30 days"),
        IssueKind.ELSEWHERE: (
            "❌ This fails whatever a pull request changes",
            "it no longer fails",
        ),
    }[incident.kind]
    return f"✅ Resolved: {resolved}" if incident.resolved else red


def issue_evidence(plan: Plan, detail: Detail) -> Iterator[str]:
    """What follows the failures: a break's suspects, the sightings, or the list of flaky tests."""
    incident, problems = plan.ledger.incident, plan.situation.problems
    assert incident
    if incident.flapping and not incident.resolved:
        yield "It pings nobody again, and stays open until the job has been green for seven days."
    if any(problem.newest.whole_job for problem in problems):
        runs = counted(max(problem.times for problem in problems), "run")
        yield f"The job has been red, in one way or another, for {runs} in a row."
    if incident.kind is IssueKind.TRUNK:
        yield from _suspects(incident, plan, detail)
    elif incident.kind is IssueKind.FLAKY:
        yield from _flaky_list(shown_rows(incident, plan.situation.now), detail)
    elif problems:
        sightings = {s.job_id or s.at: s for problem in problems for s in problem.sightings}
        newest = sorted(sightings.values(), key=lambda sighting: -sighting.at)
        yield "#### Latest failures"
        yield "\n".join(f"- {_sighting(sighting)}" for sighting in newest[:MAX_SIGHTINGS])
        yield "A pull request that meets it links here."


def _flaky_list(rows: Sequence[ListedFlake], detail: Detail) -> Iterator[str]:
    if not rows:
        return
    yield "#### All flaky tests, worst first"
    yield (
        "New ones ping at most once a week. To disable one, open an issue with the label `skipped` "
        "and its title from this list."
    )
    most = detail.items * ROWS_PER_ITEM
    yield "\n".join([*map(_flaky_row, rows[:most]), *left_out(rows, most, "- ")])


def _flaky_row(row: ListedFlake) -> str:
    failure = row.failure
    title = to_paste(disabled_title(failure), GITHUB)
    parts = (
        f"Failed {counted(row.times, 'time')}, last at {GITHUB.link(moment(row.at), row.url)}",
        f"Disable with the title {title}" if title else "",
    )
    error = f": {facts.error_line(failure, GITHUB, 80)}" if failure.message else ""
    what = GITHUB.code(failure.test or failure.job, 160)
    return f"- {what}{error}\n  - {' · '.join(filter(None, parts))}"


def _suspects(incident: Incident, plan: Plan, detail: Detail) -> Iterator[str]:
    # The culprit has a line of its own, at the top.
    suspects = [each for each in incident.ranked if each.sha != incident.culprit]
    if not suspects:
        return
    if incident.last_green and len(incident.ranked) > 1:
        span = f"{incident.last_green}...{incident.first_red}"
        url = f"{plan.situation.repository_url}/compare/{span}"
        yield GITHUB.link("All changes between the last green and the first red run", url)
    if not any(each.has_clue for each in suspects):
        return
    heading = "Other suspects" if incident.culprit else "Suspects"
    yield f"#### {heading}{', likeliest first' if len(incident.ranked) > 1 else ''}"
    rows = [f"- {_suspect(each, plan, GITHUB)}" for each in suspects[: detail.items * 4]]
    yield "\n".join(rows[:MAX_SUSPECTS])
    if rest := rows[MAX_SUSPECTS:]:
        yield f"<details><summary>{len(rest)} more</summary>"
        yield "\n".join(rest)
        yield "</details>"


def culprit_line(plan: Plan, markup: Markup, handle: str = "") -> str:
    """Names a break's culprit and how sure that is, and asks `handle` to look. Empty if none."""
    incident = plan.ledger.incident
    if incident is None or incident.culprit is None or not incident.ranked:
        return ""
    ask = f" {handle}, could you take a look?" if handle else ""
    first = incident.ranked[0]
    commit = _suspect(
        first if incident.ground is Ground.CLUE else replace(first, why=""), plan, markup
    )
    return f"🔎 The likely cause: {commit}. {_SURENESS[incident.ground]}{ask}"


def author_comment(plan: Plan) -> str:
    """The comment on the culprit's merged pull request, which mentions its author."""
    incident, subject = plan.ledger.incident, plan.subject
    assert incident
    how = {Ground.OWN_CI: "has broken", Ground.ONLY_COMMIT: "seems to have broken"}
    why = f" It {prose(incident.ranked[0].why, GITHUB)}." if incident.ground is Ground.CLUE else ""
    issue = (
        GITHUB.link(f"issue #{subject.number}", subject.url) if subject.number else "a new issue"
    )
    owners = some(incident.owners, 5, lambda owner: name(owner, GITHUB))
    paragraphs = (
        f"{incident.author_to_tell}, this change {how.get(incident.ground, 'may have broken')} "
        f"{GITHUB.code(subject.trunk)}. {_SURENESS[incident.ground]}{why}",
        cause_items(plan.failures, plan, Detail(3, 3, 300, excerpts=1)),
        f"{f'The owners ({owners}) hear of it' if owners else 'It is followed'} in {issue}. "
        "If it is yours, please fix or revert it. If not, say so there.",
    )
    return "\n\n".join(paragraphs)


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


def _sighting(sighting: Sighting) -> str:
    text = f"pull request {sighting.pull} at {sighting.commit[:7]}"
    return f"{moment(sighting.at)}: {GITHUB.link(text, sighting.step_url or sighting.url)}"


def _short_name(failure: Failure) -> str:
    if failure.test:
        return failure.test.rpartition("::")[2]
    return next(iter(failure.jobs), failure.path or failure.error_type or failure.kind)
