"""Reads the open failures. The database counts; only one page of failures is ever decoded."""

import re
from collections import Counter, defaultdict
from math import ceil
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Column, ColumnElement, Connection, Join, Select, Table, func, select

from router.model.history import WINDOW_SECONDS
from router.plan.status import State
from router.server.status.records import TRUNK, UNOWNED, OpenFailure, exactly, read_failure
from router.server.status.selection import Selection
from router.server.status.tables import (
    branches,
    events,
    failures,
    omitted,
    operators,
    owners,
    refusals,
    standing,
    teams,
)

FAILURES_PER_PAGE = 50
OPERATORS_PER_PAGE = 12
STANDING_PER_PAGE = 10
MAX_REFUSALS = 20

# A row counts for its own failure, and for those that it stands for.
_WEIGHT = 1 + func.coalesce(omitted.c.failures, 0)
_COUNT = func.coalesce(func.sum(_WEIGHT), 0)
# A pull request or an issue, as "#12" or "owner/name#12".
_NUMBER = re.compile(r"(?P<repo>[\w.-]+/[\w.-]+)?(?P<number>#[0-9]+)")

Conditions = list[ColumnElement[bool]]


class Page(Struct, frozen=True):
    number: int
    size: int
    total: int

    @classmethod
    def nearest(cls, number: int, size: int, total: int) -> "Page":
        """The page of this number, or the last one: failures get fixed while someone pages."""
        return cls(min(number, cls(1, size, total).last), size, total)

    @property
    def last(self) -> int:
        return max(1, ceil(self.total / self.size))

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def end(self) -> int:
        return min(self.start + self.size, self.total)


class FailureRow(Struct, frozen=True):
    id: str
    first_seen: int
    recorded_at: int
    failure: OpenFailure


class Listing(Struct, frozen=True):
    page: Page
    total: int
    causes: int
    # Failures that a pinged owner has not answered.
    waiting: int
    unowned: int
    rows: list[FailureRow]


class Branch(Struct, frozen=True):
    """A watched branch or tag pattern, with one page of its standing problems."""

    repo: str
    name: str
    ref: str
    note: str
    recorded_at: int
    failures: int
    page: Page
    kinds: Counter[str]
    rows: list[OpenFailure]


class Refusal(Struct, frozen=True):
    """Why pings have not arrived."""

    error: str
    # How many pull requests or branches had this error, and one of them.
    targets: int
    target: str
    at: int


class TeamRow(Struct):
    name: str
    oldest: int
    states: Counter[str]


class Matrix(Struct, frozen=True):
    page: Page
    backends: list[str]
    # Failures by operator, then backend.
    rows: dict[str, Counter[str]]


def find_failure(connection: Connection, failure_id: str) -> FailureRow | None:
    return next(iter(_stored(connection, [failure_id])), None)


def list_failures(connection: Connection, selection: Selection) -> Listing:
    def count(*standings: ColumnElement[bool]) -> ColumnElement[int]:
        is_among = failures.c.id.in_(_ids(owners.c.failure_id, list(standings)))
        return func.coalesce(func.sum(_WEIGHT).filter(is_among), 0)

    chosen = _chosen(selection)
    counts = select(
        func.count(),
        _COUNT,
        func.count(func.nullif(failures.c.cause, "").distinct()),
        count(owners.c.state == State.WAITING.value, *_standings(selection)),
        count(owners.c.owner == UNOWNED),
    )
    rows, total, causes, waiting, unowned = connection.execute(
        counts.select_from(_counted(failures.c.id)).where(*chosen)
    ).one()
    page = Page.nearest(selection.page, FAILURES_PER_PAGE, rows)
    ids = (
        select(failures.c.id)
        .where(*chosen)
        .order_by(failures.c.first_seen.desc(), failures.c.target, failures.c.position)
        .limit(page.size)
        .offset(page.start)
    )
    stored = _stored(connection, list(connection.scalars(ids)))
    return Listing(page, total, causes, waiting, unowned, stored)


def list_teams(connection: Connection, selection: Selection) -> list[TeamRow]:
    """Each owner's open failures, counted by state.

    The owners with the most unanswered failures come first, and the unowned last.
    """
    columns = select(owners.c.owner, owners.c.state, _COUNT, func.min(owners.c.first_seen))
    query = (
        columns.select_from(_counted(owners.c.failure_id))
        .where(*_chosen_owners(selection))
        .group_by(owners.c.owner, owners.c.state)
    )
    found: dict[str, TeamRow] = {}
    for name, state, count, oldest in connection.execute(query):
        team = found.setdefault(name, TeamRow(name, oldest, Counter()))
        team.oldest = min(team.oldest, oldest)
        team.states[state] = count
    return sorted(
        found.values(),
        key=lambda t: (t.name == UNOWNED, -t.states[State.WAITING], -t.states.total(), t.name),
    )


def operator_matrix(connection: Connection, selection: Selection) -> Matrix:
    """One page of failure counts by operator and backend, the most widely failing first."""
    query = (
        select(operators.c.operator, operators.c.owner, _COUNT)
        .select_from(_counted(operators.c.failure_id))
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


def list_branches(connection: Connection, selection: Selection, now: int) -> list[Branch]:
    """The watched branches with their standing problems, each repository's trunk first.

    Of the filters, only the search, the team and the repository apply.
    """
    chosen = equal_to((standing.c.repo, selection.repo)) + _searched(standing, selection)
    if selection.team:
        chosen.append(standing.c.owners.contains(exactly(selection.team), autoescape=True))
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    # Earlier releases stored trunk's problems without a row for the branch.
    checked: dict[str, tuple[str, str, int]] = {}
    columns = (standing.c.target, standing.c.kind, standing.c.recorded_at)
    counts = select(*columns, func.count()).where(*chosen).group_by(*columns)
    for target, kind, at, count in connection.execute(counts):
        kinds[target][kind] = count
        checked[target] = ("", "", at)
    rows = connection.execute(select(branches).where(*equal_to((branches.c.repo, selection.repo))))
    checked |= {row.target: (row.ref, row.note, row.recorded_at) for row in rows}
    totals = select(failures.c.target, _COUNT).select_from(_counted(failures.c.id))
    totals = totals.where(failures.c.target.in_(checked)).group_by(failures.c.target)
    red = dict(connection.execute(totals).all())
    found = []
    for target, (ref, note, at) in checked.items():
        repo, _, name = target.partition("#")
        page = Page.nearest(selection.standing_page, STANDING_PER_PAGE, kinds[target].total())
        query = select(standing.c.detail).filter_by(target=target).where(*chosen)
        query = query.order_by(standing.c.position).limit(page.size).offset(page.start)
        problems = list(map(read_failure, connection.scalars(query))) if page.total else []
        # A green branch is watched only while it runs CI.
        if problems or target in red or name == TRUNK or at > now - WINDOW_SECONDS:
            name = name.removeprefix("branch ")
            count = red.get(target, 0)
            found.append(Branch(repo, name, ref, note, at, count, page, kinds[target], problems))
    return sorted(found, key=lambda branch: (branch.repo, branch.name != TRUNK, branch.name))


def list_refusals(connection: Connection) -> list[Refusal]:
    """The errors that kept pings from arriving, newest first.

    One outage or one archived channel is one entry, however many pull requests it has hit.
    """
    latest = func.max(refusals.c.recorded_at)
    query = select(refusals.c.error, func.count(), func.max(refusals.c.target), latest)
    query = query.group_by(refusals.c.error).order_by(latest.desc()).limit(MAX_REFUSALS)
    return [Refusal(*row) for row in connection.execute(query)]


def last_event(connection: Connection) -> int | None:
    return max(connection.scalars(select(events.c.at)), default=None)


def filter_choices(connection: Connection) -> dict[str, list[str]]:
    """The repositories and teams that the filters offer, whether or not anything fails there."""
    repos = set(connection.scalars(select(failures.c.repo).distinct()))
    names = set(connection.scalars(select(owners.c.owner).distinct()))
    for row in connection.execute(select(teams)):
        repos.add(row.repo)
        names.update(row.names.split("\n"))
    return {"repo": sorted(repos), "team": sorted(names, key=lambda n: (not n[:1].isalnum(), n))}


def equal_to(*pairs: tuple[ColumnElement[Any], str]) -> Conditions:
    """A condition for each filter that is set."""
    return [column == value for column, value in pairs if value]


def _stored(connection: Connection, ids: list[str]) -> list[FailureRow]:
    found = {
        row.id: FailureRow(row.id, row.first_seen, row.recorded_at, read_failure(row.detail))
        for row in connection.execute(select(failures).where(failures.c.id.in_(ids)))
    }
    return [found[id_] for id_ in ids if id_ in found]


def _counted(failure_id: Column[Any]) -> Join:
    """The column's table, joined with `omitted` so that `_COUNT` can be selected from it."""
    return failure_id.table.outerjoin(omitted, omitted.c.failure_id == failure_id)


def _chosen(selection: Selection) -> Conditions:
    """The conditions on `failures` for all the selection's filters."""
    chosen = equal_to((failures.c.repo, selection.repo), (failures.c.verdict, selection.verdict))
    chosen += _searched(failures, selection)
    if name := selection.branch:
        keys = [f"#branch {name}"]
        if name == TRUNK:
            keys.append(f"#{TRUNK}")
        chosen.append(failures.c.target.in_([failures.c.repo + key for key in keys]))
    if standings := _standings(selection):
        chosen.append(failures.c.id.in_(_ids(owners.c.failure_id, standings)))
    if cells := _cells(selection):
        chosen.append(failures.c.id.in_(_ids(operators.c.failure_id, cells)))
    return chosen


def _searched(table: Table, selection: Selection) -> Conditions:
    """A condition for each word of the search. "#12" finds that pull request or issue alone."""
    conditions: Conditions = []
    for word in selection.q.casefold().split():
        if found := _NUMBER.fullmatch(word):
            is_pull = table.c.target.endswith(found["number"])
            conditions.append(is_pull | table.c.words.contains(exactly(found["number"])))
            conditions += equal_to((table.c.repo, found["repo"]))
        else:
            conditions.append(table.c.words.contains(word, autoescape=True))
    return conditions


def _chosen_owners(selection: Selection) -> Conditions:
    """The conditions on `owners` for all the selection's filters."""
    # Team and state are tested on each owner's own row, so a failure's other owners drop out.
    rest = replace(selection, state="", team="")
    return _standings(selection) + _among_chosen(owners.c.failure_id, rest)


def _standings(selection: Selection) -> Conditions:
    return equal_to((owners.c.owner, selection.team), (owners.c.state, selection.state))


def _cells(selection: Selection) -> Conditions:
    return equal_to(
        (operators.c.owner, selection.backend), (operators.c.operator, selection.operator)
    )


def _among_chosen(column: ColumnElement[Any], selection: Selection) -> Conditions:
    return [column.in_(_ids(failures.c.id, _chosen(selection)))] if selection.filters else []


def _ids(column: ColumnElement[Any], conditions: Conditions) -> Select[Any]:
    # Without this, a subquery on the outer query's own table would refer to the outer row.
    return select(column).where(*conditions).correlate(None)
