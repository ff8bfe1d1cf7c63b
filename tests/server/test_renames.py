"""A repository that changes its name while the server holds work for it."""

from tests.fakes import passed
from tests.server.harness import ARM_ON_GITHUB, ARM_ON_SLACK, QUICK, RULES, eventually, failure

OLD, NEW = "example/project", "example/renamed"


def test_work_under_both_names_pings_once_and_is_listed_once(either):
    either.repo.commit({"owners.yaml": f"{RULES}repository: {OLD}\n"})
    server, (pr, run) = either.serve(group_wait=3600), either.red_pr()
    server.deliver(run.event())
    either.settle()
    either.github.rename(either.repo, NEW)
    server.deliver(pr.event("reopened"))
    either.github.latency = 0.05
    either.make_due()
    either.settle()
    assert (pr.notified, either.arm.notified) == ([ARM_ON_GITHUB], [ARM_ON_SLACK])
    assert either.sql("SELECT repo FROM status_failures") == [(NEW,)]
    assert either.sql("SELECT name FROM router_repositories") == [(NEW,)]


def test_the_sweep_moves_what_is_red_to_the_new_name(world):
    app, as_app = world.github.new_app()
    app.install(repo := world.repo)
    server = world.serve(**as_app, timings=QUICK | {"sweep": 1})
    for outcome in (passed(), failure(), failure()):
        server.deliver(repo.run(repo.commit({"core.py": ""}), {"unittest": outcome}).event())
    eventually(lambda: world.sql("SELECT 1 FROM router_watched"))
    world.github.rename(repo, NEW)
    eventually(lambda: world.sql("SELECT repository FROM router_watched") == [(NEW,)])
    eventually(lambda: world.sql("SELECT repo FROM status_failures") == [(NEW,)])
    assert [issue.notified for issue in repo.issues if issue.title != "CI health"] == [
        [ARM_ON_GITHUB]
    ]
