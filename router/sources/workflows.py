"""Reads GitHub Actions workflow files: their jobs, and the names that those have in a run."""

import glob
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice, product
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct, field

from router.model.failure import Problem

WORKFLOWS_FOLDER = ".github/workflows"
# GitHub Docs, "Actions limits": a matrix makes at most 256 jobs.
MAX_MATRIX_JOBS = 256
MAX_WORKFLOW_BYTES = 1_000_000
# GitHub Docs, "Workflow syntax": the default of `timeout-minutes`.
DEFAULT_TIMEOUT_MINUTES = 360

# It leaves every value as text, so the key `on` does not become True nor 3.10 a number.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}")
# Other jobs' results come from `needs`, from GitHub's API, or from their test reports.
_READS_RESULTS = re.compile(
    r"(?i)tojson\(needs\)|needs(?:\.[\w*-]+|\[[^\]]+\])\.result"
    r"|workflow.conclusion|gh run view|test-report"
)
_RUNS_AFTER_FAILURE = re.compile(r"(?:always|cancelled|failure)\(\)")
_ONLY_ECHOES = re.compile(r"(?:echo\b[^;&|]*|exit \d+|true|false|#.*)?")


class WorkflowJob(Struct, frozen=True):
    """One entry under a workflow's `jobs:`."""

    # As `jobs` rules see them, "CI / test (3.12)": one for each combination of the matrix.
    names: tuple[str, ...]
    # The commands, inputs and working directories of its steps.
    script: str
    # It only reports on the jobs that it `needs`.
    is_gate: bool = False


class WorkflowFile(Struct, frozen=True):
    path: str
    # What GitHub shows, and `workflow_run` triggers list: its `name`, or else its path.
    name: str
    # The events under `on:`.
    triggers: tuple[str, ...]
    jobs: tuple[WorkflowJob, ...]

    @property
    def has_runs(self) -> bool:
        """False for a reusable workflow, whose jobs run only as part of its callers."""
        return self.triggers != ("workflow_call",)


class DeclaredJob(Struct, frozen=True, omit_defaults=True):
    """What a workflow's file says about how a job can end."""

    key: str
    # Its name as a glob, with "*" for each expression.
    pattern: str
    needs: tuple[str, ...] = ()
    # None where an expression or a called workflow sets it.
    timeout_minutes: float | None = DEFAULT_TIMEOUT_MINUTES
    # It sets `continue-on-error`.
    may_fail: bool = False
    calls_workflow: bool = False
    # None for a job that is no gate.
    gate_script: str | None = None


class DeclaredJobs(Struct, frozen=True):
    """The jobs of one workflow file, found by the names that they have in a run."""

    jobs: tuple[DeclaredJob, ...] = ()

    def find(self, name: str | None) -> DeclaredJob | None:
        """The entry for a job's name in a run, which may end in a matrix's values or a callee."""
        fitting = (
            job
            for job in self.jobs
            if any(fnmatchcase(name or "", job.pattern + end) for end in ("", " (*", " / *"))
        )
        return max(fitting, key=lambda job: len(job.pattern), default=None)

    def needs(self, job: DeclaredJob, name: str | None) -> bool:
        """Whether `job` waits for the job of this name, directly or through others."""
        needed, other = set(job.needs), self.find(name)
        while more := {key for j in self.jobs if j.key in needed for key in j.needs} - needed:
            needed |= more
        return other is not None and other.key in needed


class _StepEntry(Struct, rename="kebab"):
    run: str = ""
    uses: str = ""
    condition: str = field(name="if", default="")
    env: Any = None
    working_directory: str = ""
    inputs: Any = field(name="with", default=None)


class _JobEntry(Struct, rename="kebab"):
    name: str = ""
    needs: str | list[str] = []
    uses: str = ""
    timeout_minutes: str = ""
    continue_on_error: str = "false"
    condition: str = field(name="if", default="")
    env: Any = None
    strategy: Any = None
    defaults: Any = None
    steps: list[_StepEntry] = []
    inputs: Any = field(name="with", default=None)


class _WorkflowYaml(Struct):
    on: str | list[str] | dict[str, Any]
    jobs: dict[str, _JobEntry]
    name: str = ""


def read_workflows(root: Path) -> tuple[list[WorkflowFile], list[Problem]]:
    """The workflows in order of their paths, and the files that could not be read."""
    workflows, problems = [], []
    for file in sorted((root / WORKFLOWS_FOLDER).glob("*.y*ml")):
        path = f"{WORKFLOWS_FOLDER}/{file.name}"
        try:
            if file.stat().st_size > MAX_WORKFLOW_BYTES:
                raise ValueError(f"it is larger than {MAX_WORKFLOW_BYTES:,} bytes")
            document = yaml.load(file.read_bytes(), _LOADER)
            workflows.append(_workflow(path, msgspec.convert(document, _WorkflowYaml)))
        except (OSError, ValueError, RecursionError, yaml.YAMLError, msgspec.DecodeError) as error:
            cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
            problems.append(Problem(path, f"not a readable workflow, so it is left out: {cause}"))
    return workflows, problems


def declared_jobs(data: bytes) -> DeclaredJobs:
    """The jobs of a workflow's file, or none if it is invalid."""
    try:
        document = yaml.load(data[:MAX_WORKFLOW_BYTES], _LOADER)
        jobs = msgspec.convert(_mapping(document).get("jobs"), dict[str, _JobEntry])
    except (RecursionError, yaml.YAMLError, msgspec.DecodeError):
        return DeclaredJobs()
    return DeclaredJobs(tuple(_declared(key, job) for key, job in jobs.items()))


def _declared(key: str, job: _JobEntry) -> DeclaredJob:
    minutes = job.timeout_minutes or str(DEFAULT_TIMEOUT_MINUTES)
    if job.uses:
        # A caller cannot set `timeout-minutes`, so called workflows mostly take it as an input.
        inputs = _mapping(job.inputs)
        minutes = str(next((inputs[name] for name in inputs if "timeout" in name.lower()), ""))
    return DeclaredJob(
        key=key,
        pattern="*".join(map(glob.escape, _EXPRESSION.split(job.name or key)[::2])),
        needs=(job.needs,) if isinstance(job.needs, str) else tuple(job.needs),
        timeout_minutes=float(minutes) if re.fullmatch(r"\d{1,5}(\.\d+)?", minutes) else None,
        may_fail=job.continue_on_error.lower() != "false",
        calls_workflow=bool(job.uses),
        gate_script=_script(job) if _is_gate(job) else None,
    )


def _workflow(path: str, file: _WorkflowYaml) -> WorkflowFile:
    name = file.name or path
    jobs = tuple(
        WorkflowJob(
            tuple(f"{name} / {each}" for each in _job_names(key, job)), _script(job), _is_gate(job)
        )
        for key, job in file.jobs.items()
    )
    return WorkflowFile(
        path, name, (file.on,) if isinstance(file.on, str) else tuple(file.on), jobs
    )


def _job_names(key: str, job: _JobEntry) -> list[str]:
    """The job's names in a run. A matrix's values follow a name that has no expression."""
    name = job.name or key
    combinations = _combinations(_mapping(_mapping(job.strategy).get("matrix"))) or [{}]
    if "${{" in name:
        names = [_filled(name, values) for values in combinations]
    else:
        listed = (", ".join(_texts(values)) for values in combinations)
        names = [f"{name} ({values})" if values else name for values in listed]
    return list(dict.fromkeys(names))


def _combinations(matrix: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of a matrix, as in GitHub Docs, "Running variations of jobs in a workflow"."""
    axes = {key: values for key, values in matrix.items() if isinstance(values, list)}
    included, excluded = (map(_mapping, axes.pop(key, ())) for key in ("include", "exclude"))
    rows = islice(product(*axes.values()), MAX_MATRIX_JOBS) if axes else ()
    found = [dict(zip(axes, row, strict=True)) for row in rows]
    for values in excluded:
        found = [row for row in found if any(row.get(key) != values[key] for key in values)]
    added = []
    for values in included:
        fitting = [row for row in found if all(row[k] == values[k] for k in values if k in axes)]
        for row in fitting:
            row.update(values)
        added += [] if fitting else [values]
    return [*found, *added][:MAX_MATRIX_JOBS]


def _filled(name: str, values: dict[str, Any]) -> str:
    """The name with the matrix's values filled in, and "…" for any other expression."""

    def value(expression: re.Match[str]) -> str:
        found: Any = {"matrix": values}
        for key in expression[1].split("."):
            found = _mapping(found).get(key)
        return found if isinstance(found, str) else "…"

    return _EXPRESSION.sub(value, name)


def _is_gate(job: _JobEntry) -> bool:
    """Whether the job waits for others, and then passes their results on or does nothing."""
    if not (job.needs and job.steps):
        return False
    texts = [_script(job), *_texts(job.env)]
    texts += [text for step in job.steps for text in (step.condition, step.uses, *_texts(step.env))]
    if _RUNS_AFTER_FAILURE.search(job.condition) and any(map(_READS_RESULTS.search, texts)):
        return True
    lines = (line.strip() for step in job.steps for line in step.run.splitlines())
    return not any(step.uses for step in job.steps) and all(map(_ONLY_ECHOES.fullmatch, lines))


def _script(job: _JobEntry) -> str:
    texts = [*_texts(job.inputs), *_texts(job.defaults)]
    for step in job.steps:
        texts += [step.run, step.working_directory, *_texts(step.inputs)]
    return "\n".join(dict.fromkeys(texts))


def _texts(mapping: object) -> Iterator[str]:
    """The text values of a mapping, and of the mappings directly in it."""
    for value in _mapping(mapping).values():
        inner = value.values() if isinstance(value, dict) else [value]
        yield from (text for text in inner if isinstance(text, str) and text)


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
