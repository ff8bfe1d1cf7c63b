"""What one reconcile asks of another, and the runs and re-runs that only events tell of."""

import pytest

from tests.fakes import cancelled, failed, passed, pending, timed_out
from tests.server.harness import ARM_ON_GITHUB, RULES, failure

TEST = "backends/arm/test/test_ops.py::test_add"
RED = {
    "unittest": failed(
        "=========================== short test summary info ============================\n"
        f"FAILED {TEST} - AssertionError: outputs differ by 0.5\n"
        "========================= 1 failed, 20 passed in 3.20s =========================\n"
    )
}
GREEN = {"unittest": passed()}


@pytest.fixture
def repo(world):
    # No sweep may make up for an event or a wake-up.
    world.serve(timings={"sweep": 10**6})
    return world.repo


def tell(world, *things):
    for thing in things:
        assert world.server.deliver(thing.event()).status_code == 202
        world.settle()


def stranger(repo, jobs):
    """A pull request that shares neither author nor file with any other, and its run."""
    number = len(repo.threads)
    pr = repo.open_pr(author=f"dev-{number}", files={f"core/{number}.py": ""})
    return pr, repo.run(pr, jobs)


def on_trunk(repo, jobs):
    return repo.run(repo.commit(), jobs)


def crowd_out(repo):
    """Fills the first page of the listing without a filter, which is never stale."""
    for _ in range(100):
        repo.run(repo.head, GREEN, "owner-router", "workflow_run")


@pytest.mark.parametrize("event_of", [lambda run: run, lambda run: run.jobs[0]], ids=["run", "job"])
def test_a_run_that_no_listing_shows_pings_all_the_same(world, repo, event_of):
    pr, run = world.red_pr(repo)
    run.stale = True
    crowd_out(repo)
    tell(world, event_of(run))
    assert pr.notified == [ARM_ON_GITHUB]


def test_an_unlisted_run_stays_known_for_the_events_of_its_later_jobs(world, repo):
    pr, run = stranger(repo, {"first": pending(), "second": pending(), "slow": pending()})
    run.stale = True
    crowd_out(repo)
    tell(world, run.finish("first", cancelled()))
    tell(world, run.finish("second", failure()))
    assert pr.notified == [ARM_ON_GITHUB]


def test_unlisted_runs_of_trunk_open_an_incident(world, repo):
    runs = [on_trunk(repo, jobs) for jobs in (GREEN, RED, RED)]
    runs[-1].stale = True
    crowd_out(repo)
    tell(world, runs[-1])
    notified = [handle for issue in repo.issues for handle in issue.notified]
    assert sorted(notified) == [ARM_ON_GITHUB, "@trunk-author"]


def test_a_late_event_does_not_undo_the_rerun_that_trunk_s_listing_shows(world, repo):
    runs = [on_trunk(repo, jobs) for jobs in (GREEN, RED, RED)]
    late = runs[-1].event()
    runs[-1].rerun(GREEN)
    world.server.deliver(late)
    world.settle()
    assert not [issue for issue in repo.issues if "is red" in issue.title]


def test_a_run_that_was_deleted_after_its_event_holds_up_no_other(world, repo):
    pr, _ = world.red_pr(repo)
    deleted = repo.run(pr, {"other": failure("xnnpack")}, "more")
    event = deleted.event()
    del repo.runs[deleted.id]
    world.server.deliver(event)
    world.settle()
    assert pr.notified == [ARM_ON_GITHUB]


def test_the_runs_that_events_describe_cost_no_request(world, repo):
    pr, run = world.red_pr(repo)
    runs = [run, *(repo.run(pr, GREEN, f"workflow-{number}") for number in range(3))]
    tell(world, *runs)
    paths = {request.path for request in world.github.requests}
    assert not [run for run in runs if f"/repos/{repo.full_name}/actions/runs/{run.id}" in paths]
    assert not world.sql(f"SELECT 1 FROM router_prompting_runs WHERE run_id = {run.id}")


def test_a_failure_in_the_merge_queue_pings_on_its_pull_request(world, repo):
    pr, _ = stranger(repo, GREEN)
    tell(world, repo.queue(pr, RED))
    assert pr.notified == [ARM_ON_GITHUB]
    tell(world, repo.queue(pr, GREEN))
    assert (pr.notified, pr.comments[0].edits != []) == ([ARM_ON_GITHUB], True)


@pytest.mark.parametrize("others", [{}, {"slow": pending()}], ids=["run", "job"])
def test_a_job_that_ran_out_of_time_pings_its_owners(world, repo, others):
    repo.commit({"owners.yaml": RULES.replace("[arm-owner]", "[arm-owner]\n    jobs: [arm]")})
    pr, run = stranger(repo, {"test-arm": timed_out("building\n"), **others})
    tell(world, run.job("test-arm") if others else run)
    assert pr.notified == [ARM_ON_GITHUB]


@pytest.mark.parametrize("is_heard", [True, False], ids=["event", "wake-up"])
def test_a_ping_waits_for_its_rerun(world, repo, is_heard):
    repo.commit({"owners.yaml": f"retry: true\n{RULES}"})
    pr, run = stranger(repo, RED)
    tell(world, run)
    assert (pr.notified, run.attempt) == ([], 2)
    key = f"{repo.full_name}#{pr.number}"
    ((due,),) = world.sql(f"SELECT due FROM router_waiting WHERE key = '{key}'")
    assert due <= world.now + 600

    job = run.finish("unittest", RED["unittest"])
    tell(world, job) if is_heard else world.wait(due - world.now)
    assert (pr.notified, run.attempt) == ([ARM_ON_GITHUB], 2)


def test_the_retry_command_runs_failed_jobs_again_once(world, repo):
    pr, run = stranger(repo, RED)
    command = pr.comment("arm-owner", "/router retry")
    tell(world, run, command)
    tell(world, run.finish("unittest", RED["unittest"]), run)
    assert (run.attempt, bool(command.reactions)) == (2, True)


def test_a_flake_gets_its_issue_at_the_third_sighting_with_no_event_from_trunk(world, repo):
    on_trunk(repo, GREEN)
    first, run = stranger(repo, RED)
    tell(world, run)
    tell(world, run.rerun(GREEN))
    later = []
    for _ in range(2):
        assert not [issue for issue in repo.issues if "Flaky" in issue.title]
        pr, run = stranger(repo, RED)
        tell(world, run)
        later.append(pr)
    health, flaky = repo.issues
    assert (flaky.title, health.title) == ("[arm] Flaky tests", "CI health")
    assert (first.notified, flaky.notified) == ([ARM_ON_GITHUB], [ARM_ON_GITHUB])
    assert TEST in health.body
    for pr in later:
        assert (pr.notified, flaky.html_url in pr.comments[0].body) == ([], True)


def test_when_trunk_is_fixed_the_pull_requests_that_met_the_break_say_so(world, repo):
    tell(world, *(on_trunk(repo, jobs) for jobs in (GREEN, RED, RED)))
    pulls = [stranger(repo, RED) for _ in range(2)]
    tell(world, *(run for _, run in pulls))
    fix = on_trunk(repo, GREEN)
    tell(world, fix)
    for pr, _ in pulls:
        (summary,) = pr.comments
        assert f"/commit/{fix.commit.sha}" in summary.body
        assert ("rebase" in summary.body, pr.notified) == (True, [])


def test_a_pull_request_asks_trunk_once_for_an_issue_that_never_comes(world, repo):
    def trunk_reconciles():
        return len(world.server.logged("reconciled", work=f"{repo.full_name} trunk"))

    on_trunk(repo, GREEN)
    tell(world, stranger(repo, RED)[1])
    pr, run = stranger(repo, RED)
    world.github.fail("POST", f"/{repo.name}/issues$", 410, times=None)
    tell(world, run)
    assert trunk_reconciles() == 1
    tell(world, pr)
    assert (trunk_reconciles(), repo.issues) == (1, [])


def test_the_jobs_of_a_known_head_need_no_lookup_and_each_run_s_failure_pings(world, repo):
    pr, first = stranger(repo, {"unittest": pending(), "slow": pending()})
    second = repo.run(pr, {"unittest": pending(), "slow": pending()}, "other")
    world.server.deliver(pr.event("opened"))
    tell(world, first.finish("unittest", cancelled()))
    tell(world, second.finish("unittest", failure()))
    assert pr.notified == [ARM_ON_GITHUB]
    looked_up = (f"/runs/{first.id}", f"/runs/{second.id}")
    assert not [r for r in world.github.requests if r.path.endswith(looked_up)]
