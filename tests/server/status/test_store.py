"""What is kept from one reconcile to the next, seen through the page."""

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select, update

from router.model.failure import Kind
from router.model.ledger import (
    MAX_PINGS,
    Account,
    Delivered,
    Incident,
    Ledger,
    Ping,
    TrackedFailure,
)
from router.plan.notices import Ack
from router.reconcile.outcome import Outcome, Target
from tests.server.status.samples import (
    JOB,
    NOW,
    REPO,
    ago,
    detail,
    failure,
    listed,
    notice,
    on_both_databases,
    pinged,
    record,
    report,
    seconds,
    shown,
    told,
)

ADD, MUL = failure(), failure("test_mul", operator="aten.mul.Tensor")


def with_github(heard):
    return report([ADD], [notice("arm", [ADD])], Ledger(accounts={"arm": Account(github=heard)}))


def incident(episode, heard, ack=None, **subject):
    about = Incident(first_red="abc", episode=episode)
    ledger = Ledger(accounts={"arm": Account(github=heard)}, incident=about)
    return report([ADD], [notice("arm", [ADD], ack=ack)], ledger, 9, is_incident=True, **subject)


def episode(number, at):
    return Ping(topics=(f"episode-{number}",), at=seconds(at))


@on_both_databases
def test_recording_twice_counts_once(store):
    one = pinged([ADD], ago(hours=2), Ack("arm-owner", seconds(ago(minutes=90))))
    record(store, one, ago(hours=1))
    first = shown(store)
    record(store, one)
    assert shown(store) == first
    assert "2 pings and 1 acknowledgement" in first
    assert "Time to acknowledge 30m" in first


@on_both_databases
def test_a_failure_keeps_its_age_and_address_while_others_come_and_go(store):
    record(store, pinged([ADD, failure("test_fixed")]), ago(days=2, hours=3))
    address = listed(store, q="test_add")
    record(store, pinged([MUL, ADD]), ago(minutes=5))
    assert listed(store, q="test_add") == address
    assert "First seen 2026-03-15 12:30 UTC (2d 3h ago)" in detail(store, q="test_add")
    assert "First seen 2026-03-17 15:25 UTC" in detail(store, q="test_mul")
    assert listed(store, q="test_fixed") == []


@pytest.mark.parametrize(
    ("state", "retry", "age"),
    [("waiting", False, "3h"), ("fixed", True, "3h"), ("fixed", False, "<1m")],
)
def test_only_a_fix_resets_the_age(store, state, retry, age):
    record(store, pinged([ADD]), ago(hours=3))
    seen = TrackedFailure(job=JOB, kind=Kind.TEST, cause=ADD.cause, state=state)
    record(store, report([], ledger=Ledger(seen=(seen,))), ago(hours=1), retry=retry)
    assert listed(store) == []
    record(store, pinged([ADD]))
    assert f"UTC ({age} ago) Last checked" in detail(store)


@pytest.mark.parametrize("reports", [(), (report([]),), (pinged([ADD], closed=True),)])
def test_a_green_or_closed_pull_request_has_no_open_failures(store, reports):
    record(store, pinged([ADD]))
    record(store, pinged([MUL], number=2))
    store.record(Target(REPO.upper(), 1), Outcome(reports=reports), NOW)
    assert "test_mul" in detail(store)
    assert "4 pings" in shown(store)


def test_trunk_shows_incidents_and_what_is_no_incident_yet(store):
    reports = (incident(1, Delivered().plus(episode(1, NOW))),)
    store.record(Target(REPO), Outcome(reports=reports, failures=(ADD, MUL)), NOW)
    assert "arm Waiting GitHub Pinged" in detail(store, q="test_add")
    assert "Incident #9" in detail(store, q="test_add")
    assert "Earns no ping it has no open incident" in detail(store, q="test_mul")


def test_a_reopened_incident_is_timed_from_its_own_ping(store):
    heard = Delivered()
    for number, at in ((1, ago(days=5)), (2, ago(days=1))):
        heard = heard.plus(episode(number, at))
        one = incident(number, heard, Ack("arm-owner", seconds(at) + 600))
        store.record(Target(REPO), Outcome(reports=(one,)), NOW)
    assert "2 pings and 2 acknowledgements" in shown(store)
    assert "Time to acknowledge 10m" in shown(store)


def test_each_ping_counts_on_its_own_day(store):
    heard = Delivered()
    for days, ping in [
        (3, Ping(topics=("a",))),
        (2, Ping(topics=("b",), occasions=("request",))),
        (1, Ping(occasions=("escalation",))),
    ]:
        heard = heard.plus(replace(ping, at=seconds(ago(days=days))))
        record(store, with_github(heard), ago(days=days))
    days = "2026-03-17 0 0 0 – 2026-03-16 1 0 0 – 2026-03-15 1 0 0 – 2026-03-14 1 0 0 –"  # noqa: RUF001
    assert days in shown(store)


def test_a_ledger_that_forgot_its_causes_adds_no_pings(store):
    heard = told([ADD], NOW)
    record(store, with_github(heard))
    record(store, with_github(replace(heard, topics=(), pings=MAX_PINGS)))
    assert "1 ping and" in shown(store)


def test_an_answer_before_the_ping_is_not_timed(store):
    record(store, pinged([ADD], ack=Ack("arm-owner", seconds(ago(hours=1)))))
    assert "0 acknowledgements" in shown(store)
    assert "1 acknowledged" in shown(store)


@on_both_databases
def test_pruning_forgets_only_what_is_older(store):
    record(store, pinged([ADD], ago(days=9), Ack("a", seconds(ago(days=9)))), ago(days=9))
    still_red = pinged([MUL], ago(days=9), number=2)
    record(store, still_red, ago(days=9))
    record(store, still_red, ago(days=1))
    store.prune(ago(days=7))
    record(store, still_red)
    assert "(9d ago) Last checked" in detail(store)
    assert "0 pings and 0 acknowledgements" in shown(store)
    store.prune(ago(days=-1))
    with store.engine.connect() as connection:
        for table in store.metadata.sorted_tables:
            assert connection.scalar(select(func.count()).select_from(table)) == 0


@on_both_databases
def test_text_that_a_database_would_refuse_is_cleaned(store):
    token = "ghp_" + "a1" * 18
    long_name = "".join(chr(0x4E00 + n * 7919 % 20000) for n in range(5000))
    odd = failure("test_\0a\ud800b", "a\0rm", long_name, message=f"\x1b[31m{token}", cause="c\0")
    record(store, pinged([odd], title="\udfffTitle\0"))
    page = detail(store, team="arm")
    assert "::test_ab " in page
    assert "RuntimeError: *** " in page
    assert "· Title " in page


def test_a_failure_stored_by_another_release_still_opens(store):
    record(store, pinged([ADD]))
    stored = (
        '{"name": "test_old", "subject": {"text": "o/r#1"}, "verdict": "later", "added": 1,'
        ' "standings": [{"owner": "arm", "state": "snoozed"}]}'
    )
    with store.engine.begin() as connection:
        connection.execute(update(store.metadata.tables["status_failures"]).values(detail=stored))
    assert "Verdict later arm snoozed" in detail(store)
