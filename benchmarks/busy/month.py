"""Thirty days of the Action in a repository where little or nothing happens.

It has three workflows. Each pull request runs out of time in one of them, is fixed by a second push
two hours later, and is merged an hour after that.
"""

from dataclasses import dataclass, field

from benchmarks.busy.senders import start_schedule, workflow_for
from benchmarks.busy.traffic import HOUR, Timeline
from tests.action.runner import pushed
from tests.fakes import passed, pending, timed_out
from tests.notify.world import new_world, summary, word

DAYS = 30
# The minutes that each workflow takes.
WORKFLOWS = {"tests": 30, "build": 20, "lint": 2}


@dataclass
class Month:
    billed: int = 0
    requests: int = 0
    # The minutes from the end of a run until the bot has said so, by what it says.
    waits: dict = field(default_factory=dict)


def measure(pulls_a_day, late):
    with new_world() as world:
        repo, timeline, month, awaited = world.repo, Timeline(world.clock), Month(), []
        workflow = workflow_for(world, list(WORKFLOWS))
        world.slack.burst = None

        def receive(event):
            world.github.requests.clear()
            month.billed += len(workflow.run(event))
            month.requests += sum(request.status != 304 for request in world.github.requests)
            for what, is_said, since in [entry for entry in awaited if entry[1]()]:
                awaited.remove((what, is_said, since))
                minutes = (world.clock() - since).total_seconds() / 60
                month.waits.setdefault(what, []).append(minutes)

        def finish(run, outcome, expected):
            run.finish("test-arm", outcome)
            awaited.extend([(*expected, world.clock())] if expected else [])
            receive(run.event())

        def start(target, outcome, expected=None):
            for name, minutes in WORKFLOWS.items():
                run = repo.run(target, {"test-arm": pending()}, name)
                ending = (outcome, expected) if name == "tests" else (passed(), None)
                timeline.after(minutes * 60, finish, run, *ending)

        def open_pull(number):
            pr = repo.open_pr(f"author-{word(number)}", files={f"core/{word(number)}.py": ""})
            start(pr, timed_out("building\n"), ("a timeout's comment", lambda: bool(pr.comments)))
            timeline.after(2 * HOUR, fix, pr)

        def fix(pr):
            pr.push({"core/fix.py": str(pr.number)})
            start(pr, passed(), ('"Resolved"', lambda: "Resolved" in summary(pr)))
            timeline.after(HOUR, merge, pr)

        def merge(pr):
            commit = pr.close(merged=True)
            receive(pushed(repo))
            start(commit, passed())

        start_schedule(workflow, timeline, receive, late)
        for number in range(DAYS * pulls_a_day):
            timeline.after((number / pulls_a_day * 24 + 1.3) * HOUR, open_pull, number)
        timeline.run_for(DAYS * 24 * HOUR + 1)
        assert not awaited, f"never said: {[what for what, _, _ in awaited]}"
        return month
