"""The sentences that the messages on GitHub and in the chats share."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from router.attribute import verdict_rank
from router.model.causes import Cause, error_text, group_by_cause
from router.model.failure import Failure, Verdict
from router.model.incident import IssueKind
from router.model.ledger import TrackedFailure
from router.model.spans import causes_of
from router.plan.answers import Act, Answer
from router.plan.decide import Plan
from router.plan.notices import Notice
from router.plan.progress import MAX_FIXED
from router.plan.reasons import Reason
from router.render.markup import Markup, name, some, to_paste
from router.render.offers import rule_line
from router.render.places import place_line
from router.render.wording import counted, distinct, moment, sentence, total
from router.triage.jobs import NO_LOG_CAUSE


class Detail(Struct, frozen=True):
    """How much to say. Messages step down through these until they fit."""

    causes: int
    items: int
    error_length: int
    # How many of the causes, largest first, get an excerpt.
    excerpts: int = 0


def error_line(failure: Failure, markup: Markup, length: int) -> str:
    text = error_text(failure)
    if not text:
        return "The log gives no message"
    if failure.cause == NO_LOG_CAUSE:
        return text.removesuffix(".")
    shown = markup.code(text, length)
    return f"No specific error, only {shown}" if failure.generic else shown


def largest_first(failures: Iterable[Failure]) -> list[Cause]:
    return sorted(group_by_cause(failures), key=lambda cause: -total(cause.failures))


def cause_facts(cause: Cause, plan: Plan, markup: Markup, detail: Detail) -> Iterator[str]:
    """The lines below a cause's error: operators, tests, places, jobs, verdict and rerun."""
    failures = cause.failures
    operators = distinct(operator for failure in failures for operator in failure.operators)
    targets = some(distinct(failure.target for failure in failures), 3, markup.code)
    if operators:
        noun = "Operator" if len(operators) == 1 else "Operators"
        yield f"{noun} {some(operators, 5, markup.code)}" + (f" on {targets}" if targets else "")
    elif targets:
        yield f"Target {targets}"
    yield from filter(
        None,
        (
            tests_line(failures, markup, detail.items),
            place_line(failures, plan, markup, min(detail.items, 2)),
            jobs_line(failures, plan, markup, detail.items),
        ),
    )
    # An issue's heading gives the verdict of all that it lists.
    if not plan.subject.is_incident and cause.first.verdict is not Verdict.INFRA:
        yield verdict_line(failures, markup)
    for quote in plan.situation.bumps.quotes(operators):
        yield f"The release notes say {markup.code(quote)}"
    if rerun := to_paste(cause.first.rerun, markup):
        yield f"Rerun: {rerun}"


def tests_line(failures: Sequence[Failure], markup: Markup, most: int) -> str:
    tests = distinct(failure.test for failure in failures)
    count = len(tests) + sum(failure.omitted for failure in failures)
    noun = "Test" if count == 1 else f"{count:,} tests:"
    return f"{noun} {some(tests, most, markup.code, count)}" if tests else ""


def jobs_line(failures: Sequence[Failure], plan: Plan, markup: Markup, most: int) -> str:
    """Links to the failures' jobs. Where no test or file is known, it names the step too."""
    names = distinct(job for failure in failures for job in failure.jobs)
    jobs = {job: plan.jobs[job] for job in names if job in plan.jobs}

    def link(job: str) -> str:
        return markup.link(markup.code(job), jobs[job].step_url if job in jobs else None)

    line = f"In {some(names, most, link)}" if names else ""
    steps = distinct(job.step.name for job in jobs.values())
    if len(steps) == 1 and not any(failure.test or failure.path for failure in failures):
        line += f", at the step {markup.code(steps[0], 80)}"
    return line


def verdict_line(failures: Sequence[Failure], markup: Markup) -> str:
    lead = min(failures, key=verdict_rank)
    if lead.evidence is None:
        return "Not known to be new: there is no baseline run to compare with"
    prefix = "New: " if lead.verdict == Verdict.NEW else ""
    text = lead.evidence.text
    return prefix + markup.link(text if prefix else sentence(text), lead.evidence.url)


def bump_line(plan: Plan, markup: Markup) -> str:
    moved = [
        f"{markup.code(bump.name)} from {markup.code(bump.old, 50)} to {markup.code(bump.new, 50)}"
        for bump in plan.situation.bumps.moved
    ]
    return f"This pull request moves {some(moved, 5, str)}." if moved else ""


def trunk_name(plan: Plan, markup: Markup) -> str:
    return markup.code(plan.subject.trunk) if plan.subject.trunk else "trunk"


def earlier_answer_line(notice: Notice, markup: Markup) -> str:
    """Links to the owner's answer to the same cause on an earlier pull request, if any."""
    if notice.earlier_answer is None:
        return ""
    number, url = notice.earlier_answer
    link = markup.link(f"on pull request {number}", url)
    return f"💬 {name(notice.owner, markup)} answered this cause before, {link}."


def commit_link(sha: str, plan: Plan, markup: Markup) -> str:
    return markup.link(sha[:7], f"{plan.situation.repository_url}/commit/{sha}")


def onset_line(plan: Plan, markup: Markup) -> str:
    """For an issue: how its problem began, such as the last green and the first red commit."""
    incident, problems = plan.ledger.incident, plan.situation.problems
    if incident is None or incident.kind is IssueKind.FLAKY:
        return ""
    if incident.kind is IssueKind.ELSEWHERE:
        if not problems:
            return ""
        times = counted(max(problem.times for problem in problems), "time")
        return f"It has failed {times} with no pass since, on unrelated pull requests."
    if problems and all(problem.newest.merged for problem in problems):
        merge = commit_link(incident.first_red, plan, markup)
        number = problems[0].newest.pull
        pull = markup.link(
            f"Pull request {number}", f"{plan.situation.repository_url}/pull/{number}"
        )
        return f"{pull} was merged as {merge} with this failure. Its job has not passed since."
    red = commit_link(incident.first_red, plan, markup)
    latest = plan.subject.commit
    is_later = latest and latest != incident.first_red
    still = f" Still red: {commit_link(latest, plan, markup)}." if is_later else ""
    if incident.last_green is None:
        return f"Red since {red} or earlier: no recent run is free of it.{still}"
    if incident.last_green == incident.first_red:
        return f"It began with no new commit: the job had passed on {red} before.{still}"
    green = commit_link(incident.last_green, plan, markup)
    return f"Last green: {green}. First red: {red}.{still}"


def shared_line(notice: Notice, plan: Plan, markup: Markup) -> str:
    """For the fallback team's ping of a shared fault: the other teams that the fault hits."""
    if notice.owner != plan.rules.fallback:
        return ""
    causes = {failure.cause for failure in notice.owed}
    withheld = distinct(
        assignment.owner
        for assignment in plan.assignments
        if assignment.excuse == Reason.SHARED_FAULT and assignment.failure.cause in causes
    )
    if plan.ledger.incident:
        withheld = list(plan.ledger.incident.affected)
    if not withheld:
        return ""
    names = some(withheld, 20, lambda owner: name(owner, markup))
    return f"This is a shared fault, so only the fallback team is pinged. It also hits {names}."


def status_lines(notice: Notice, plan: Plan, markup: Markup) -> Iterator[str]:
    """A line for each answer, snooze and mute that applies to an owner's present failures."""
    team = name(notice.owner, markup)
    for answer in notice.standing:
        who = markup.code(answer.who)
        if answer.act is Act.ASSIGN:
            yield handover_line(answer, markup)
            yield _routing_line(answer, plan, markup)
        elif answer.act is Act.REPLY:
            yield f"💬 {who} {markup.link('replied', answer.url)}."
        elif answer == notice.ack:
            yield f"👀 {who} is on it{_note(answer.note, markup)}"
        else:
            yield f"👀 {who} took an earlier failure, but nobody has taken the newest."
    for snooze in notice.snoozes:
        how = f"{markup.link('Snoozed', snooze.url)} for {team} until {moment(snooze.until)}"
        yield f"💤 {how}, by {markup.code(snooze.who)}{_note(snooze.note, markup)}"
    if mute := notice.mute:
        how = f"{markup.link('Muted', mute.url)} by {markup.code(mute.who)}"
        until = moment(mute.until) if mute.until else "someone unmutes it"
        yield f"🔇 {how}: {team} gets no pings here until {until}."


def handover_line(handover: Answer, markup: Markup) -> str:
    giver = f" from {name(handover.owner, markup)}" if handover.owner else ""
    how = f"{markup.link('handed this over', handover.url)}{giver} to {name(handover.to, markup)}"
    return f"➡️ {markup.code(handover.who)} {how}{_note(handover.note, markup)}"


def _routing_line(handover: Answer, plan: Plan, markup: Markup) -> str:
    """Suggests the line of owners.yaml that would have routed a hand-over's failures rightly."""
    received = (a.failure for a in plan.assignments if a.owner == handover.to)
    handed = [failure for failure in received if handover.causes & causes_of(failure)]
    if not (line := to_paste(rule_line(handover.to, handed, plan.rules), markup)):
        return ""
    place = f"team {name(handover.to, markup)}" if handover.to in plan.rules.teams else "`teams`"
    return f"To route it there next time, put {line} under {place} in owners.yaml."


def _note(note: str, markup: Markup) -> str:
    return f": {markup.code(note)}" if note else "."


def progress_lines(
    seen: Sequence[TrackedFailure], plan: Plan, markup: Markup, most: int
) -> Iterator[str]:
    """A line each for the earlier failures that are fixed, were flaky, or have not run again."""
    headings = {
        "fixed": "✅ Fixed",
        "flaky": "🎲 Flaky, gone on a retry",
        "waiting": "⏳ Failed earlier, and not run again yet",
    }
    if plan.ledger.incident and plan.ledger.incident.jobs:
        headings["waiting"] = "⏳ Its job has yet to pass, and has also failed with"
    still_red = {entry.test or entry.label for entry in seen if entry.state == "failing"}
    # The ledger keeps only so many, and then an entry without a cause stands for the rest.
    is_partial = any(not entry.cause for entry in seen)
    is_partial |= sum(not entry.is_open for entry in seen) >= MAX_FIXED
    at_least = ", at least" if is_partial else ""
    for state, heading in headings.items():
        labels = distinct(entry.test or entry.label for entry in seen if entry.state == state)
        if labels := [label for label in labels if label not in still_red]:
            shown = some(labels, most, markup.code) if most else counted(len(labels), "failure")
            yield f"{markup.bold(heading + ':')} {shown}{at_least}"
