"""Routes for runs, jobs, logs and artifacts."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

from ..server import Response
from . import shapes
from .actions import expired, pending
from .checks import Check, Status
from .routing import error, found, invalid, route

MAX_FILTERED_RUNS = 1000


def _run(call, id, attempt=None):
    run = found(call.repo.runs.get(int(id)))
    if attempt is not None:
        found(run.starts.get(int(attempt)))
    return run


def _job(call, id):
    return found(call.repo.jobs.get(int(id)))


@lru_cache(4096)
def _compare(time, bound):
    """Return -1, 0 or 1. A bare date stands for its whole day."""
    try:
        limit = datetime.fromisoformat(bound)
    except ValueError:
        raise invalid("created", f"{bound} is not a date") from None
    limit = limit.replace(tzinfo=limit.tzinfo or UTC)
    if "T" not in bound:
        time, limit = time.astimezone(UTC).date(), limit.date()
    return (time > limit) - (time < limit)


def _created_in(run, span):
    if ".." in span:
        bounds = zip((">=", "<="), span.split(".."), strict=True)
        return all(bound == "*" or _created_in(run, sign + bound) for sign, bound in bounds)
    bound = span.lstrip("<>=")
    return "<=>"[_compare(run.created_at, bound) + 1] in (span.removesuffix(bound) or "=")


_RUN_FILTERS = {
    "branch": lambda run, value: run.branch == value,
    "event": lambda run, value: run.trigger == value,
    "status": lambda run, value: value in run.state(),
    "head_sha": lambda run, value: run.commit.sha == value,
    "actor": lambda run, value: run.commit.author == value,
    "created": _created_in,
}


@route("GET R/actions/runs", "actions")
@route("GET R/actions/workflows/{s}/runs", "actions")
def list_runs(call, workflow=None):
    runs = list(reversed(call.repo.runs.values()))
    if workflow:
        runs = [run for run in runs if run.workflow == get_workflow(call, workflow)["name"]]
    filters = _RUN_FILTERS.keys() & call.query.keys()
    for name in filters:
        runs = [run for run in runs if not run.stale and _RUN_FILTERS[name](run, call.query[name])]
    return call.page(runs, shapes.run, "workflow_runs", MAX_FILTERED_RUNS if filters else None)


@route("GET R/actions/workflows", "actions")
def list_workflows(call):
    workflows = [shapes.workflow(call.repo, name) for name in call.repo.workflows]
    return call.page(workflows, key="workflows")


@route("GET R/actions/workflows/{s}", "actions")
def get_workflow(call, key):
    names = (name for name, id in call.repo.workflows.items() if key in (str(id), f"{name}.yml"))
    return shapes.workflow(call.repo, found(next(names, None)))


@route("GET R/actions/runs/{n}", "actions")
@route("GET R/actions/runs/{n}/attempts/{n}", "actions")
def get_run(call, id, attempt=None):
    return shapes.run(_run(call, id, attempt), attempt and int(attempt))


@route("GET R/actions/runs/{n}/jobs", "actions")
@route("GET R/actions/runs/{n}/attempts/{n}/jobs", "actions")
def list_jobs(call, id, attempt=None):
    run = _run(call, id, attempt)
    every = attempt is None and call.query.get("filter") == "all"
    jobs = [job for job in run.jobs if every or job.attempt == int(attempt or run.attempt)]
    return call.page(jobs, shapes.job, "jobs")


@route("GET R/actions/jobs/{n}", "actions")
def get_job(call, id):
    return shapes.job(_job(call, id))


@route("GET R/actions/jobs/{n}/logs", "actions")
def get_log(call, id):
    log = _job(call, id).log
    if log is expired:
        raise error(410, "Gone")
    return call.github.storage.redirect(f"/logs/{id}", log)


@route("GET R/commits/{s}/check-runs", "checks")
def list_check_runs(call, sha):
    runs = [run for run in call.repo.runs.values() if run.commit.sha == sha]
    jobs = [job for run in runs for job in run.newest_jobs().values()]
    wanted = [job for job in jobs if call.query.get("status", job.status) == job.status]
    outside = [
        c for c in _newest(call, sha, Check) if call.query.get("status") in (None, c["status"])
    ]
    return call.page([*map(shapes.check_run_of_job, wanted), *outside], key="check_runs")


@route("GET R/commits/{s}/status", "statuses")
def get_combined_status(call, sha):
    return call.page(_newest(call, sha, Status), key="statuses")


def _newest(call, sha, kind):
    on_it = (each for each in call.repo.checks if type(each) is kind and each.commit.sha == sha)
    return list({each.name: each.shape() for each in on_it}.values())


@route("GET R/check-runs/{n}/annotations", "checks")
def list_annotations(call, id):
    common = {"path": ".github", "start_line": 1, "annotation_level": "failure", "title": ""}
    for check in (check for check in call.repo.checks if check.id == int(id)):
        return call.page([common | {"path": path, "message": text} for path, text in check.notes])
    return call.page([common | {"message": text} for text in _job(call, id).outcome.annotations])


@route("GET R/actions/runs/{n}/artifacts", "actions")
def list_artifacts(call, id):
    named = [a for a in _run(call, id).artifacts if call.query.get("name") in (None, a.name)]
    return call.page(named, shapes.artifact, "artifacts")


@route("GET R/actions/artifacts/{n}/zip", "actions")
def get_archive(call, id):
    artifact = found(call.repo.artifacts.get(int(id)))
    if artifact.expired:
        raise error(410, "Artifact has expired")
    return call.github.storage.redirect(f"/artifacts/{id}", artifact.archive)


def _rerun(run, jobs):
    if run.state()[0] != "completed":
        raise error(403, "This workflow is already running")
    if not jobs:
        raise error(403, "This workflow run cannot be retried")
    if run.repo.github.now() > run.created_at + timedelta(days=30):
        raise error(
            403, "Unable to retry this workflow run because it was created over a month ago"
        )
    run.rerun({job.name: pending() for job in jobs})
    return Response({}, 201)


@route("POST R/actions/runs/{n}/rerun-failed-jobs", "actions")
def rerun_failed_jobs(call, id):
    run = _run(call, id)
    jobs = run.newest_jobs().values()
    return _rerun(run, [job for job in jobs if job.conclusion not in ("success", "skipped")])


@route("POST R/actions/jobs/{n}/rerun", "actions")
def rerun_job(call, id):
    job = _job(call, id)
    if job.attempt != job.run.attempt:
        raise error(403, "Only jobs from the current attempt can be re-run")
    return _rerun(job.run, [job])
