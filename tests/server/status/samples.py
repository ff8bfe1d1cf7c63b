"""Made-up outcomes, and a store to put them in."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import create_engine

from router.deliver.order import Report
from router.model.failure import Evidence, Failure, Kind, Verdict
from router.model.ledger import Account, Delivered, Destination, Ledger, Ping
from router.plan.notices import Decision, Notice, Reason, Subject
from router.reconcile.outcome import Outcome, Target
from router.server.status import StatusStore, status_response

NOW = datetime(2026, 3, 17, 15, 30, tzinfo=UTC)
REPO = "example/executorch"
JOB = "pull / unittest / linux-job"

on_both_databases = pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)


def ago(**units):
    return NOW - timedelta(**units)


def seconds(moment):
    return int(moment.timestamp())


def new_store(url):
    store = StatusStore(create_engine(url))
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
        "reason": f"owners.yaml:6 {team} owns backends/{team}" if team else f"no rule for {path}",
        "evidence": Evidence("the job passed on the merge base", "https://github.example/job/1"),
        "rerun": f"pytest '{path}::{name}'",
    }
    return Failure(**fields | changes)


def notice(owner, owed=(), reason=Reason.ALREADY_TOLD, **changes):
    decisions = {where: changes.pop(where, Decision(reason)) for where in Destination}
    fields = {"decisions": decisions, "cc": (f"@{owner}-owner",)}
    return Notice(owner=owner, owed=tuple(owed), **fields | changes)


def told(failures, at):
    return Delivered().plus(Ping(topics=tuple(each.cause for each in failures), at=seconds(at)))


def report(failures, notices=(), ledger=None, number=1, **subject):
    fields = {"repo": REPO, "title": "Bump the PyTorch pin", "commit": "5f2c9e1a7b3d" * 3}
    fields["url"] = f"https://github.example/{REPO}/pull/{number}"
    return Report(
        subject=Subject(number=number, **fields | subject),
        failures=tuple(failures),
        notices=tuple(notices),
        ledger=ledger or Ledger(),
        job_urls={JOB: "https://github.example/job/2"},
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
    notices = [notice(team, owed, ack=ack) for team, owed in teams.items()]
    return report(failures, notices, Ledger(accounts=accounts), **subject)


def record(store, one, at=NOW, **outcome):
    target = Target(one.subject.repo, one.subject.number)
    store.record(target, Outcome(reports=(one,), **outcome), at)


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
