"""Made-up outcomes, and a store to put them in."""

import html
import re
from datetime import UTC, datetime, timedelta
from zlib import crc32

import pytest
from msgspec.structs import replace
from sqlalchemy import create_engine, event

from router.deliver.order import Report
from router.model.accounts import CHATS, Account, Delivered, Ping
from router.model.diagnostics import Diagnostics
from router.model.failure import Evidence, Failure, Kind, Verdict
from router.model.history import Sighting
from router.model.ledger import Ledger
from router.model.spans import causes_of
from router.model.targets import DEFAULT_BRANCH, BranchTarget, PullTarget
from router.plan.answers import Act, Answer
from router.plan.decide import decide
from router.plan.notices import Subject
from router.plan.situation import Situation
from router.plan.status import failure_states
from router.reconcile.outcome import outcome_of
from router.rules.schema import Rules, SlackSettings, Team
from router.server.status import StatusStore, status_response
from router.triage.jobs import JobResult, JobState
from router.triage.standing import StandingProblem

NOW = datetime(2026, 3, 17, 15, 30, tzinfo=UTC)
REPO = "example/executorch"
HOME = f"https://github.example/{REPO}"
JOB = "pull / unittest / linux-job"

on_both_databases = pytest.mark.parametrize(
    "store", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)


def ago(**units):
    return NOW - timedelta(**units)


def seconds(moment):
    return int(moment.timestamp())


def new_store(url):
    store = StatusStore(create_engine(url))
    if store.engine.name == "sqlite":
        # Each table and each transaction would wait for the disk.
        event.listen(
            store.engine, "connect", lambda link, _: link.execute("PRAGMA synchronous=OFF")
        )
    store.metadata.create_all(store.engine)
    return store


def failure(name="test_add", team="arm", operator="aten.add.Tensor", **changes):
    path = f"backends/{team or 'misc'}/test/test_ops.py"
    fields = {
        "kind": Kind.TEST,
        "test": f"{path}::{name}",
        "path": path,
        "error_type": "RuntimeError",
        "message": f"Unsupported operator {operator}",
        "operators": (operator,),
        "cause": f"cause-of-{operator}",
        "jobs": (JOB,),
        "verdict": Verdict.NEW,
        "teams": (team,) if team else (),
        "uncovered": not team and changes.get("kind") is not Kind.LINT,
        "reason": f"owners.yaml:6 {team} owns backends/{team}" if team else f"no rule for {path}",
        "evidence": Evidence("the job passed on the merge base", "https://github.example/job/1"),
        "rerun": f"pytest '{path}::{name}'",
    }
    return Failure(**fields | changes)


def told(failures, at):
    return Delivered().plus(Ping(topics=tuple(each.cause for each in failures), at=seconds(at)))


def acked(who, at, note=""):
    return Answer(act=Act.ACK, owner="", who=who, at=at, note=note)


def report(failures, ledger=None, number=1, ack=None, rules=(), situation=(), **subject):
    """What the real plan makes of one job's failures. None of its new pings arrives."""
    fields = {"repo": REPO, "title": "Bump the PyTorch pin", "commit": "5f2c9e1a7b3d" * 3}
    fields["url"] = f"{HOME}/{'issues' if subject.get('is_incident') else 'pull'}/{number}"
    subject = Subject(number=number, **fields | subject)
    names = {"dev-infra", *(team for each in failures for team in each.teams)}
    teams = {n: Team(cc=(f"@{n}-owner",), slack=SlackSettings(channel="C1")) for n in names}
    result = JobResult(
        name=failures[0].jobs[0] if failures else JOB,
        commit=subject.commit,
        state=JobState.FAILED if failures else JobState.OPEN,
        url="https://github.example/job/2",
        failures=tuple(failures),
    )
    situation = Situation(
        subject=subject,
        rules=Rules(teams=teams, **dict(rules)),
        now=seconds(NOW),
        ledger=ledger or Ledger(),
        repository_url=HOME,
        rules_url=f"{HOME}/blob/main/owners.yaml",
        **dict(situation),
    )
    plan = decide([result], situation)
    if ack:
        ack = replace(ack, causes=frozenset(causes_of(*failures)), url=subject.url)
        notices = [replace(n, answers=(replace(ack, owner=n.owner),)) for n in plan.notices]
        plan = replace(plan, notices=notices)
    return Report(
        subject=plan.subject,
        notices=tuple(plan.notices),
        ledger=plan.ledger,
        job_urls=plan.job_urls,
        states=failure_states(plan, plan.ledger, dry_run=False),
    )


def pinged(failures, at=NOW, ack=None, slack=True, **subject):
    """A report in which each team was pinged for all of its failures."""
    teams = {team: [] for each in failures for team in each.teams}
    for each in failures:
        for team in each.teams:
            teams[team].append(each)
    accounts = {
        team: Account(github=told(owed, at), slack=told(owed, at) if slack else Delivered())
        for team, owed in teams.items()
    }
    situation = {"chats_off": () if slack else CHATS}
    return report(failures, Ledger(accounts=accounts), ack=ack, situation=situation, **subject)


def repository_id(name):
    return crc32(name.encode())


def record(store, one, at=NOW, **outcome):
    target = (
        BranchTarget(one.subject.repo)
        if one.subject.is_incident
        else PullTarget(one.subject.repo, one.subject.number)
    )
    home = {"repository_url": HOME, "repository_id": repository_id(one.subject.repo)}
    if one.subject.is_incident:
        home |= {"branch": "main", "watched_as": DEFAULT_BRANCH}
    whole = outcome_of([one], (), Diagnostics())
    store.record(target, replace(whole, states=one.states, **home | outcome), at)


def markup(store, **query):
    return status_response(store, query, NOW, ()).body.decode()


def text(page):
    """What a reader sees, on one line."""
    body = page[page.index("<main") :]
    body = re.sub(r"</?(?:a|span|strong|code|q|wbr)\b[^>]*>", "", body)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def shown(store, **query):
    return text(markup(store, **query))


def listed(store, **query):
    """The ids of the failures on one page."""
    return re.findall(r"[?;]failure=(\w+)", markup(store, **query))


def detail(store, **query):
    (only,) = listed(store, **query)
    return shown(store, failure=only)


def standing(pattern, one, times, *, since, last, url, issue):
    sighting = Sighting(failure=one, commit="", at=last, since=since, url=url)
    link = (issue, f"{HOME}/issues/{issue}")
    return StandingProblem(pattern=pattern, sightings=(sighting,), times=times, issue=link)
