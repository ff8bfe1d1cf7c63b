"""What is kept from one reconcile to the next, seen through the page."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select, update

from router.model.accounts import MAX_PINGS, Account, Delivered, Ping
from router.model.failure import Kind, Verdict
from router.model.incident import Incident
from router.model.ledger import Ledger, TrackedFailure
from router.model.targets import BranchTarget, PullTarget
from router.plan.status import FailureState, OwnerState
from router.reconcile.outcome import Outcome
from router.server.status import bounds, status_response
from tests.server.released import FOLDER as DATABASES
from tests.server.status.samples import (
    JOB,
    NOW,
    REPO,
    acked,
    ago,
    detail,
    failure,
    listed,
    new_store,
    on_both_databases,
    pinged,
    record,
    report,
    repository_id,
    seconds,
    shown,
    text,
    told,
)

ADD, MUL = failure(), failure("test_mul", operator="aten.mul.Tensor")


def with_github(heard):
    return report([ADD], Ledger(accounts={"arm": Account(github=heard)}))


def incident(episode, heard, ack=None):
    about = Incident(first_red="abc", episode=episode, owners=("arm",), causes=(ADD.cause,))
    ledger = Ledger(accounts={"arm": Account(github=heard)}, incident=about)
    return report([ADD], ledger, 9, ack, is_incident=True)


def episode(number, at):
    return Ping(topics=(f"episode-{number}",), at=seconds(at))


@on_both_databases
def test_recording_twice_counts_once(store):
    one = pinged([ADD], ago(hours=2), acked("arm-owner", seconds(ago(minutes=90))))
    record(store, one, ago(hours=1))
    first = shown(store)
    record(store, one)
    assert shown(store) == first
    assert "2 pings and 1 answer" in first
    assert "Time to answer 30m" in first


@on_both_databases
def test_a_failure_keeps_its_age_and_address_while_others_come_and_go(store):
    record(store, pinged([ADD, failure("test_fixed")]), ago(days=2, hours=3))
    address = listed(store, q="test_add")
    record(store, pinged([MUL, ADD]), ago(minutes=5))
    assert listed(store, q="test_add") == address
    assert "First seen 2026-03-15 12:30 UTC (2d 3h ago)" in detail(store, q="test_add")
    assert "First seen 2026-03-17 15:25 UTC" in detail(store, q="test_mul")
    assert listed(store, q="test_fixed") == []


@pytest.mark.parametrize(("state", "age"), [("waiting", "3h"), ("fixed", "<1m")])
def test_only_a_fix_resets_the_age(store, state, age):
    record(store, pinged([ADD]), ago(hours=3))
    seen = TrackedFailure(job=JOB, kind=Kind.TEST, cause=ADD.cause, state=state)
    record(store, report([], Ledger(seen=(seen,))), ago(hours=1))
    assert len(listed(store)) == (state == "waiting")
    record(store, pinged([ADD]))
    assert f"UTC ({age} ago) Last checked" in detail(store)


def test_what_only_the_ledger_remembers_is_listed_too(store):
    ledger = pinged([ADD]).ledger
    for _ in range(2):
        record(store, report([], ledger))
        assert "test_add" in detail(store, team="arm", state="not_run_again")
    address = listed(store)
    record(store, pinged([ADD]))
    assert listed(store, state="waiting") == address


def test_a_generic_line_is_a_failure_of_its_own_in_each_job_that_is_judged_differently(store):
    def generic(job, team):
        return failure(team=team, test=None, path=None, generic=True, jobs=(job,))

    def states(*failures):
        return tuple(FailureState(f, (), (OwnerState(owner=f.teams[0]),)) for f in failures)

    arm, vulkan = generic("build-arm", "arm"), generic("build-vulkan", "vulkan")
    store.record(PullTarget(REPO, 1), Outcome(states=states(arm, vulkan)), NOW)
    address = listed(store, team="vulkan")
    assert len(listed(store)) == 2
    store.record(PullTarget(REPO, 1), Outcome(states=states(vulkan)), NOW)
    assert listed(store) == address


@on_both_databases
def test_the_rows_are_bounded_and_the_counts_are_right(store, monkeypatch):
    monkeypatch.setattr(bounds, "MAX_ROWS", 20)
    monkeypatch.setattr(bounds, "SPARE_ROWS", 5)
    many = [failure(f"test_{n}", omitted=99) for n in range(400)]
    many += [failure(f"test_{n}", "vulkan", verdict=Verdict.FLAKY) for n in range(30)]
    many += [failure(f"test_{n}", "coreml", f"aten.op{n}", cause="one") for n in range(70)]
    first = pinged(many[:400] + many[430:])
    record(store, report(many, first.ledger))
    assert len(listed(store)) == 26
    page = shown(store)
    assert "Open failures 40,100 " in page
    assert "Waiting 40,070 " in page
    assert "vulkan 30 <1m 30 not pinged" in page
    assert "aten.add.Tensor 40,000 30 " in page
    assert "This also stands for 65 more failures" in detail(store, q="other causes")

    record(store, report([], first.ledger))
    assert len(listed(store)) <= 30
    assert "Open failures 40,100 " in shown(store, state="not_run_again")


@pytest.mark.parametrize("reports", [(), (report([]),), (pinged([ADD], closed=True),)])
def test_a_green_or_closed_pull_request_has_no_open_failures(store, reports):
    record(store, pinged([ADD]))
    record(store, pinged([MUL], number=2))
    outcome = Outcome(reports=reports, repository_id=repository_id(REPO))
    store.record(PullTarget(REPO.upper(), 1), outcome, NOW)
    assert "test_mul" in detail(store)
    assert "4 pings" in shown(store)


def test_a_reopened_incident_is_timed_from_its_own_ping(store):
    heard = Delivered()
    for number, at in ((1, ago(days=5)), (2, ago(days=1))):
        heard = heard.plus(episode(number, at))
        one = incident(number, heard, acked("arm-owner", seconds(at) + 600))
        store.record(BranchTarget(REPO), Outcome(reports=(one,)), NOW)
    assert "2 pings and 2 answers" in shown(store)
    assert "Time to answer 10m" in shown(store)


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
    record(store, pinged([ADD], ack=acked("arm-owner", seconds(ago(hours=1)))))
    assert "0 answers" in shown(store)
    assert "1 acknowledged" in shown(store)


@on_both_databases
def test_pruning_forgets_only_what_is_older(store):
    record(store, pinged([ADD], ago(days=9), acked("a", seconds(ago(days=9)))), ago(days=9))
    still_red = pinged([MUL], ago(days=9), number=2)
    record(store, still_red, ago(days=9))
    record(store, still_red, ago(days=1))
    store.prune(ago(days=7))
    assert "(9d ago) Last checked" in detail(store)
    assert "0 pings and 0 answers" in shown(store)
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


def test_the_first_release_s_failure_opens_whole_and_keeps_its_age_and_address(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript((DATABASES / "schema-1-sqlite.sql").read_text())
    store = new_store(f"sqlite:///{tmp_path}/old.db")
    address = listed(store, q="#1", team="arm", operator="aten.add.Tensor", state="waiting")
    page = detail(store)
    for fact in ("arm Waiting GitHub Pinged", "Slack Pinged", "arm owns backends/arm", "add4c4511"):
        assert fact in page
    assert "No event is on record yet" in shown(store)

    same = failure(cause="8e5a0e14934a", jobs=("pull / unittest",))
    record(store, report([], pinged([same]).ledger, repo="example/project"))
    assert "aten.add.Tensor" in detail(store, state="not_run_again")
    record(store, pinged([same], repo="example/project"))
    assert listed(store) == address
    assert re.search("First seen .*? UTC", page)[0] in detail(store)
    store.engine.dispose()


def test_the_last_release_s_pings_and_standing_problem_stay_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript((DATABASES / "de43bf4-sqlite.sql").read_text())
        (at,) = connection.execute("SELECT at FROM status_pings WHERE owner = 'arm'").fetchone()
    store, then = new_store(f"sqlite:///{tmp_path}/old.db"), datetime.fromtimestamp(at, UTC)

    def page(**query):
        return status_response(store, query, then + timedelta(hours=1), ()).body.decode()

    assert re.search("Red on trunk 2 times in .* xnnpack Waiting #1 ", text(page()))
    assert re.search(r'<a href="[^"]*/job/[^"]*" rel="noreferrer">backends/<wbr>xnnpack', page())
    assert "2 pings and 0 answers" in text(page(team="arm"))
    record(store, pinged([ADD], then, acked("arm-owner", at + 60), repo="example/renamed"))
    assert "2 pings and 1 answer" in text(page(team="arm"))
    store.engine.dispose()


def test_a_failure_stored_by_another_release_still_opens(store):
    record(store, pinged([ADD]))
    stored = (
        '{"name": "test_old", "subject": {"text": "o/r#1"}, "verdict": "later", "added": 1,'
        ' "standings": [{"owner": "arm", "state": "parked"}]}'
    )
    with store.engine.begin() as connection:
        connection.execute(update(store.metadata.tables["status_failures"]).values(detail=stored))
    assert "Verdict later arm parked" in detail(store)
