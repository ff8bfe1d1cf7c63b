"""The part of a summary that lists the failures which ping nobody, each with its evidence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from router.attribute import merge
from router.model.failure import Failure, Verdict
from router.plan.decide import Plan
from router.plan.reasons import AUTHORS, Reason
from router.render import facts
from router.render.facts import Detail
from router.render.markup import GITHUB, name
from router.render.places import place_line
from router.render.wording import counted, distinct, sentence, total

_RETRY = "`/router retry` runs the job again, for owners and those with write access."
_SHOWN_ABOVE = (Reason.SHARED_FAULT, Reason.HANDED_OVER, *AUTHORS)
# What the author can do about it, or what happens next.
_ADVICE = {
    Reason.BROKEN_TRUNK: "Rebase once it is fixed.",
    Reason.FLAKY: _RETRY,
    Reason.INFRA: _RETRY,
    Reason.RERUNNING: "If it fails again, owners who have not heard of it are pinged.",
}


def fixed_on_trunk(plan: Plan, detail: Detail) -> Iterator[str]:
    """The paragraphs on failures that trunk had too, and has fixed since.

    They are never folded away, since the author has to rebase.
    """
    failures = _merged([f for f in _by_reason(plan)[Reason.BROKEN_TRUNK] if _is_fixed(f, plan)])
    if failures:
        advice = "" if plan.subject.closed else ": rebase to get the fix"
        yield f"#### 🔧 Fixed on {facts.trunk_name(plan, GITHUB)}{advice}"
        yield "\n".join(_rows(failures, plan, detail))


def not_pinged(plan: Plan, detail: Detail, *, is_open: bool) -> Iterator[str]:
    """The paragraphs of the folded list of failures that ping nobody, grouped by reason."""
    excused = _by_reason(plan)
    merged = {
        reason: failures
        for reason in Reason
        if (failures := _merged([f for f in excused[reason] if not _is_fixed(f, plan)]))
    }
    if not merged:
        return
    count = counted(sum(map(total, merged.values())), "failure")
    yield f"<details{' open' if is_open else ''}><summary>Nobody is pinged for {count}</summary>"
    red = {entry.job for entry in plan.ledger.seen if entry.state == "failing"}
    for reason, failures in merged.items():
        # Where the reason is the verdict, each failure links to evidence of its own.
        url = None if reason.value in list(Verdict) else next(iter(excused[reason].values()))
        heading = f"**{GITHUB.link(sentence(reason.text), url)}**"
        heading += f" ({total(failures):,})" if len(merged) > 1 else ""
        is_red = plan.subject.repo and any(red.intersection(f.jobs) for f in failures)
        has_advice = is_red and reason in _ADVICE and not plan.subject.closed
        yield f"{heading}. {_ADVICE[reason]}" if has_advice else heading
        yield "\n".join(_rows(failures, plan, detail))
    yield "</details>"


def _by_reason(plan: Plan) -> Mapping[Reason, dict[Failure, str | None]]:
    """The excused failures that no other part shows, by reason, each with its excuse's address."""
    excused: dict[Reason, dict[Failure, str | None]] = defaultdict(dict)
    for assignment in plan.assignments:
        if assignment.excuse and assignment.excuse not in _SHOWN_ABOVE:
            excused[assignment.excuse][assignment.failure] = assignment.url
    return excused


def _is_fixed(failure: Failure, plan: Plan) -> bool:
    return failure.verdict is Verdict.BROKEN_TRUNK and failure.evidence in plan.fixes


def _merged(failures: Sequence[Failure]) -> list[Failure]:
    return merge(f for f in failures if not f.generic) + [f for f in failures if f.generic]


def _rows(failures: Sequence[Failure], plan: Plan, detail: Detail) -> Iterator[str]:
    # A generic line fits any failure, so it groups only those with the same owners and evidence.
    groups: dict[object, list[Failure]] = defaultdict(list)
    for failure in failures:
        evidence = failure.evidence and failure.evidence.text
        groups[failure.cause, failure.generic and (failure.cc, evidence)].append(failure)
    shown = list(groups.values())
    for group in shown[: detail.causes]:
        # A runner's fault is its own evidence.
        has_evidence = group[0].evidence and group[0].verdict is not Verdict.INFRA
        parts = (
            facts.tests_line(group, GITHUB, min(detail.items, 2))
            or place_line(group, plan, GITHUB, 1),
            facts.jobs_line(group, plan, GITHUB, detail.items),
            facts.verdict_line(group, GITHUB) if has_evidence else "",
            _owners(group),
        )
        yield f"- {facts.error_line(group[0], GITHUB, min(detail.error_length, 160))}"
        yield f"  - {' · '.join(filter(None, parts))}"
    if rest := [failure for group in shown[detail.causes :] for failure in group]:
        yield f"- {counted(total(rest), 'more failure')} · {_owners(rest)}"


def _owners(failures: Sequence[Failure]) -> str:
    owners = distinct(owner for failure in failures for owner in failure.teams or failure.cc)
    names = ", ".join(name(owner, GITHUB) for owner in owners)
    return f"Owned by {names}" if names else "No owner"
