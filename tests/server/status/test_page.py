"""What the page says, and how it takes its query string."""

import html
import re
from urllib.parse import parse_qsl

import pytest

from router.model.failure import Evidence, Kind, Verdict
from router.model.ledger import Account, Delivered, Ledger, Ping
from router.plan.notices import Ack, Decision, Reason
from router.server.status import FailedWork, status_response
from router.server.status.wording import duration
from tests.server.status import showcase
from tests.server.status.samples import (
    NOW,
    ago,
    detail,
    failure,
    listed,
    markup,
    notice,
    on_both_databases,
    pinged,
    record,
    report,
    seconds,
    shown,
    text,
    told,
)

ADD = failure()


def links(page, pattern):
    """The query of each link that matches, with the link's text."""
    found = re.findall(rf'href="\?([^"#]*)[^"]*"[^>]*>({pattern})</a>', page)
    return [(dict(parse_qsl(html.unescape(query))), label) for query, label in found]


def test_an_empty_store_says_that_nothing_is_failing(store):
    assert "Nothing is failing." in shown(store)
    assert "Failed work" not in shown(store)


def test_teams_show_their_count_age_and_answers(store):
    showcase.fill(store)
    assert "arm 18 3h 24m 14 waiting 4 acknowledged qualcomm 6 2d 4h" in shown(store)
    assert "Unowned 1 5h 1 not pinged" in shown(store)


@on_both_databases
def test_every_count_links_to_that_many_failures(store):
    showcase.fill(store)
    counts = links(markup(store), r"\d+(?: [a-z ]+)?")
    assert len(counts) == 27
    for query, label in counts:
        assert len(listed(store, **query)) == int(label.split()[0]), query


@on_both_databases
def test_paging_reaches_every_failure_and_operator_once(store):
    for number in (1, 2):
        many = [failure(f"test_{n}", operator=f"aten.op{n % 30}") for n in range(70)]
        record(store, pinged(many, number=number))
    ids = [each for page in "123" for each in listed(store, page=page)]
    assert len(ids) == len(set(ids)) == 140
    pages = [markup(store, operator_page=page) for page in "123"]
    operators = [query["operator"] for page in pages for query, _ in links(page, r"aten\.<wbr>\w+")]
    assert sorted(operators) == sorted(f"aten.op{n}" for n in range(30))
    assert listed(store, page="9" * 100) == listed(store, page="3")


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({"q": " ÄRGER  unsupported "}, 1),
        ({"q": "#2"}, 1),
        ({"q": "%"}, 1),
        ({"q": "test_a_d"}, 0),
        ({"q": "test_\0add"}, 2),
        ({"repo": "Example/Other"}, 1),
        ({"verdict": "FLAKY"}, 1),
        ({"team": "vulkan", "verdict": "flaky"}, 0),
        ({"team": "nobody"}, 0),
        ({"team": "", "page": "", "utm_source": "chat"}, 3),
    ],
)
@on_both_databases
def test_filters_narrow_the_list(store, query, count):
    record(store, pinged([ADD, failure("test_Ärger[5%]", verdict=Verdict.FLAKY)]))
    record(store, pinged([failure(team="vulkan")], number=2, repo="example/other"))
    assert len(listed(store, **query)) == count
    assert f"Open failures {count} " in shown(store, **query)


@pytest.mark.parametrize(
    ("query", "status", "message"),
    [
        *(({"page": v}, 400, "a whole number from 1 up") for v in ("0", "-1", "x", "²", "1.5")),
        ({"operator_page": "9" * 5000}, 400, "“operator_page” is too long"),
        ({"state": "<b>"}, 400, "“state” cannot be “<b>”. Use one of: waiting, acknowledged"),
        ({"verdict": "old"}, 400, "Use one of: new, unknown"),
        ({"failure": "gone\0\ud800"}, 404, "It may have been fixed"),
    ],
)
def test_a_bad_query_gets_a_clear_page(store, query, status, message):
    assert status_response(store, query, NOW, ()).status_code == status
    assert message in shown(store, **query)


def test_a_pinged_failure_shows_the_rule_evidence_times_and_answer(store):
    ack = Ack("arm-owner", seconds(ago(hours=1)), "a fix is in the works")
    record(store, pinged([ADD], ago(hours=2), ack))
    page = detail(store)
    assert "Verdict New: the job passed on the merge base" in page
    assert "Rule owners.yaml:6 arm owns backends/arm" in page
    assert "GitHub Pinged 2026-03-17 13:30 UTC (2h ago)" in page
    assert "by arm-owner, 2026-03-17 14:30 UTC (1h ago) a fix is in the works" in page


@pytest.mark.parametrize(
    ("one", "expected"),
    [
        (notice("arm", [ADD], Reason.DRAFT), "GitHub Not pinged: the pull request is a draft"),
        (notice("arm", [ADD], Reason.MUTED, muted=True), "arm Muted GitHub Not pinged: muted"),
        (
            notice("arm", [ADD], slack=Decision(Reason.NO_CHANNEL)),
            "Slack Not pinged: no Slack chan",
        ),
        (
            notice("arm", spared=((Reason.BROKEN_TRUNK, ADD),), ack=Ack("arm-owner", 1)),
            "arm Not pinged Earns no ping already failing on trunk",
        ),
        (
            notice("arm", [ADD], github=Decision(Reason.NEW_CAUSE, Ping(topics=(ADD.cause,)))),
            "GitHub Not pinged: a ping is due, but has not been delivered",
        ),
    ],
)
def test_a_failure_without_a_ping_says_why(store, one, expected):
    record(store, report([ADD], [one]))
    assert expected in detail(store)
    assert "0 pings" in shown(store)


def test_a_ping_for_another_cause_does_not_count_for_this_one(store):
    ledger = Ledger(accounts={"arm": Account(github=told([failure(operator="other")], NOW))})
    record(store, report([ADD], [notice("arm", [ADD], Reason.PING_LIMIT)], ledger))
    assert "Not pinged: already pinged three times here Pinged for something else" in detail(store)


def test_an_infrastructure_fault_informs_its_team_and_awaits_no_answer(store):
    fault = failure(team="infra", kind=Kind.INFRA, verdict=Verdict.INFRA)
    heard = Delivered().plus(Ping(topics=("infra",), at=seconds(NOW)))
    notices = [notice("infra", spared=((Reason.INFRA, fault),))]
    record(store, report([fault], notices, Ledger(accounts={"infra": Account(slack=heard)})))
    assert "infra Informed No further ping a runner or network fault Slack Pinged" in detail(store)


def test_lint_is_the_authors_and_does_not_count_as_unowned(store):
    record(store, report([failure(team=None), failure("E501", None, kind=Kind.LINT)]))
    assert "no rule names an owner" in detail(store, team="(unowned)")
    assert "for the author to fix" in detail(store, team="(author)")


def test_the_fallback_of_a_shared_fault_is_no_backend(store):
    notices = [notice("arm", spared=((Reason.SHARED_FAULT, ADD),)), notice("dev-infra", [ADD])]
    record(store, report([ADD], notices))
    assert "Operator arm aten.add.Tensor 1 Failures" in shown(store)
    assert "a shared fault that hits many teams" in detail(store, team="dev-infra")


@pytest.mark.parametrize("url", ["javascript:alert(1)", "//example.com", "data:text/html,x", None])
def test_only_web_addresses_become_links(store, url):
    record(store, pinged([failure(evidence=Evidence("the proof", url))]))
    assert ": the proof</dd>" in markup(store, failure=listed(store)[0])


def test_failed_work_is_listed_without_its_secrets(store):
    work = [FailedWork("o/r#7", "refused ghp_" + "a1" * 18 + "\ud800", ago(minutes=5))]
    assert "o/r#7 5m ago refused *** " in text(status_response(store, {}, NOW, work).body.decode())


@pytest.mark.parametrize(
    ("length", "words"),
    [(-5, "<1m"), (59, "<1m"), (60, "1m"), (3600, "1h"), (5400, "1h 30m"), (90_060, "1d 1h")],
)
def test_durations_show_their_two_largest_units(length, words):
    assert duration(length) == words
