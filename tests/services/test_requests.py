"""Errors, retries and conditional requests."""

from random import Random

import pytest

from router.model import errors
from router.model.diagnostics import Diagnostics
from router.services.github import connections
from router.services.parallel import each
from tests.services.setting import NAME


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (401, errors.UnauthorizedError),
        (403, errors.ForbiddenError),
        (404, errors.NotFoundError),
        (410, errors.GoneError),
        (422, errors.UnprocessableError),
    ],
)
def test_a_refusal_has_its_own_type_and_is_not_repeated(setting, status, kind):
    fault = setting.github.fail("GET", "/pulls/", status, times=None)
    with pytest.raises(kind) as raised:
        setting.repository().pull(1)
    assert (fault.hits, raised.value.transient, raised.value.retry_at) == (1, False, None)


def test_a_read_is_repeated_and_a_post_is_not(setting):
    pr = setting.repo.open_pr()
    setting.github.fail("GET", "/pulls/", times=2)
    assert setting.repository().pull(pr.number).number == pr.number
    fault = setting.github.fail("POST", "/comments", times=None)
    with pytest.raises(errors.ServiceError) as raised:
        setting.repository().create_comment(pr.number, "Hello")
    assert (fault.hits, raised.value.unsure) == (1, True)


@pytest.mark.parametrize(("secondary", "margin"), [(True, 0), (False, 1)])
def test_a_rate_limit_beyond_the_budget_carries_its_reset_time(setting, secondary, margin):
    setting.github.rate_limit("GET", "/pulls/", retry_after=60, secondary=secondary)
    with pytest.raises(errors.RateLimitError) as raised:
        setting.repository(wait_budget=4).pull(1)
    assert raised.value.retry_at == setting.clock().timestamp() + 60 + margin
    assert setting.slept == []


def test_a_comment_that_is_stored_a_moment_late_is_found_within_a_small_budget(setting):
    pr = setting.repo.open_pr()
    setting.github.store_late("/comments", seconds=1)
    assert setting.repository(wait_budget=4).create_comment(pr.number, "Hello").body == "Hello"
    assert len(pr.comments) == 1


def test_an_unchanged_answer_is_free_and_a_changed_one_is_seen(setting):
    pr, runtime = setting.repo.open_pr(title="Before"), setting.runtime()
    assert runtime.repository(NAME).client.remaining is None
    titles = [runtime.repository(NAME).pull(pr.number).title for _ in range(3)]
    assert (titles, runtime.repository(NAME).client.remaining) == (["Before"] * 3, 4999)
    pr.title = "After"
    assert runtime.repository(NAME).pull(pr.number).title == "After"
    assert [request.status for request in setting.github.requests] == [200, 304, 304, 200]
    setting.clock.advance(hours=1)
    assert runtime.repository(NAME).client.remaining is None


@pytest.mark.parametrize("count", [99, 100, 150, 200])
def test_a_listing_that_grows_past_an_unchanged_page_is_read_whole(setting, count):
    pr, repository = setting.repo.open_pr(), setting.repository()
    for number in range(count):
        pr.comment("someone", str(number))
    assert [len(repository.comments(pr.number)) for _ in range(2)] == [count, count]
    pr.comment("someone", "One more")
    assert [c.body for c in repository.comments(pr.number)] == [c.body for c in pr.comments]


def test_the_store_of_answers_is_bounded(setting, monkeypatch):
    monkeypatch.setattr(connections, "MAX_STORED_BYTES", 50_000)
    sizes = (25_000, 25_000, 55_000)
    first, second, large = (
        setting.repo.open_pr(body=Random(size).randbytes(size).hex()) for size in sizes
    )
    repository = setting.repository()
    for pr in (first, second, large, large, second, first):
        assert repository.pull(pr.number).body == pr.body
    assert [request.status for request in setting.github.requests[3:]] == [200, 304, 200]


def slack_client(setting):
    runtime = setting.runtime()
    return runtime.chats(NAME, runtime.retry_policy(), Diagnostics())[0].client


@pytest.mark.parametrize(
    ("scopes", "found"),
    [([], []), (["channels:read"], ["open"]), (["groups:read"], ["closed"])],
)
def test_a_channel_s_id_is_learned_as_far_as_the_scopes_allow(setting, scopes, found):
    setting.slack.scopes = scopes
    channels = [setting.slack.channel("open"), setting.slack.channel("closed", private=True)]
    client = slack_client(setting)
    for channel in channels:
        expected = channel.id if channel.name in found else None
        assert client.channel_id(f"#{channel.name}") == expected
        assert client.channel_id(channel.id) == channel.id


@pytest.mark.parametrize("name", ["cannot_reply_to_message", "edit_window_closed"])
def test_a_slack_message_that_is_closed_for_good_is_gone(setting, name):
    setting.slack.fail_with("chat.postMessage", name)
    with pytest.raises(errors.GoneError):
        slack_client(setting).post("C1", "Hello", [], {}, thread="1.0")


def test_after_a_rate_limit_no_other_request_goes_out_until_it_ends(setting):
    pr, repository = setting.repo.open_pr(), setting.repository()
    setting.github.rate_limit("GET", "/pulls/", retry_after=3000)
    with pytest.raises(errors.RateLimitError):
        repository.pull(pr.number)
    setting.github.requests.clear()
    with pytest.raises(errors.RateLimitError, match="run again in 3000 s"):
        each(repository.comments, [pr.number] * 50)
    assert setting.github.requests == []
    setting.clock.advance(3000)
    assert repository.comments(pr.number) == []
