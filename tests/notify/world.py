"""A repository with three teams on the fake GitHub and Slack, and ways to run the product on it."""

import json
import os
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from router.model.targets import BranchTarget, PullTarget
from router.reconcile import Runtime, reconcile, reconcile_and_follow_up
from tests.fakes import Clock, FakeGitHub, FakeSlack, passed
from tests.forked import run_module

NAME = "acme/widgets"
RULES = """\
version: 1
fallback: dev-infra
infra: dev-infra
ignore_jobs: [strict-gate]
teams:
  arm:
    paths: [backends/arm]
    self_contained: true
    tests: [arm]
    jobs: [arm]
    cc: [arm-one, arm-two]
    slack: {channel: C00000ARM, mentions: [S00000ARM]}
  xnnpack:
    paths: [backends/xnnpack]
    jobs: [xnnpack]
    cc: [xnn-one]
    slack: {channel: C00000XNN, mentions: [U00000XNN]}
  qualcomm:
    paths: [backends/qualcomm]
    jobs: [qnn]
    cc: [qnn-one]
  dev-infra:
    cc: [infra-one]
    slack: {channel: C0000INFRA}
"""
ARM = ["@arm-one", "@arm-two"]
ARM_TEST = "backends/arm/test/test_ops.py::test_abs"
XNN_TEST = "backends/xnnpack/test/test_ops.py::test_sigmoid"
QNN_TEST = "backends/qualcomm/test/test_ops.py::test_conv"
FILES = {
    "CODEOWNERS": "/backends/transforms @transforms-one @transforms-two\n",
    "core/graph.py": "",
    "backends/arm/ops.py": "",
    "backends/transforms/test/test_fuse.py": "",
    **{test.partition("::")[0]: "" for test in (ARM_TEST, XNN_TEST, QNN_TEST)},
}
EXIT = "##[error]Process completed with exit code 1.\n"
WRAPPER = f"RuntimeError: Command docker exec -t 0123456789ab /exec failed with exit code 1\n{EXIT}"
LOST_RUNNER = "##[error]The runner has received a shutdown signal.\n"
LINT = f">>> Lint for backends/arm/ops.py:\n\n  Warning (FLAKE8) F401\n    'os' is unused\n\n{EXIT}"


def unknown_operator(name="aten.abs.default"):
    return f"RuntimeError: Unknown operator <EdgeOpOverload: {name}> for TOSA : TOSA-1.0+FP"


def log(*failures):
    """The end of a pytest log, in pytest's format. Each failure is a test id and its error."""
    lines = [f"FAILED {test} - {error}" for test, error in failures]
    banner = "=========== short test summary info ==========="
    return "\n".join([banner, *lines, f"=== {len(lines)} failed in 1.00s ===", WRAPPER])


ARM_LOG = log((ARM_TEST, unknown_operator()))
XNN_LOG = log((XNN_TEST, "ValueError: sigmoid takes one input"))
COLLECTION_ERROR = log((XNN_TEST.partition("::")[0], "ImportError: no")).replace("FAILED", "ERROR")


def raised(test, path, error="ValueError: bad stride"):
    """A log in pytest's format, with a traceback that ends in `path`."""
    file, _, name = test.partition("::")
    section = f"{file}:3: in {name}\n    run()\n{path}:9: in lower\n    check()\nE   {error}\n"
    return f"{' FAILURES ':=^40}\n{f' {name} ':_^40}\n{section}{log((test, error))}"


def word(number):
    """Distinct for each number, and not a number, which a cause would ignore."""
    return "".join("ghijklmnop"[int(digit)] for digit in str(number))


def target_of(pr):
    return PullTarget(NAME, pr.number) if pr else BranchTarget(NAME)


class World:
    def __init__(self, github, slack, clock):
        self.github, self.slack, self.clock = github, slack, clock
        self.repo = github.repo(NAME, files={**FILES, "owners.yaml": RULES})
        self.arm = slack.channel("arm", id="C00000ARM")
        self.xnn = slack.channel("xnnpack", id="C00000XNN")
        self.infra = slack.channel("infra", id="C0000INFRA")
        self.slept = []
        self.environment = {
            "GITHUB_TOKEN": github.token,
            "GITHUB_API_URL": github.url,
            "SLACK_BOT_TOKEN": slack.token,
            "SLACK_API_URL": slack.url,
        }

    @property
    def issues(self):
        """All but the CI health issue."""
        return [issue for issue in self.repo.issues if issue.title != "CI health"]

    @property
    def health(self):
        (issue,) = (issue for issue in self.repo.issues if issue.title == "CI health")
        return issue

    def rules(self, top="", **teams):
        """Adds lines at the top level, and to teams."""
        text = RULES.replace("teams:\n", f"{top}\nteams:\n")
        for team, line in teams.items():
            text = text.replace(f"  {team}:\n", f"  {team}:\n    {line}\n")
        self.repo.commit({"owners.yaml": text})

    def trunk(self, jobs, message="Change something", author="merge[bot]", **options):
        """A new commit on main, with a run. A bot's break mentions no author."""
        self.clock.advance(60)
        return self.repo.run(self.repo.commit(message=message, author=author), jobs, **options)

    def pull(self, jobs=None, base=None, **options):
        """A pull request whose jobs passed on its merge base, unless `base` says otherwise."""
        if jobs and base != {}:
            self.trunk(base or {name: passed() for name in jobs})
        pr = self.repo.open_pr(**{"files": {"core/graph.py": "changed"}, **options})
        pr.run = self.repo.run(pr, jobs) if jobs else None
        return pr

    def stranger(self, jobs, **options):
        """A reconciled pull request that shares neither author nor file with any other."""
        number = len(self.repo.threads)
        self.clock.advance(60)
        pr = self.repo.open_pr(
            **{"author": f"dev-{number}", "files": {f"core/{number}.py": ""}, **options}
        )
        pr.run = self.repo.run(pr, jobs)
        pr.outcome = self.follow(pr)
        return pr

    def play(self, *runs):
        """Each on a commit of its own on main, with its event. Returns the commits."""
        commits = []
        for jobs in runs:
            commits.append(self.trunk(jobs).commit.sha)
            assert self.follow().problems == ()
        return commits

    def push(self, pr, jobs, **options):
        pr.push(**options)
        pr.run = self.repo.run(pr, jobs)

    def catch_up_with_real_time(self):
        """For commands that run as processes, and read the real clock."""
        self.clock.now = datetime.now(UTC) - timedelta(hours=1)

    def runtime(self, **options):
        def sleep(seconds):
            self.slept.append(seconds)
            self.clock.advance(seconds)

        defaults = {"send": True, "clock": self.clock, "sleep": sleep}
        return Runtime(environment=self.environment, **{**defaults, **options})

    def notify(self, pr=None, clicks=(), **options):
        """A fresh process's reconcile of a pull request, or of trunk."""
        self.clock.advance(5)
        return reconcile(self.runtime(**options), target_of(pr), clicks=clicks)

    def follow(self, pr=None, run=None, **options):
        """The same as the command line does it, with the reconciles that follow from it."""
        self.clock.advance(5)
        runtime = self.runtime(**options)
        run = run and runtime.repository(NAME).run(run.id)
        return reconcile_and_follow_up(runtime, target_of(pr), run=run)

    def pinged(self):
        """Every handle that was notified anywhere on GitHub, with repeats."""
        return [handle for thread in self.repo.threads.values() for handle in thread.notified]

    def verdicts(self, pr):
        return {f.test or f.jobs[0]: f.verdict for f in self.notify(pr).failures}

    def run(self, *arguments, module="router", **environment):
        self.slack.burst = None
        variables = {"PATH": os.environ["PATH"], **self.environment, **environment}
        return run_module(module, [*map(str, arguments)], variables)

    def cli(self, command, *arguments, **environment):
        return self.run(command, "--repo", NAME, *arguments, **environment)

    def writes(self):
        posts = [r for r in self.slack.requests if "chat." in r.path]
        return [r for r in self.github.requests if r.method != "GET"] + posts


def summary(pr):
    return next(c for c in pr.comments if c.body.startswith("<!-- owner-router")).body


def said(message):
    return json.dumps([message.text, message.blocks], ensure_ascii=False)


def reason(outcome, owner, where="github"):
    notices = (notice for report in outcome.reports for notice in report.notices)
    return next(n for n in notices if n.owner == owner).decisions[where].reason


@contextmanager
def new_world():
    clock = Clock()
    with FakeGitHub(clock=clock) as github, FakeSlack(clock=clock) as slack:
        yield World(github, slack, clock)
