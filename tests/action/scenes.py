"""Steps that the workflow's tests share."""

from tests.action.runner import SCHEDULE
from tests.fakes import failed, passed, pending
from tests.notify.world import ARM, ARM_LOG

RED, GREEN = {"unittest": failed(ARM_LOG)}, {"unittest": passed()}
UNFINISHED = {**RED, "slow": pending()}


def on_schedule(workflow, **later):
    """The pull requests that the next scheduled run finds work for, after it has done that."""
    workflow.world.clock.advance(**later or {"minutes": 15})
    jobs = workflow.run(SCHEDULE)
    assert [job.printed for job in jobs if not job.succeeded] == []
    return [one["pr"] for job in jobs[0].targets for one in (job, *job["more"]) if one["pr"]]


def pinged(world, workflow, **options):
    pr = world.pull(RED, **options)
    workflow.run(pr.run.event())
    assert pr.notified == ARM
    return pr


def names(jobs):
    return [job.name for job in jobs]


def crowd_out_of_the_unfiltered_listing(world):
    for _ in range(101):
        world.repo.run(world.repo.head, {"x": passed()}, "crowd", "issue_comment")
