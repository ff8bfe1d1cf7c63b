"""The result as text for a terminal: by team, then by cause."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum

from router.attribute import verdict_rank
from router.model.causes import Cause, error_text, group_by_cause
from router.model.failure import Evidence, Failure, Kind, Place, Result, Verdict
from router.model.inert import plain, shorten
from router.model.pasting import pasteable
from router.render.markup import quoted
from router.render.wording import counted, distinct, position, tally, total

CAUSES_SHOWN = 20
ITEMS_SHOWN = 5
MAX_MESSAGE_LINES = 4
MAX_LINE = 400


class Style(StrEnum):
    """Parameters of the SGR escape sequence."""

    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"
    CYAN = "36"
    TEAM = "1;34"


_VERDICTS = {
    Verdict.NEW: ("new", Style.RED),
    Verdict.UNKNOWN: ("unknown", Style.RED),
    Verdict.BROKEN_TRUNK: ("broken on trunk", Style.YELLOW),
    Verdict.ELSEWHERE: ("failing elsewhere", Style.YELLOW),
    Verdict.UNSTABLE: ("unstable", Style.YELLOW),
    Verdict.FLAKY: ("flaky", Style.YELLOW),
    Verdict.INFRA: ("infrastructure", Style.YELLOW),
}
_UNOWNED = "Unowned"
_AUTHOR = "For the author"
_CODEOWNERS = "From CODEOWNERS"

# A team's name or one of the headings above, and the handles that set CODEOWNERS groups apart.
_Group = tuple[str, tuple[str, ...]]


def render_terminal(result: Result, *, colour: bool, width: int | None = None) -> str:
    """The result as text, with error messages wrapped to `width` if one is given.

    Ids and commands are never wrapped, so that they can be copied.
    """
    return "\n".join(_TerminalText(colour, width).lines(result))


def paint(text: str, style: Style, *, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour else text


class _TerminalText:
    def __init__(self, colour: bool, width: int | None) -> None:
        self._colour = colour
        self._width = width

    def lines(self, result: Result) -> Iterator[str]:
        for (name, _), failures in _by_owner(result.failures):
            yield from self._section(name, failures)
        yield self._summary(result)

    def _paint(self, text: str, style: Style) -> str:
        return paint(text, style, colour=self._colour)

    def _section(self, name: str, failures: list[Failure]) -> Iterator[str]:
        yield f"{self._paint(_safe(name), Style.TEAM)}  {tally(failures)}"
        causes = sorted(group_by_cause(failures), key=_urgency)
        same_owners = len({(failure.cc, failure.reason) for failure in failures}) == 1
        if same_owners:
            yield from self._owners(failures, name)
        for cause in causes[:CAUSES_SHOWN]:
            yield ""
            yield from self._cause(cause)
            if not same_owners:
                yield from self._owners(cause.failures, name)
        if len(causes) > CAUSES_SHOWN:
            more = counted(len(causes) - CAUSES_SHOWN, "more cause")
            yield self._paint(f"\n  … and {more}; --format json lists them all", Style.DIM)
        yield ""

    def _cause(self, cause: Cause) -> Iterator[str]:
        failures = cause.failures
        lead = min(failures, key=verdict_rank)
        first, *rest = _error_lines(lead)
        headline, *continued = self._wrapped(first)
        _, style = _VERDICTS[lead.verdict]
        yield f"  {self._paint('●', style)} {self._paint(headline, Style.BOLD)}"
        yield from (f"    {self._paint(line, Style.BOLD)}" for line in continued)
        yield from (f"    {piece}" for line in rest for piece in self._wrapped(line))
        operators = distinct(name for failure in failures for name in failure.operators)
        yield from self._row("operator", [", ".join(operators)], Style.CYAN)
        yield from self._row("target", distinct(f.target for f in failures), Style.CYAN)
        tests = distinct(failure.test for failure in failures)
        count = len(tests) + sum(failure.omitted for failure in failures)
        yield from self._row("test" if count == 1 else f"{count:,} tests", tests, count=count)
        places = distinct(map(_position, failures))
        raised = distinct(position(f.raised_at) for f in failures if f.raised_at)
        yield from self._row("at", places)
        yield from self._row("raised at", [place for place in raised if place not in places])
        yield from self._row("job", distinct(job for failure in failures for job in failure.jobs))
        yield from self._row("verdict", _verdicts(failures), style)
        # A shortened command or list of owners would be a wrong one.
        yield from self._row("rerun", [pasteable(lead.rerun) or ""], limit=None)
        yield from (f"    {self._paint(line, Style.DIM)}" for line in quoted(lead.excerpt))

    def _wrapped(self, line: str) -> list[str]:
        if not self._width or len(line) <= self._width - 4:
            return [line]
        from textwrap import wrap

        # A new line must not start with a workflow command either.
        return list(map(plain, wrap(line, max(self._width - 4, 20), break_on_hyphens=False)))

    def _owners(self, failures: Sequence[Failure], owner: str) -> Iterator[str]:
        handles = " ".join(distinct(handle for failure in failures for handle in failure.cc))
        nobody = "" if owner in (_UNOWNED, _AUTHOR) else "nobody: the team has no cc list"
        yield from self._row("cc", [handles or nobody], Style.GREEN, limit=None)
        yield from self._row("rule", distinct(failure.reason for failure in failures), Style.DIM)

    def _row(
        self,
        label: str,
        values: Sequence[str],
        style: Style | None = None,
        limit: int | None = MAX_LINE,
        count: int = 0,
    ) -> Iterator[str]:
        """Yields the first few values, a line each, beside the label.

        `count` is the full count, where `values` holds only some of them.
        """
        shown = [_safe(value, limit) for value in values[:ITEMS_SHOWN] if value]
        if shown and (more := (count or len(values)) - len(values[:ITEMS_SHOWN])):
            shown.append(f"… and {more:,} more")
        for index, text in enumerate(shown):
            margin = self._paint(f"{'' if index else label:<9}", Style.DIM)
            yield f"    {margin} {self._paint(text, style) if style else text}"

    def _summary(self, result: Result) -> str:
        failures = result.failures
        unread = f" {counted(len(result.problems), 'problem')} below." if result.problems else ""
        if not failures:
            if unread:
                return self._paint(f"No failures in what could be read.{unread}", Style.YELLOW)
            return self._paint("No failures found.", Style.GREEN)
        teams = len({team for failure in failures for team in failure.teams})
        parts = [tally(failures), counted(len({f.cause for f in failures}), "cause")]
        parts += [counted(teams, "team")] if teams else []
        return self._paint(", ".join(parts) + "." + unread, Style.BOLD)


def _by_owner(failures: Iterable[Failure]) -> list[tuple[_Group, list[Failure]]]:
    """The failures in groups: each team's by name, and then those that have no team."""
    teams: dict[_Group, list[Failure]] = {}
    others: dict[_Group, list[Failure]] = {}
    for failure in failures:
        for team in failure.teams:
            teams.setdefault((team, ()), []).append(failure)
        if not failure.teams:
            nobody = _AUTHOR if failure.kind is Kind.LINT else _UNOWNED
            name = _CODEOWNERS if failure.cc else nobody
            others.setdefault((name, failure.cc), []).append(failure)
    return sorted(teams.items()) + sorted(others.items())


def _urgency(cause: Cause) -> tuple[int, int]:
    return min(map(verdict_rank, cause.failures)), -total(cause.failures)


def _error_lines(failure: Failure) -> list[str]:
    text = error_text(failure)
    lines = [safe for line in text.splitlines() if (safe := _safe(line))] or ["(no message)"]
    if len(lines) > MAX_MESSAGE_LINES:
        lines[MAX_MESSAGE_LINES - 1 :] = [f"… and {len(lines) - MAX_MESSAGE_LINES + 1} more lines"]
    return lines


def _position(failure: Failure) -> str | None:
    """The file, unless the test's id already shows it."""
    if not failure.path or (failure.test or "").startswith(failure.path):
        return None
    return position(Place(failure.path, failure.line))


def _verdicts(failures: Sequence[Failure]) -> list[str]:
    counts: Counter[tuple[Verdict, Evidence | None]] = Counter()
    for failure in failures:
        counts[failure.verdict, failure.evidence] += 1 + failure.omitted
    lines = []
    for (verdict, evidence), number in counts.items():
        text = _VERDICTS[verdict][0] + (f" ({number:,})" if len(counts) > 1 else "")
        if evidence:
            text += f": {evidence.text}" + (f" ({evidence.url})" if evidence.url else "")
        elif verdict is Verdict.UNKNOWN:
            text += ": no baseline to compare with"
        lines.append(text)
    return lines


def _safe(text: str, limit: int | None = MAX_LINE) -> str:
    return shorten(plain(text), limit) if limit else plain(text)
