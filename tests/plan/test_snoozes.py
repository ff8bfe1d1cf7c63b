"""`/router snooze`, across pull requests and issues."""

import pytest
from msgspec.structs import replace

from router.model.history import History
from router.model.incident import Incident
from router.model.snoozes import Snooze, merged
from router.triage.jobs import JobState
from tests.plan.thread import ARM, DAY, HOUR, RULES, Thread, failure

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


class Repository:
    """Threads that share a clock and, through the history, their snoozes."""

    def __init__(self, found="ant", command="/router snooze 2w after the release"):
        self.first = Thread().push(found)
        self.threads, self.now = [self.first], self.first.now
        assert self.reconcile(self.first) == ARM
        self.now = self.first.comment("arm-one", command).now
        self.ends_at = self.now + 14 * DAY
        assert self.reconcile(self.first) == []

    def open(self, *failures, is_issue=False):
        incident = Incident(owners=("arm",), causes=("ant",), first_red="abc") if is_issue else None
        thread = Thread(len(self.threads) + 1, incident=incident)
        thread.now = self.now
        self.now = thread.push(*failures).now
        self.threads.append(thread)
        return thread

    def reconcile(self, *threads, after=5):
        self.now, pinged = self.now + after, []
        for thread in threads:
            snoozes = (snooze for each in self.threads for snooze in each.ledger.snoozes)
            thread.now, thread.history = self.now, History(snoozes=merged((), snoozes, self.now))
            pinged += thread.reconcile(after=0)
        return pinged


@pytest.mark.parametrize("is_issue", [False, True])
def test_it_holds_later_threads_for_longer_than_sightings_last_and_says_until_when(is_issue):
    repo = Repository()
    repo.now += 10 * DAY
    later = repo.open("ant", is_issue=is_issue)
    assert repo.reconcile(repo.first, later) == []
    for thread in repo.threads:
        assert thread.decision().reason == "snoozed"
        assert thread.decision().ends_at == thread.ledger.wake_at == repo.ends_at
        assert "for arm until 2025-01-20 00:02 UTC, by `arm-one`: `after the" in thread.summary


def test_it_outlasts_the_team_s_name():
    repo = Repository()
    later = repo.open(failure("ant", "ethos"))
    later.rules = Thread(rules=RULES.replace("  arm:", "  ethos:")).rules
    assert repo.reconcile(later) == []


@pytest.mark.parametrize(
    ("failures", "pinged"),
    [(["ant", "bee"], ARM), ([failure("ant", "xnnpack")], ["@xnn-one"])],
    ids=["another cause", "another team"],
)
def test_it_holds_nothing_else(failures, pinged):
    repo = Repository()
    assert repo.reconcile(repo.open(*failures)) == pinged


@pytest.mark.parametrize(("job", "pinged"), [("unittest", []), ("build", ARM)])
def test_a_generic_line_is_snoozed_for_its_job_only(job, pinged):
    repo = Repository(failure("exit", generic=True))
    assert repo.reconcile(repo.open(failure("exit", generic=True, jobs=(job,)))) == pinged


def test_it_does_not_cover_a_cause_that_was_fixed_before_it():
    pr = Thread().push("ant")
    pr.reconcile()
    pr.push("bee").reconcile()
    pr.push(state=JobState.OPEN).reconcile()
    pr.comment("arm-one", "/router snooze 1w").reconcile()
    assert [snooze.cause for snooze in pr.ledger.snoozes] == ["bee"]


@pytest.mark.parametrize("first", [0, 1, 2])
def test_the_team_is_pinged_once_in_all_when_the_time_is_up(first):
    repo = Repository()
    repo.open("ant")
    repo.open("ant", is_issue=True)
    threads = repo.threads[first:] + repo.threads[:first]
    assert repo.reconcile(*threads, after=repo.ends_at - repo.now - 1) == []
    assert repo.reconcile(*threads, after=1) == ARM
    assert "your snooze has ended, and this is still red" in threads[0].posts[-1]
    assert [t.decision().reason for t in threads[1:]] == ["told_after_snooze"] * 2
    assert repo.reconcile(*threads, after=23 * HOUR) == []
    assert repo.reconcile(*threads, after=HOUR) == ["@arm-lead"]
    assert repo.reconcile(*threads, after=30 * DAY) == []


@pytest.mark.parametrize(
    "end",
    [lambda pr: pr.push(), lambda pr: setattr(pr, "subject", replace(pr.subject, closed=True))],
    ids=["fixed", "closed"],
)
def test_the_ping_at_its_end_goes_only_where_it_is_still_red(end):
    repo = Repository()
    later = repo.open("ant")
    end(repo.first)
    assert repo.reconcile(repo.first, after=15 * DAY) == []
    assert repo.reconcile(later) == ARM


def test_a_pull_request_from_after_its_end_pings_as_usual():
    repo = Repository()
    assert repo.reconcile(repo.first, after=15 * DAY) == ARM
    assert repo.reconcile(repo.open("ant")) == ARM


def test_unmute_ends_it_from_any_thread():
    repo = Repository()
    later = repo.open("ant")
    assert repo.reconcile(later) == []
    repo.now = later.comment("arm-two", "/router unmute arm").now
    assert repo.reconcile(later, repo.first) == ARM
    assert repo.reconcile(repo.open("ant")) == ARM
