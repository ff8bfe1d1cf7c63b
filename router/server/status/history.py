"""Records pings and acknowledgements, each once, from ledgers that hold only running totals."""

from sqlalchemy import Connection, delete, insert, select

from router.deliver.order import Report
from router.model.accounts import Delivered
from router.server.status.records import MAX_NAME, clean, identity
from router.server.status.tables import answers, pings, tallies


def record_history(connection: Connection, repo: str, report: Report, now: int) -> None:
    acks = {notice.owner: notice.ack for notice in report.notices}
    for owner, account in report.ledger.accounts.items():
        row = {"repo": repo, "owner": clean(owner, MAX_NAME)}
        key = (repo, report.subject.number, owner)
        heard = {
            destination.value: told for destination, told in account.told.items() if told.first_at
        }
        for destination, told in heard.items():
            # With the summary deleted, an account starts again from a new first ping.
            tally = identity(*key, destination, told.first_at)
            for number, at in enumerate(_take_new_pings(connection, tally, told, now)):
                ping = identity(tally, *told.size, number, now)
                connection.execute(
                    insert(pings).values(id=ping, destination=destination, at=at, **row)
                )
        if heard and (ack := acks.get(owner)):
            # An incident pings once each time that it is opened, and wants an answer each time.
            incident = report.ledger.incident
            pinged_at = min(told.last_at if incident else told.first_at for told in heard.values())
            answer = identity(*key, incident.episode if incident else 0)
            known = connection.scalar(select(answers.c.id).where(answers.c.id == answer))
            if not known and ack.at >= pinged_at:
                connection.execute(
                    insert(answers).values(id=answer, waited=ack.at - pinged_at, at=ack.at, **row)
                )


def _take_new_pings(connection: Connection, tally: str, told: Delivered, now: int) -> list[int]:
    """The times of the pings that were not counted yet, which now are."""
    this = tallies.c.id == tally
    counted = connection.execute(select(tallies).where(this)).first()
    before = (counted.pings, counted.occasions) if counted else (0, 0)
    total, occasions = max(told.size, before)
    connection.execute(delete(tallies).where(this))
    connection.execute(
        insert(tallies).values(id=tally, pings=total, occasions=occasions, recorded_at=now)
    )
    # A ledger that had to forget its causes claims the most pings, to prevent any more.
    times = [told.last_at] * (total - before[0]) if told.topics else []
    if counted is None:
        return [told.first_at, *times[1:]]
    # The ledger keeps no time for a reminder or a requested ping.
    return times or ([now] if occasions > before[1] else [])
