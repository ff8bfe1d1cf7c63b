"""Repositories as a release left them: CI's results, and the posts that it had made by then.

Each scene is played twice. For the recording, the release reconciles after every run, and its
posts are saved. In a test, only CI's part is played again, and the saved posts are put back. So a
scene that has been recorded must not change. To add a release's posts, check it out and run:

    PYTHONPATH=CHECKOUT python tests/notify/released.py NAME
"""

import itertools
import json
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path

from tests.fakes import failed, passed
from tests.notify.world import (
    ARM_LOG,
    ARM_TEST,
    LOST_RUNNER,
    QNN_TEST,
    WRAPPER,
    XNN_LOG,
    XNN_TEST,
    log,
    new_world,
    raised,
)
from tests.saved_posts import restore_posts, save_posts

FOLDER = Path(__file__).parents[1] / "fixtures/markers"
GREEN = {"test-arm": passed()}
BROKEN = {"test-arm": failed(ARM_LOG)}
GENERIC = {"test-arm": failed(WRAPPER)}
MISMATCH = {"test-arm": failed(log((ARM_TEST, "AssertionError: outputs differ by 0.5")))}
# Trunk never runs this job.
WHEEL = {"wheel": failed(log((ARM_TEST, "ModuleNotFoundError: No module named 'gone'")))}


class Stage:
    """Plays CI's part with the same ids, numbers and times, whether or not anything is posted."""

    def __init__(self, world, *, reconciles):
        self.world, self.repo, self.reconciles = world, world.repo, reconciles
        world.github.creation_limits, world.slack.burst = {}, None

    def reconcile(self, pr=None):
        clock, github = self.world.clock, self.world.github
        later, next_id = clock.now + timedelta(minutes=2), github.next_id() + 100
        if self.reconciles:
            assert self.world.follow(pr).problems == ()
        clock.now, github.next_id = later, itertools.count(next_id).__next__

    def trunk(self, *runs, **commit):
        for jobs in runs:
            self.repo.run(self.repo.commit(**commit), jobs)
            self.reconcile()

    def pull(self, jobs, **options):
        """A pull request that shares neither author nor file with any other."""
        number = 10 * (len(self.repo.pulls) + 1)
        files = {f"core/{number}.py": ""}
        pr = self.repo.open_pr(author=f"dev-{number}", files=files, number=number, **options)
        pr.run = self.repo.run(pr, jobs)
        self.reconcile(pr)
        return pr

    def push(self, pr, jobs):
        pr.push()
        pr.run = self.repo.run(pr, jobs)
        self.reconcile(pr)

    def flake(self):
        pr = self.pull(MISMATCH)
        pr.run.rerun(GREEN)
        self.reconcile(pr)

    def by_hand(self, action, pr=None):
        """Does what a person does to a post. The saved posts hold the result."""
        self.world.github.next_id = itertools.count(start := self.world.github.next_id()).__next__
        if self.reconciles:
            action()
        self.world.github.next_id = itertools.count(start + 10).__next__
        self.reconcile(pr)


def pulls(stage):
    """Summaries, a later ping, a reminder, answers, a fix, a draft and a runner's fault."""
    stage.world.rules(arm="labels: [arm]", xnnpack="escalate: {after: 1h, cc: [xnn-lead]}")
    stage.trunk(GREEN | {"other": passed()})
    both = stage.pull(BROKEN)
    stage.push(both, BROKEN | {"other": failed(XNN_LOG)})
    stage.by_hand(lambda: both.comment("arm-one", "/router ack arm reverting"), both)
    stage.world.clock.advance(hours=2)
    stage.reconcile(both)
    fixed = stage.pull({"test-arm": failed(log((f"{ARM_TEST}_fixed", "KeyError: 'a'")))})
    stage.push(fixed, GREEN)
    muted = stage.pull({"other": failed(log((QNN_TEST, "KeyError: 'b'")))})
    stage.by_hand(lambda: muted.comment("qnn-one", "/router mute qualcomm"), muted)
    stage.pull({"other": failed(log((f"{XNN_TEST}_draft", "KeyError: 'c'")))}, draft=True)
    stage.pull({"other": failed(LOST_RUNNER)})


def culprit(stage):
    """A break with a culprit, which a pull request has met."""
    red = {"test-arm": failed(raised(ARM_TEST, "backends/arm/ops.py"))}
    stage.trunk(GREEN)
    stage.repo.commit({"backends/arm/ops.py": "changed"}, "Lower abs", "sam")
    stage.trunk(red, red)
    stage.pull(red)


def reopened(stage):
    stage.trunk(GREEN, BROKEN, BROKEN, GREEN, GREEN, BROKEN, BROKEN)


def mass(stage):
    stage.world.rules("max_teams: 2")
    tests = (ARM_TEST, XNN_TEST, QNN_TEST)
    red = {"test-arm": failed(log(*((test, "OSError: disk is full") for test in tests)))}
    stage.trunk(GREEN, red, red)


def quiet_week(stage):
    stage.world.clock.advance(days=8)
    stage.trunk(GREEN)


def wheel_passes(stage):
    stage.pull({"wheel": passed()})
    stage.reconcile()


# For each kind of issue: one sighting, how many open the issue, and what resolves it.
KINDS = {
    "break": (lambda stage: stage.trunk(BROKEN), 2, lambda stage: stage.trunk(GREEN)),
    "generic": (lambda stage: stage.trunk(GENERIC), 3, lambda stage: stage.trunk(GREEN)),
    "flaky": (Stage.flake, 3, quiet_week),
    "elsewhere": (lambda stage: stage.pull(WHEEL), 2, wheel_passes),
}


def incident(kind, state, stage):
    sighting, times, resolve = KINDS[kind]
    stage.trunk(GREEN)
    for _ in range(times):
        sighting(stage)
    if state == "resolved":
        resolve(stage)
    elif state == "closed":
        stage.by_hand(lambda: stage.world.issues[0].close(by="maintainer"))


SCENES = {scene.__name__: scene for scene in (pulls, culprit, reopened, mass)} | {
    f"{kind}-{state}": partial(incident, kind, state)
    for kind in KINDS
    for state in ("open", "resolved", "closed")
}


def restore(world, file):
    """Returns the stage, on which this release goes on from where the recorded one stopped."""
    stage = Stage(world, reconciles=False)
    SCENES[file.stem](stage)
    restore_posts(json.loads(file.read_text()), world.repo, world.slack)
    stage.reconciles = True
    return stage


if __name__ == "__main__":
    (folder := FOLDER / sys.argv[1]).mkdir(exist_ok=True)
    for name, scene in SCENES.items():
        with new_world() as world:
            scene(Stage(world, reconciles=True))
            saved = save_posts(world.repo, world.slack)
        (folder / f"{name}.json").write_text(json.dumps(saved, indent=1) + "\n")
