"""Counts the requests that the history adds to a pull request's reconcile, on the fakes.

python -m benchmarks.history

Pull requests of five kinds take turns, in a repository with 40 comments between two reconciles of
trunk. Each is reconciled by a fresh process as a dry run, with and without the history and the
issues that hold it. Only then is it reconciled for real, so that it joins the history.
"""

import sys
from collections import Counter, defaultdict
from statistics import mean
from unittest.mock import patch

from benchmarks.hour import route_of
from router.model.history import History
from router.reconcile.judge import Judge
from router.sources.posts import OwnIssues
from tests.fakes import failed, passed
from tests.notify.world import ARM_TEST, QNN_TEST, XNN_TEST, log, new_world, word

ROUNDS, COMMENTS = 6, 40
MAX_ADDED = 5
JOBS = ("own", "outside", "flaky")


def jobs(job=None, test=None, error=None):
    red = {job: failed(log((test, error)))} if job else {}
    return dict.fromkeys(JOBS, passed()) | red


def turns(number):
    """Each kind of pull request, with its jobs."""
    outside = jobs("outside", XNN_TEST, f"OSError: {word(number)} is gone")
    return [
        ("a failure of its own", jobs("own", ARM_TEST, f"ValueError: {word(number)}")),
        ("the first to meet an outside failure", outside),
        ("the second to meet it", outside),
        ("a flaky test", jobs("flaky", QNN_TEST, "AssertionError: the outputs differ")),
        ("green", jobs()),
    ]


def requests_for(world, pr):
    world.github.requests.clear()
    world.notify(pr, send=False)
    return Counter(map(route_of, world.github.requests))


def measure(world, pr):
    no_history = patch.multiple(
        Judge, _history=lambda *_: History(), _own_issues=lambda _: OwnIssues()
    )
    with no_history:
        without = requests_for(world, pr)
    # What the history saves on one route is not set off against what it adds on another.
    return without.total(), (requests_for(world, pr) - without).total()


def main():
    found = defaultdict(list)
    with new_world() as world:
        world.slack.burst = None
        question = world.repo.open_issue("A question")
        for number in range(ROUNDS):
            world.play(jobs())
            for _ in range(COMMENTS):
                question.comment("bystander", "Me too")
            for kind, outcomes in turns(number):
                name = f"dev-{len(world.repo.pulls)}"
                pr = world.repo.open_pr(name, files={f"core/{name}.py": ""})
                world.repo.run(pr, outcomes)
                found[kind].append(measure(world, pr))
                world.follow(pr)
    print(f"{'':38} without  added")
    for kind, counts in found.items():
        without, added = map(mean, zip(*counts, strict=True))
        print(f"{kind:38} {without:7.1f} {added:6.1f}")
    green = [added for _, added in found.pop("green")]
    red = [added for counts in found.values() for _, added in counts]
    print(f"added to a red reconcile: {mean(red):.1f} on average, at most {max(red)}")
    return 0 if mean(red) <= MAX_ADDED and not any(green) else 1


if __name__ == "__main__":
    sys.exit(main())
