"""What the page says, and how it takes its query string."""

import html
import re
from urllib.parse import parse_qsl

import pytest

from router.model.accounts import Account, Delivered, Ping
from router.model.failure import Evidence, Kind, Place, Verdict
from router.model.ledger import Ledger
from router.plan.reasons import Reason
from router.server.status import FailedWork, status_response
from router.server.status.selection import SPANS
from router.server.status.wording import duration
from router.server.sweep import DAY, KEEP_STATUS
from tests.server.status import showcase
from tests.server.status.samples import (
    HOME,
    NOW,
    acked,
    ago,
    detail,
    failure,
    listed,
    markup,
    on_both_databases,
    pinged,
    record,
    report,
    seconds,
    shown,
    text,
    told,
)

ADD, MUL = failure(), failure("test_mul", operator="aten.mul.Tensor")


def links(page, pattern):
    """The query of each link that matches, with the link's text."""
    found = re.findall(rf'href="\?([^"#]*)[^"]*"[^>]*>({pattern})</a>', page)
    return [(dict(parse_qsl(html.unescape(query))), label) for query, label in found]


def test_nothing_is_said_to_be_failing_only_where_events_arrive_and_are_worked_off(store):
    assert "No event has arrived yet" in shown(store)
    assert "Nothing is failing." not in shown(store)
    store.record_event(ago(days=100))
    store.prune(ago(days=90))
    assert "Last event 100d ago" in text(markup(store).replace("<header", "<main"))
    assert "Nothing is failing." in shown(store)
    assert "Failed work" not in shown(store)
    work = [FailedWork("o/r#7", "refused", NOW)]
    assert "Nothing is failing." not in status_response(store, {}, NOW, work).body.decode()


def test_teams_show_their_count_age_and_answers(store):
    showcase.fill(store)
    assert "arm 18 3h 24m 14 waiting 4 acknowledged qualcomm 6 2d 4h" in shown(store)
    assert "Unowned 1 5h 1 not pinged" in shown(store)


@on_both_databases
def test_every_count_links_to_that_many_failures(store):
    showcase.fill(store)
    counts = links(markup(store), r"\d+(?! days)(?: [a-z ]+)?")
    assert len(counts) == 29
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
        ({"q": "example/other#2"}, 1),
        ({"q": "example/other#1"}, 0),
        ({"q": "%"}, 1),
        ({"team": "arm", "operator": "aten.add.Tensor"}, 2),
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
        ({"days": "7"}, 400, "Use one of: 14, 30, 90"),
        ({"verdict": "old"}, 400, "Use one of: new, unknown"),
        ({"failure": "gone\0\ud800"}, 404, "It may have been fixed"),
    ],
)
def test_a_bad_query_gets_a_clear_page(store, query, status, message):
    assert status_response(store, query, NOW, ()).status_code == status
    assert message in shown(store, **query)


def test_a_pinged_failure_shows_the_rule_evidence_times_and_answer(store):
    ack = acked("arm-owner", seconds(ago(hours=1)), "a fix is in the works")
    record(store, pinged([ADD], ago(hours=2), ack))
    page = detail(store)
    assert "Verdict New: the job passed on the merge base" in page
    assert "Rule owners.yaml:6 arm owns backends/arm" in page
    assert "2026-03-17 13:30 UTC (2h ago) Pinged on GitHub and Slack: answered after 1h" in page
    assert "14:30 UTC (1h ago) Acknowledged by arm-owner a fix is in the works" in page


STACKED = {"stack": {7: Ledger(accounts={"arm": Account(github=told([ADD], NOW))})}}
THREE = Delivered(topics=("a",), pings=3, first_at=1, last_at=seconds(NOW))
THRICE = Ledger(accounts={"arm": Account(github=THREE)})


@pytest.mark.parametrize(
    ("one", "name", "evidence"),
    [
        (report([ADD], draft=True), "draft", f"{HOME}/pull/1"),
        (report([ADD], THRICE), "ping_limit", f"{HOME}/pull/1"),
        (report([ADD, MUL], situation=STACKED), "told_in_stack", f"{HOME}/pull/7"),
        (report([ADD], author="arm-owner"), "own_team", f"{HOME}/blob/main/owners.yaml"),
        (report([failure(verdict=Verdict.BROKEN_TRUNK)]), "broken_trunk", "/job/1"),
        (report([failure(verdict=Verdict.ELSEWHERE)]), "elsewhere", "/job/1"),
        (report([failure(team=None)]), "no_owner", f"{HOME}/blob/main/owners.yaml"),
    ],
)
def test_a_silence_has_a_named_reason_and_a_link_to_its_evidence(store, one, name, evidence):
    record(store, one)
    (only,) = listed(store, q="test_add", state="not_pinged")
    reason = html.escape(Reason(name).text).replace("&#x27;", "&#39;")
    link = f'{evidence}" rel="noreferrer">{reason}</a>'
    until = html.escape(Reason(name).silence.until).replace("&#x27;", "&#39;")
    assert f'{link} <code class="name">{name}</code> until {until}' in markup(store, failure=only)
    assert f"{link}, until {until}" in markup(store)
    assert "Acknowledged" not in shown(store, failure=only)


def test_an_infrastructure_fault_informs_its_team_and_awaits_no_answer(store):
    fault = failure(team="dev-infra", kind=Kind.INFRA, verdict=Verdict.INFRA)
    heard = Delivered().plus(Ping(topics=("infra",), at=seconds(NOW)))
    ledger = Ledger(accounts={"dev-infra": Account(slack=heard)})
    record(store, report([fault], ledger, rules={"infra": "dev-infra"}))
    page = detail(store)
    assert "Informed No further ping a runner or network fault infra until the job runs" in page
    assert "Slack Pinged" in page


def test_the_charts_reach_back_as_far_as_pings_are_kept(store):
    assert max(SPANS) * DAY == KEEP_STATUS
    for number, days in enumerate((1, 20, 89), 1):
        record(store, pinged([ADD], ago(days=days), slack=False, number=number))
    spans = links(markup(store), r"\d+ days")
    assert [label for _, label in spans] == ["14 days", "30 days", "90 days"]
    for count, (query, label) in enumerate(spans, 1):
        assert re.search(f"{count} pings? and 0 answers in {label}", shown(store, **query))


def test_lint_is_the_authors_and_does_not_count_as_unowned(store):
    record(store, report([failure(team=None), failure("E501", None, kind=Kind.LINT)]))
    assert "no rule names an owner" in detail(store, team="(unowned)")
    assert "for the author to fix" in detail(store, team="(author)")


def test_the_fallback_of_a_shared_fault_is_no_backend(store):
    both = [ADD, failure(team="vulkan")]
    record(store, report(both, rules={"fallback": "dev-infra", "max_teams": 1}))
    assert "Operator arm vulkan aten.add.Tensor 1 1 Failures" in shown(store)
    assert "a shared fault that hits many teams" in detail(store, team="dev-infra", backend="arm")


@pytest.mark.parametrize("url", ["javascript:alert(1)", "//example.com", "data:text/html,x", None])
def test_only_web_addresses_become_links(store, url):
    record(store, pinged([failure(evidence=Evidence("the proof", url))]))
    assert ": the proof</dd>" in markup(store, failure=listed(store)[0])


def test_the_path_of_the_line_that_raised_cannot_change_its_link(store):
    one = report([failure(raised_at=Place('a b/#?"<x>.py', 7))])
    record(store, one)
    link = f"{HOME}/blob/{one.subject.commit}/a%20b/%23%3F%22%3Cx%3E.py#L7"
    assert f'<a href="{link}"' in markup(store, failure=listed(store)[0])
    record(store, report([failure(raised_at=Place("../../../other/repo", 7))]))
    assert "Raised at <code>../../../other/repo:7<" in markup(store, failure=listed(store)[0])


def test_failed_work_is_listed_without_its_secrets(store):
    work = [FailedWork("o/r#7", "refused ghp_" + "a1" * 18 + "\ud800", ago(minutes=5))]
    assert "o/r#7 5m ago refused *** " in text(status_response(store, {}, NOW, work).body.decode())


@pytest.mark.parametrize(
    ("length", "words"),
    [(-5, "<1m"), (59, "<1m"), (60, "1m"), (3600, "1h"), (5400, "1h 30m"), (90_060, "1d 1h")],
)
def test_durations_show_their_two_largest_units(length, words):
    assert duration(length) == words
