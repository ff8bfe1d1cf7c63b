"""Pings and times to answer by day, with the scales of their charts."""

from collections import Counter
from datetime import UTC, date, datetime
from itertools import count
from statistics import median

from msgspec import Struct
from sqlalchemy import Connection, Table, select

from router.model.accounts import CHATS
from router.model.history import DAY, HOUR
from router.server.status.queries import Conditions, equal_to
from router.server.status.selection import Selection
from router.server.status.tables import answers, pings

MINUTE = 60


class Day(Struct, frozen=True):
    date: date
    github: int
    chat: int
    answers: int
    # The median time to answer, in seconds.
    waited: float | None


class Activity(Struct, frozen=True):
    days: list[Day]
    pings: int
    answers: int
    waited: float | None

    @property
    def ping_scale(self) -> int:
        return _round_up(max(day.github + day.chat for day in self.days))

    @property
    def wait_scale(self) -> int:
        longest = max(day.waited or 0 for day in self.days)
        if longest > 2 * DAY:
            unit = DAY
        elif longest > HOUR:
            unit = HOUR
        else:
            unit = MINUTE
        return _round_up(longest / unit) * unit


def read_activity(connection: Connection, selection: Selection, now: int) -> Activity:
    """The pings and answers of each of the chosen days, in UTC, up to today.

    Of the filters, only the team and the repository apply.
    """
    days = range(now // DAY - selection.days + 1, now // DAY + 1)

    def recent(table: Table) -> Conditions:
        chosen = equal_to((table.c.repo, selection.repo), (table.c.owner, selection.team))
        return [table.c.at >= days.start * DAY, table.c.at < days.stop * DAY, *chosen]

    sent = Counter(
        (at // DAY, destination)
        for at, destination in connection.execute(
            select(pings.c.at, pings.c.destination).where(*recent(pings))
        )
    )
    waits: dict[int, list[int]] = {day: [] for day in days}
    for at, waited in connection.execute(
        select(answers.c.at, answers.c.waited).where(*recent(answers))
    ):
        waits[at // DAY].append(waited)
    all_waits = [waited for day in days for waited in waits[day]]
    return Activity(
        days=[
            Day(
                date=datetime.fromtimestamp(day * DAY, UTC).date(),
                github=sent[day, "github"],
                chat=sum(sent[day, where] for where in CHATS),
                answers=len(waits[day]),
                waited=median(waits[day]) if waits[day] else None,
            )
            for day in days
        ],
        pings=sent.total(),
        answers=len(all_waits),
        waited=median(all_waits) if all_waits else None,
    )


def _round_up(value: float) -> int:
    """The top of an axis: a round number whose half is whole."""
    tops = (step * int(10**power) for power in count() for step in (1, 2, 3, 4, 6, 8))
    return next(top for top in tops if top >= value and top % 2 == 0)
