"""Runs the example workflow in this process, on a simulated clock.

It follows the file's triggers, conditions, matrix and inputs, and gives each job a fresh runtime
and a token with only that job's permissions. `test_act.py` runs the same file for real.
"""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from router.action import run_action
from router.model.errors import RouterError
from tests.action.expressions import expand, holds
from tests.fakes.github import webhooks

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "examples/workflow.yml").read_text()
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
SCHEDULE = ("schedule", {})


def pushed(repo):
    """The event for the default branch's newest commit."""
    return "push", webhooks.payload(repo, None, "someone", {"after": repo.head})


@dataclass
class JobRun:
    name: str
    group: str
    succeeded: bool
    outputs: dict
    summary: str
    printed: str

    @property
    def targets(self):
        return json.loads(self.outputs["targets"])


class Workflow:
    def __init__(self, world, text=EXAMPLE, names=None):
        """`names` replaces the CI workflows that the file names."""
        self.world, self.file = world, yaml.load(text, yaml.CSafeLoader)
        # YAML 1.1 reads the key `on` as true.
        self.triggers = self.file[True]
        if names:
            self.triggers["workflow_run"]["workflows"] = list(names)

    @property
    def hours_between_schedules(self):
        (entry,) = self.triggers["schedule"]
        return int(entry["cron"].split()[1].removeprefix("*/"))

    def is_triggered_by(self, event):
        name, payload = event
        if name not in self.triggers:
            return False
        wanted = self.triggers[name]
        if name == "workflow_run" and not any(
            fnmatchcase(payload["workflow"]["name"], pattern) for pattern in wanted["workflows"]
        ):
            return False
        return not payload.get("action") or payload["action"] in wanted["types"]

    def run(self, event, cancels=lambda target: False, before_notify=lambda: None):
        """Returns the jobs that ran. GitHub `cancels` those that others displace in their group."""
        if not self.is_triggered_by(event):
            return []
        context = {
            "github": {"event_name": event[0], "event": event[1]},
            "secrets": {"SLACK_BOT_TOKEN": self.world.slack.token},
            "needs": {},
        }
        # GitHub lists these runs among the others, even one whose jobs are all skipped.
        repo = self.world.repo
        own = repo.run(repo.head, {}, workflow=self.file["name"], event=event[0])
        context["github"]["run_id"], ran, dropped = own.id, [], []
        for name, job in self.file["jobs"].items():
            is_ready = "needs" not in job or job["needs"] in context["needs"]
            if is_ready and holds(job.get("if", "true"), context):
                rows = _matrix(job, context)
                if "needs" in job:
                    before_notify()
                dropped += [row for row in rows if row and cancels(row["matrix"]["target"])]
                ran += [self._job(name, job, context | row) for row in rows if row not in dropped]
                if ran[-1].succeeded:
                    context["needs"][name] = {"result": "success", "outputs": ran[-1].outputs}
        succeeded = all(job.succeeded for job in ran)
        own.forced_conclusion = "skipped" if not ran else "success" if succeeded else "failure"
        own.forced_conclusion = "cancelled" if dropped else own.forced_conclusion
        return ran

    def _job(self, name, job, context):
        world, (step,) = self.world, job["steps"]
        token = world.github.add_token(kind="actions", permissions=job["permissions"])
        context = context | {"github": context["github"] | {"token": token}}
        given = {key: spec["default"] for key, spec in ACTION["inputs"].items()} | step["with"]
        context["inputs"] = {key: expand(value, context) for key, value in given.items()}
        variables = next(s for s in ACTION["runs"]["steps"] if s.get("id") == "router")["env"]
        with TemporaryDirectory() as folder:
            event, output, summary = (Path(folder, file) for file in ("event", "output", "summary"))
            event.write_text(json.dumps(context["github"]["event"]))
            output.touch()
            summary.touch()
            environment = {
                "GITHUB_API_URL": world.github.url,
                "SLACK_API_URL": world.slack.url,
                "GITHUB_REPOSITORY": world.repo.full_name,
                "GITHUB_RUN_ID": str(context["github"]["run_id"]),
                "GITHUB_EVENT_NAME": context["github"]["event_name"],
                "GITHUB_EVENT_PATH": str(event),
                "GITHUB_OUTPUT": str(output),
                "GITHUB_STEP_SUMMARY": str(summary),
            } | {key: expand(value, context | {"steps": {}}) for key, value in variables.items()}
            succeeded, printed = self._step(environment)
            written = dict(line.split("=", 1) for line in output.read_text().splitlines())
            context["steps"] = {step.get("id"): {"outputs": written}}
            outputs = {key: expand(value, context) for key, value in job.get("outputs", {}).items()}
            group = expand(job.get("concurrency", {}).get("group", ""), context)
            return JobRun(name, group, succeeded, outputs, summary.read_text("utf-8"), printed)

    def _step(self, environment):
        printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with redirect_stdout(printed), redirect_stderr(printed):
            try:
                # Jobs run side by side, so one that waits holds nobody else's clock back.
                run_action(environment, clock=self.world.clock, sleep=lambda seconds: None)
                succeeded = True
            except RouterError as error:
                print(error)
                succeeded = False
            except SystemExit as stop:
                succeeded = not stop.code
        return succeeded, printed.buffer.getvalue().decode()


def _matrix(job, context):
    if "strategy" not in job:
        return [{}]
    ((key, values),) = job["strategy"]["matrix"].items()
    return [{"matrix": {key: value}} for value in json.loads(expand(values, context))]
