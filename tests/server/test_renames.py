"""A repository that changes its name while the server holds work for it."""

import pytest

from tests.fakes import passed
from tests.server.harness import ARM_ON_GITHUB, ARM_ON_SLACK, RULES, failure

OLD, NEW = "example/project", "example/renamed"


@pytest.mark.slow
def test_work_under_both_names_pings_once_and_is_listed_once(either_process):
    either_process.repo.commit({"owners.yaml": f"{RULES}repository: {OLD}\n"})
    server, (pr, run) = either_process.serve(group_wait=3600), either_process.red_pr()
    server.deliver(run.event())
    either_process.settle()
    either_process.github.rename(either_process.repo, NEW)
    server.deliver(pr.event("reopened"))
    either_process.github.latency = 0.05
    either_process.make_due()
    either_process.settle()
    assert (pr.notified, either_process.arm.notified) == ([ARM_ON_GITHUB], [ARM_ON_SLACK])
    assert either_process.sql("SELECT repo FROM status_failures") == [(NEW,)]
    assert either_process.sql("SELECT name FROM router_repositories") == [(NEW,)]


def test_the_sweep_moves_what_is_red_to_the_new_name(world):
    app, as_app = world.github.new_app()
    app.install(repo := world.repo)
    server = world.serve(**as_app)
    for outcome in (passed(), failure(), failure()):
        server.deliver(repo.run(repo.commit(author="lander[bot]"), {"unittest": outcome}).event())
    world.settle()
    assert world.sql("SELECT 1 FROM router_watched")
    world.github.rename(repo, NEW)
    world.wait(minutes=11)
    assert world.sql("SELECT repository FROM router_watched") == [(NEW,)]
    assert world.sql("SELECT repo FROM status_failures") == [(NEW,)]
    assert [issue.notified for issue in repo.issues if issue.title != "CI health"] == [
        [ARM_ON_GITHUB]
    ]
