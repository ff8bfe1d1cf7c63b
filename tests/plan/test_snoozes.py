"""`/router snooze`, across pull requests and issues."""

import pytest
from msgspec.structs import replace

from router.model.snoozes import Snooze, merged
from tests.plan.thread import DAY

WEEK = Snooze(owner="arm", cause="ant", at=0, until=7 * DAY)
SHORTER = replace(WEEK, at=DAY, until=2 * DAY)
PINGED = replace(WEEK, pinged=True)
OTHER = replace(WEEK, owner="xnnpack")


@pytest.mark.parametrize(
    ("one", "other", "day", "kept"),
    [
        (WEEK, WEEK, 1, [WEEK]),
        (WEEK, OTHER, 1, [WEEK, OTHER]),
        (WEEK, SHORTER, 1, [SHORTER]),
        (WEEK, PINGED, 13, [PINGED]),
        (WEEK, PINGED, 14, []),
    ],
)
def test_merging_keeps_the_latest_word_until_a_week_after_its_end(one, other, day, kept):
    assert merged([one], [other], day * DAY) == merged([other], [one], day * DAY) == tuple(kept)
