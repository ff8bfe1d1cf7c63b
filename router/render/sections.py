"""Sorts failures into sections, so that a cause that hits several owners is shown once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, zip_longest
from textwrap import indent

from msgspec import Struct

from router.attribute import merge
from router.model.failure import Failure
from router.plan.decide import Plan
from router.plan.notices import Notice
from router.render import facts
from router.render.facts import Detail
from router.render.markup import GITHUB, name, some
from router.render.places import excerpt
from router.render.wording import counted


class Section(Struct, frozen=True):
    """The causes that the same owners share."""

    notices: Sequence[Notice]
    failures: Sequence[Failure]

    @property
    def heading(self) -> str:
        """The teams' names. Owners from CODEOWNERS are summed up as "code owners"."""
        # A person goes by name only where a failure was handed to them.
        takers = {answer.to for notice in self.notices for answer in notice.standing}
        teams = [n.owner for n in self.notices if not n.owner.startswith("@") or n.owner in takers]
        names = some(teams, 10, lambda team: name(team, GITHUB))
        if len(teams) == len(self.notices):
            return names
        return f"{names} and code owners" if teams else "Code owners"


def sections(owned: Iterable[tuple[Notice, Sequence[Failure]]]) -> list[Section]:
    """Groups each owner's failures by cause, and makes a section for each set of owners."""
    notices: dict[str, Notice] = {}
    by_cause: dict[Hashable, dict[str, list[Failure]]] = defaultdict(lambda: defaultdict(list))
    for notice, failures in owned:
        notices[notice.owner] = notice
        for failure in failures:
            # A generic line fits any failure, so it is shared only where the cc lists are the same.
            by_cause[failure.cause, failure.generic and failure.cc][notice.owner].append(failure)
    found: dict[tuple[str, ...], list[Failure]] = defaultdict(list)
    for by_owner in by_cause.values():
        # The owners take turns, so that each finds one of its own tests among the first few.
        found[tuple(by_owner)] += filter(None, chain.from_iterable(zip_longest(*by_owner.values())))
    without = [(owner,) for owner in notices if not any(owner in owners for owners in found)]
    return [
        Section([notices[owner] for owner in owners], merge(dict.fromkeys(found[owners])))
        for owners in [*found, *without]
    ]


def cause_items(failures: Sequence[Failure], plan: Plan, detail: Detail) -> str:
    causes = facts.largest_first(failures)
    lines = []
    for rank, cause in enumerate(causes[: detail.causes]):
        lines.append(f"- {facts.error_line(cause.first, GITHUB, detail.error_length)}")
        lines += [f"  - {fact}" for fact in facts.cause_facts(cause, plan, GITHUB, detail)]
        if rank < detail.excerpts and (fold := excerpt(cause.failures, GITHUB)):
            lines.append(indent(fold, "  "))
    if (left := len(causes) - detail.causes) > 0:
        more = counted(left, "more cause" if detail.causes else "cause")
        at_least = "At least " if any(failure.omitted for failure in failures) else ""
        lines.append(f"- {at_least}{more}: see the logs")
    return "\n".join(lines)
