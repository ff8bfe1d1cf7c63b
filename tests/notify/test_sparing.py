"""What a caller that hears of each failed job is spared, and what it must not lose by that."""

import pytest
from msgspec import Raw
from msgspec.structs import replace

from router.model.marker import read_marker, write_marker
from router.reconcile import Freshness, reconcile
from router.services.cache import ProcessCache
from tests.fakes import failed, passed, pending
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, RULES, XNN_LOG, summary, target_of

RED, GREEN = {"unittest": failed(ARM_LOG)}, {"unittest": passed()}
SLOW = {"slow": pending()}


@pytest.fixture(params=["one process", "a process each"])
def tell(request, world):
    """Reconciles with news of some runs. `tell.listed` then has the runs whose jobs it listed."""
    cache = ProcessCache()

    def run(pr, *news):
        runtime = world.runtime(cache=cache if request.param == "one process" else ProcessCache())
        world.clock.advance(5)
        world.github.requests.clear()
        freshness = Freshness(3600, {run.id for run in news})
        outcome = reconcile(runtime, target_of(pr), freshness=freshness)
        paths = (r.path.split("/") for r in world.github.requests)
        run.listed = {int(path[-2]) for path in paths if path[-1] == "jobs"}
        return outcome

    return run


def test_an_unfinished_run_without_news_is_listed_only_once_its_listing_is_old(world, tell):
    pr = world.pull(RED)
    other = world.repo.run(pr, {"xnnpack": failed(XNN_LOG), **SLOW}, workflow="other")
    tell(pr, pr.run)
    assert (other.id in tell.listed, pr.notified) == (False, ARM)
    world.clock.advance(hours=1)
    tell(pr)
    assert pr.notified == [*ARM, "@xnn-one"]


def test_a_failure_stays_listed_while_other_runs_have_the_news(world, tell):
    pr = world.pull({**RED, **SLOW})
    tell(pr, pr.run)
    before = summary(pr).partition("\n")[2]
    outcome = tell(pr, world.repo.run(pr, {"docs": passed()}, workflow="docs"))
    assert [failure.test for failure in outcome.failures] == [ARM_TEST]
    assert summary(pr).partition("\n")[2] == before


def test_a_listing_from_before_a_failure_that_another_process_has_shown_is_not_used(world, tell):
    pr = world.pull({"unittest": pending(), **SLOW})
    tell(pr, pr.run)
    pr.run.finish("unittest", failed(ARM_LOG))
    world.notify(pr)
    assert [failure.test for failure in tell(pr).failures] == [ARM_TEST]


def test_a_command_sees_a_failure_whose_event_was_lost(world, tell):
    pr = world.pull({**RED, **SLOW})
    pr.comment("arm-one", "/router ack")
    assert [failure.test for failure in tell(pr).failures] == [ARM_TEST]


def test_a_pass_between_two_red_runs_of_trunk_counts_although_it_had_no_news(world, tell):
    world.trunk(GREEN)
    runs = [world.trunk({**jobs, **SLOW}) for jobs in (RED, GREEN, RED)]
    tell(None, runs[0], runs[2])
    assert world.issues == []


def test_news_of_a_job_that_has_its_issue_lists_no_other_run_of_trunk(world, tell):
    world.play(GREEN, RED, RED)
    runs = [world.trunk({"unittest": pending(), **SLOW}) for _ in range(3)]
    runs[1].finish("unittest", failed(ARM_LOG))
    tell(None, runs[1])
    assert tell.listed & {run.id for run in runs} == {runs[1].id}
    runs[2].finish("unittest", passed())
    tell(None, runs[2])
    assert [issue.state for issue in world.issues] == ["closed"]


def test_a_baseline_is_read_again_for_a_new_failure_or_a_draft_that_is_ready(world, tell):
    base = world.trunk({"unittest": pending(), "xnnpack": pending()})
    pr = world.pull({**RED, "xnnpack": pending(), **SLOW}, base={}, draft=True)
    tell(pr, pr.run)
    assert base.id in tell.listed
    assert [failure.verdict for failure in tell(pr).failures] == ["unknown"]
    assert base.id not in tell.listed

    base.finish("unittest", failed(ARM_LOG))
    pr.draft = False
    assert [failure.verdict for failure in tell(pr).failures] == ["broken_trunk"]
    for run in (base, pr.run):
        run.finish("xnnpack", failed(XNN_LOG))
    assert [failure.verdict for failure in tell(pr, pr.run).failures] == ["broken_trunk"] * 2
    assert pr.notified == []


def test_the_rules_are_fetched_again_only_if_the_summary_s_copy_is_not_the_branch_s(world):
    def files_fetched():
        world.github.requests.clear()
        teams = world.notify(pr).failures[0].teams
        return [
            r.path.rpartition("/")[2] for r in world.github.requests if "/contents/" in r.path
        ], teams

    pr = world.pull(RED)
    world.notify(pr)
    assert files_fetched() == ([], ("arm",))

    marker, _, text = summary(pr).partition("\n")
    ledger = read_marker(marker, "the summary")
    forged = {
        k: Raw(bytes(v).replace(b"backends/arm]", b"other]")) for k, v in ledger.cache.items()
    }
    pr.comments[0].edit(f"{write_marker(replace(ledger, cache=forged))}\n{text}")
    assert files_fetched() == (["owners.yaml"], ("arm",))

    world.repo.commit({"owners.yaml": RULES.replace("  arm:", "  renamed:")})
    assert files_fetched() == (["owners.yaml"], ("renamed",))
