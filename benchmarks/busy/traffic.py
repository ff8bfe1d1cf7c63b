"""What happens in a busy repository, as events on a simulated clock."""

import heapq
import itertools
import random
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from unittest.mock import patch

from tests.action.runner import pushed
from tests.fakes import cancelled, failed, passed, pending
from tests.fakes.github import shapes
from tests.notify.world import ARM_TEST, QNN_TEST, XNN_TEST, log, word

HOUR = 3600
PUSHES, TRUNK_COMMITS, COMMENTS = 15, 4, 40
EARLIER_COMMITS = 8


@dataclass(frozen=True)
class Shape:
    """For each workflow, its number of jobs and the minutes until the last of them ends."""

    jobs: tuple[int, ...]
    minutes: tuple[int, ...]
    # Pull requests start this many of the workflows, and trunk starts all.
    on_pulls: int


SHAPES = {
    "five": Shape((60,) * 5, (60, 45, 30, 20, 10), on_pulls=5),
    "real": Shape(
        (130, 40, 25, 20, 15, 12, 10, 9, 8, 7, 6, 5, 4, 3, 3, 2, 1, *[4] * 13),
        (60, 45, 30, 60, 50, 40, 35, 30, 25, 20, 20, 15, 10, 10, 5, 5, 2, *range(12, 61, 4)),
        on_pulls=17,
    ),
}
# By the numbers of a workflow and of its job. Pull requests run all four, so every one is red.
ALWAYS_RED = {
    (0, 0): (f"{ARM_TEST}_always", "ValueError: the scale is negative"),
    (0, 1): (f"{XNN_TEST}_always", "KeyError: 'weights'"),
    (1, 0): (f"{QNN_TEST}_always", "RuntimeError: the device is not ready"),
    (2, 0): ("backends/transforms/test/test_fuse.py::test_always", "TypeError: no such layout"),
}
OWNERS = {ARM_TEST: "@arm-one", XNN_TEST: "@xnn-one", QNN_TEST: "@qnn-one"}


@dataclass
class OwedPing:
    pr: object
    handle: str
    failed_at: datetime | None = None
    pinged_at: datetime | None = None


@contextmanager
def remembered_shapes():
    """Spares the fake GitHub building the same job's JSON thousands of times."""
    build = shapes.job
    remembered = cache(lambda job, conclusion: build(job))
    with patch.object(shapes, "job", lambda job: remembered(job, job.conclusion)):
        yield


class Timeline:
    """Runs actions in the order of their times, and moves the clock along."""

    def __init__(self, clock):
        self.clock, self._due, self._order = clock, [], itertools.count()
        self.after_each = lambda: None

    def after(self, seconds, action, *arguments):
        moment = self.clock() + timedelta(seconds=max(seconds, 0))
        heapq.heappush(self._due, (moment, next(self._order), action, arguments))

    def run_for(self, seconds):
        end = self.clock() + timedelta(seconds=seconds)
        while self._due and self._due[0][0] < end:
            self.clock.now, _, action, arguments = heapq.heappop(self._due)
            action(*arguments)
            self.after_each()
        self.clock.now = end


class Traffic:
    """Pushes, commits and comments. Each event goes to `receive`, as GitHub would send it."""

    def __init__(self, world, shape, seed):
        self.world, self.repo, self.shape = world, world.repo, shape
        self.timeline, self.random = Timeline(world.clock), random.Random(seed)
        self.timeline.after_each = self._note_pings
        self.receive = lambda event: None
        self.workflows = [f"ci {word(n)}" for n in range(len(shape.jobs))]
        self.owed, self._runs, self._pushes = [], {}, itertools.count()
        # The requests for each bystander's comment on a pull request, as the sender notes them.
        self.bystander_costs = []
        # The Action's jobs. GitHub bills each as a minute at least.
        self.billed = 0
        self._issue = self.repo.open_issue("A question")
        self.repo.commit({f".github/workflows/{name}.yml": "jobs: {}" for name in self.workflows})
        for number in range(EARLIER_COMMITS):
            self.timeline.after(number * HOUR / TRUNK_COMMITS, self._commit)
        self.timeline.run_for(EARLIER_COMMITS * HOUR / TRUNK_COMMITS)

    def busy_hour(self):
        work = {self._push: PUSHES, self._commit: TRUNK_COMMITS}
        for action, count in work.items():
            for number in range(count):
                self.timeline.after((number + self.random.random()) * HOUR / count, action)
        for number in range(COMMENTS):
            self.timeline.after(
                (number + self.random.random()) * HOUR / COMMENTS, self._comment, number
            )
        self.timeline.run_for(HOUR)

    def _commit(self):
        commit = self.repo.commit()
        self.receive(pushed(self.repo))
        self._start(commit, len(self.workflows), {})

    def _push(self):
        """Every other push opens a pull request, and every fourth breaks another team's test."""
        number = next(self._pushes)
        # An author pushes again only after the ping has had a fair time to arrive.
        settled = self.world.clock() - timedelta(minutes=45)
        waiting = [o.pr for o in self.owed if not o.failed_at or o.failed_at > settled]
        free = [pr for pr in self.repo.pulls if pr not in waiting]
        if number % 2 and free:
            pr = self.random.choice(free)
            pr.push({f"core/{word(number)}.py": "changed"})
            self.receive(pr.event("synchronize"))
            self._cancel(self._runs[pr])
        else:
            files = {f"core/{word(number)}.py": "changed"}
            fork = f"author-{word(number)}" if number % 3 == 0 else None
            pr = self.repo.open_pr(f"author-{word(number)}", files=files, fork=fork)
            self.receive(pr.event("opened"))
        own = {}
        if number % 4 == 0:
            test, handle = list(OWNERS.items())[number // 4 % len(OWNERS)]
            self.owed.append(OwedPing(pr, handle))
            jobs = [(w, j) for w in range(self.shape.on_pulls) for j in range(self.shape.jobs[w])]
            job = self.random.choice([job for job in jobs if job not in ALWAYS_RED])
            own[job] = (f"{test}_{word(number)}", f"ValueError: {word(number)} is not supported")
        self._runs[pr] = self._start(pr, self.shape.on_pulls, own)

    def _start(self, target, workflows, own):
        runs = []
        for w in range(workflows):
            count, minutes = self.shape.jobs[w], self.shape.minutes[w]
            names = [f"job {word(j)}" for j in range(count)]
            runs.append(self.repo.run(target, dict.fromkeys(names, pending()), self.workflows[w]))
            for j, job in enumerate(runs[-1].jobs):
                failure = own.get((w, j)) or ALWAYS_RED.get((w, j))
                share = 1 if j == count - 1 else self.random.uniform(0.1, 1)
                outcome = failed(log(failure)) if failure else passed()
                owed = self.owed[-1] if (w, j) in own else None
                self.timeline.after(share * minutes * 60, self._finish, job, outcome, owed)
        return runs

    def _finish(self, job, outcome, owed=None):
        if job.conclusion:
            return
        job.finish(outcome)
        if owed:
            owed.failed_at = self.world.clock()
        self.receive(job.event())
        if job.run.state()[0] == "completed":
            self.receive(job.run.event())

    def _cancel(self, runs):
        for job in (job for run in runs for job in run.jobs):
            self._finish(job, cancelled())

    def _comment(self, number):
        """Of twenty, two are on an issue, one is a pinged owner's, and the rest are bystanders'."""
        pinged = [owed for owed in self.owed if owed.pinged_at]
        if number % 20 == 19 and pinged:
            body = "/router ack" if number % 40 == 19 else "Looking into it"
            comment = pinged[-1].pr.comment(pinged[-1].handle[1:], body)
        elif number % 10 == 0 or not self.repo.pulls:
            comment = self._issue.comment("bystander", "Me too")
        else:
            comment = self.random.choice(self.repo.pulls).comment("bystander", "LGTM")
        self.receive(comment.event())

    def _note_pings(self):
        for owed in self.owed:
            if not owed.pinged_at and owed.handle in owed.pr.notified:
                owed.pinged_at = self.world.clock()
