"""Which run of the workflow catches up, and how far back, from the workflow's earlier runs."""

from datetime import UTC, datetime, timedelta

import pytest

from router.action.turns import Turns
from router.model.github import Run

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
OWN_ID, HOUR, DAY = 5000, 60, 24 * 60


def at(minute):
    return NOON + timedelta(minutes=minute)


def run(minute, state="success", event="workflow_run", attempt=1, id=1):
    has_ended = state not in ("queued", "in_progress")
    return Run(
        id=id,
        event=event,
        run_attempt=attempt,
        status="completed" if has_ended else state,
        conclusion=state if has_ended else None,
        created_at=at(minute),
        updated_at=at(minute),
    )


def turns(others, scheduled=(), is_listed=True):
    """As a run sees them at 12:10. The `others` come oldest first."""
    own = [run(10, "in_progress", id=OWN_ID)] * is_listed
    return Turns([*own, *reversed(others)], scheduled, OWN_ID, at(10))


@pytest.mark.parametrize(
    ("others", "on_event", "on_schedule"),
    [
        pytest.param([], True, True, id="no other run"),
        pytest.param([run(-1)], True, True, id="one in the quarter before"),
        pytest.param([run(1)], False, False, id="one has caught up"),
        pytest.param([run(1, "in_progress")], False, True, id="one is catching up"),
        pytest.param([run(1, "failure"), run(2)], False, True, id="the first failed"),
        pytest.param([run(1, attempt=2)], False, True, id="the first was run again"),
        pytest.param([run(1, event="schedule")], False, True, id="the schedule came"),
        pytest.param([run(1, "skipped")], True, True, id="one started no job"),
        pytest.param([run(1, "queued")], True, True, id="one may yet be skipped"),
        pytest.param([run(1, event="issue_comment")], True, True, id="a comment's"),
        pytest.param([run(10, id=OWN_ID + 1)], True, True, id="a later one was quicker"),
    ],
)
def test_the_first_run_in_a_quarter_of_an_hour_catches_up(others, on_event, on_schedule):
    events = ("workflow_run", "schedule", "workflow_dispatch")
    assert [turns(others).is_due(event) for event in events] == [on_event, on_schedule, True]


@pytest.mark.parametrize(
    ("others", "minute"),
    [
        pytest.param([run(-29), run(-14), run(-5)], -14, id="only a turn's first run counts"),
        pytest.param([run(-14, event="issue_comment"), run(-5)], -5, id="a comment's does not"),
        pytest.param([run(-29), run(-14, "cancelled"), run(-5)], -29, id="nor a cancelled one"),
        pytest.param([run(-29), run(-14, attempt=2)], -29, id="nor a second attempt"),
        pytest.param([run(-14, "failure"), run(-5, event="schedule")], -5, id="the schedule's"),
        pytest.param([run(-14), run(-5, event="schedule")], -14, id="unless it gave way"),
        pytest.param([run(-400 * HOUR)], -400 * HOUR, id="however long ago"),
    ],
)
def test_a_catch_up_goes_back_to_the_last_one_that_succeeded(others, minute):
    assert turns(others).last_catch_up(on_events=True) == at(minute - 2)


def test_without_the_find_step_only_the_schedule_catches_up():
    others = [run(-40, event="schedule"), run(-14)]
    assert turns(others).last_catch_up(on_events=False) == at(-42)


def test_an_outage_of_more_runs_than_are_listed_loses_nothing():
    last = run(-3 * DAY, event="schedule")
    others = [last, *[run(-HOUR, "failure")] * 1001]
    assert turns(others, [last]).last_catch_up(on_events=True) == at(-3 * DAY - 17)


@pytest.mark.parametrize(("is_listed", "minutes"), [(True, 16 * HOUR), (False, 7 * DAY)])
def test_the_very_first_goes_back_16_hours_or_with_no_list_of_runs_a_week(is_listed, minutes):
    assert turns([], is_listed=is_listed).last_catch_up(on_events=True) == at(10 - minutes)


@pytest.mark.parametrize(
    ("others", "is_listed", "may_have_displaced", "is_alone"),
    [
        ([run(9), run(-20, "cancelled")], True, False, True),
        ([run(9, "in_progress")], True, False, False),
        ([run(9, "cancelled")], True, True, False),
        ([], False, True, False),
    ],
)
def test_other_runs_tell_whether_a_group_had_a_waiting_job(
    others, is_listed, may_have_displaced, is_alone
):
    seen = turns(others, is_listed=is_listed)
    assert (seen.may_have_displaced_a_job(), seen.is_alone()) == (may_have_displaced, is_alone)
