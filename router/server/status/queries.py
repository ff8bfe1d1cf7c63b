"""Reads the open failures. The database counts; only one page of failures is ever decoded."""

from collections import Counter
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Select, func, select

from router.server.status.records import UNOWNED, OpenFailure, State
from router.server.status.selection import Selection
from router.server.status.tables import failures, operators, owners

FAILURES_PER_PAGE = 50
OPERATORS_PER_PAGE = 12

Conditions = list[ColumnElement[bool]]


class Page(Struct, frozen=True):
    number: int
    size: int
    total: int

    @classmethod
    def nearest(cls, number: int, size: int, total: int) -> "Page":
        """Failures get fixed while someone pages, so a number past the end means the last page."""
        return cls(min(number, cls(1, size, total).last), size, total)

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def end(self) -> int:
        return min(self.start + self.size, self.total)


class Stored(Struct, frozen=True):
    id: str
    first_seen: int
    recorded_at: int
    failure: OpenFailure


class Listing(Struct, frozen=True):
    page: Page
    causes: int
    # Failures that a pinged owner has not answered.
    waiting: int
    rows: list[Stored]


class TeamRow(Struct):
    name: str
    oldest: int
    states: Counter[str]


class Matrix(Struct, frozen=True):
    page: Page
    backends: list[str]
    # Failures by operator, then backend.
    rows: dict[str, Counter[str]]


def find_failure(connection: Connection, failure_id: str) -> Stored | None:
    return next(iter(_stored(connection, [failure_id])), None)


def list_failures(connection: Connection, selection: Selection) -> Listing:
    chosen = _chosen(selection)
    counts = select(func.count(), func.count(failures.c.cause.distinct()))
    total, causes = connection.execute(counts.where(*chosen)).one()
    waiting = select(func.count(owners.c.failure_id.distinct())).where(
        owners.c.state == State.WAITING.value, *_chosen_owners(selection)
    )
    page = Page.nearest(selection.page, FAILURES_PER_PAGE, total)
    ids = (
        select(failures.c.id)
        .where(*chosen)
        .order_by(failures.c.first_seen.desc(), failures.c.target, failures.c.position)
        .limit(page.size)
        .offset(page.start)
    )
    rows = _stored(connection, list(connection.scalars(ids)))
    return Listing(page, causes, connection.scalar(waiting) or 0, rows)


def list_teams(connection: Connection, selection: Selection) -> list[TeamRow]:
    """Those with the most unanswered failures come first, and the unowned last."""
    query = (
        select(owners.c.owner, owners.c.state, func.count(), func.min(owners.c.first_seen))
        .where(*_chosen_owners(selection))
        .group_by(owners.c.owner, owners.c.state)
    )
    teams: dict[str, TeamRow] = {}
    for name, state, count, oldest in connection.execute(query):
        team = teams.setdefault(name, TeamRow(name, oldest, Counter()))
        team.oldest = min(team.oldest, oldest)
        team.states[state] = count
    return sorted(
        teams.values(),
        key=lambda t: (t.name == UNOWNED, -t.states[State.WAITING], -t.states.total(), t.name),
    )


def operator_matrix(connection: Connection, selection: Selection) -> Matrix:
    """The operators that fail on the most backends come first."""
    query = (
        select(operators.c.operator, operators.c.owner, func.count())
        .where(*_cells(selection), *_among_chosen(operators.c.failure_id, selection))
        .group_by(operators.c.operator, operators.c.owner)
    )
    cells: dict[str, Counter[str]] = {}
    for operator, backend, count in connection.execute(query):
        cells.setdefault(operator, Counter())[backend] = count
    page = Page.nearest(selection.operator_page, OPERATORS_PER_PAGE, len(cells))
    ranked = sorted(cells, key=lambda name: (-len(cells[name]), -cells[name].total(), name))
    rows = {name: cells[name] for name in ranked[page.start : page.end]}
    backends = {backend for row in rows.values() for backend in row}
    return Matrix(page, sorted(backends, key=lambda name: (name == UNOWNED, name)), rows)


def filter_choices(connection: Connection) -> dict[str, list[str]]:
    columns = {"repo": failures.c.repo, "team": owners.c.owner}
    return {name: sorted(connection.scalars(select(c).distinct())) for name, c in columns.items()}


def equal_to(*pairs: tuple[ColumnElement[Any], str]) -> Conditions:
    """A condition for each filter that is set."""
    return [column == value for column, value in pairs if value]


def _stored(connection: Connection, ids: list[str]) -> list[Stored]:
    found = {
        row.id: Stored(
            row.id,
            row.first_seen,
            row.recorded_at,
            msgspec.json.decode(row.detail, type=OpenFailure),
        )
        for row in connection.execute(select(failures).where(failures.c.id.in_(ids)))
    }
    return [found[id_] for id_ in ids if id_ in found]


def _chosen(selection: Selection) -> Conditions:
    chosen = equal_to((failures.c.repo, selection.repo), (failures.c.verdict, selection.verdict))
    words = selection.q.casefold().split()
    chosen += [failures.c.words.contains(word, autoescape=True) for word in words]
    if standings := _standings(selection):
        chosen.append(failures.c.id.in_(_ids(owners.c.failure_id, standings)))
    if selection.operator:
        chosen.append(failures.c.id.in_(_ids(operators.c.failure_id, _cells(selection))))
    return chosen


def _chosen_owners(selection: Selection) -> Conditions:
    # The rows themselves answer for team and state, but the matrix's cells still need the team.
    rest = replace(selection, state="", team=selection.team if selection.operator else "")
    return _standings(selection) + _among_chosen(owners.c.failure_id, rest)


def _standings(selection: Selection) -> Conditions:
    return equal_to((owners.c.owner, selection.team), (owners.c.state, selection.state))


def _cells(selection: Selection) -> Conditions:
    return equal_to((operators.c.owner, selection.team), (operators.c.operator, selection.operator))


def _among_chosen(column: ColumnElement[Any], selection: Selection) -> Conditions:
    return [column.in_(_ids(failures.c.id, _chosen(selection)))] if selection.filters else []


def _ids(column: ColumnElement[Any], conditions: Conditions) -> Select[Any]:
    # Without this, a subquery on the outer query's own table would refer to the outer row.
    return select(column).where(*conditions).correlate(None)
