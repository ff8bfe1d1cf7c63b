"""Random pushes, re-runs and faults never lose or repeat a ping."""

from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from router.model.errors import ServiceError
from tests.fakes import failed, passed, pending
from tests.notify.world import ARM_TEST, XNN_TEST, log, new_world, said

pytestmark = pytest.mark.slow

TEAMS = {"arm": (ARM_TEST, "@arm-one"), "xnn": (XNN_TEST, "@xnn-one")}
CAUSES = [(team, f"{team}_{name}") for team in TEAMS for name in ("apple", "birch", "cedar")]

failures = st.sets(st.sampled_from(CAUSES), max_size=3)
faults = st.tuples(
    st.sampled_from(
        [
            ("github", "POST", "/comments"),
            ("github", "PATCH", ""),
            ("github", "GET", "/comments"),
            ("github", "GET", "/logs"),
            ("slack", "POST", "postMessage"),
            ("slack", "POST", "conversations"),
        ]
    ),
    st.fixed_dictionaries(
        {
            "after": st.booleans(),
            "drop": st.booleans(),
            "times": st.sampled_from([1, None]),
            "skip": st.integers(0, 1),
        }
    ),
)
steps = st.tuples(
    st.sampled_from(["push", "rerun"]), failures, st.lists(st.lists(faults, max_size=3), max_size=2)
)


def outcome(causes):
    tests = [
        (f"{TEAMS[team][0]}_x{i}", f"KeyError: '{c}'") for i, (team, c) in enumerate(sorted(causes))
    ]
    return failed(log(*tests)) if causes else passed()


def pings_naming(cause, posts):
    return sum(f"'{cause}'" in text for text in posts)


@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(st.lists(steps, min_size=1, max_size=4))
def test_each_team_is_pinged_exactly_once_per_cause(timeline):
    with new_world() as world:
        world.github.creation_limits = {}
        pr = world.pull({"unittest": pending()})
        seen = set()
        created = {}

        def note_new_posts(*_):
            """What each post said when it notified, before any edit."""
            for comment in pr.comments:
                lines = comment.body.partition("\n")[2].split("#### ")
                for team, (_, handle) in TEAMS.items():
                    if handle in comment.mentions:
                        own = "".join(part for part in lines if handle in part)
                        created.setdefault(("github", team, comment.id), own)
            for team, channel in (("arm", world.arm), ("xnn", world.xnn)):
                for message in channel.messages:
                    created.setdefault(("slack", team, message.ts), said(message))

        world.github.before_request = world.slack.before_request = note_new_posts
        for action, causes, attempts in timeline:
            jobs = {"unittest": outcome(causes)}
            world.push(pr, jobs) if action == "push" else pr.run.rerun(jobs)
            seen |= causes
            for attempt in attempts:
                for (service, method, route), how in attempt:
                    getattr(world, service).fail(method, route, **how)
                with suppress(ServiceError):
                    world.notify(pr)
                world.github.heal()
                world.slack.heal()
            assert world.notify(pr).problems == ()
        note_new_posts()

        assert not any(comment.edit_mentions for comment in pr.comments)
        for where in ("github", "slack"):
            for team, cause in CAUSES:
                posts = [text for key, text in created.items() if key[:2] == (where, team)]
                assert pings_naming(cause, posts) == ((team, cause) in seen), (where, cause)


events = st.tuples(
    st.sampled_from(["open", "open from a fork", "trunk", "rerun ends", "wait"]),
    st.sets(st.sampled_from(CAUSES[::3]), max_size=2),
    st.lists(
        st.tuples(
            st.sampled_from(
                [("POST", "/comments"), ("POST", "/issues$"), ("POST", "/rerun"), ("PATCH", "")]
            ),
            st.fixed_dictionaries({"after": st.booleans(), "drop": st.booleans()}),
        ),
        max_size=2,
    ),
)


@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@example(False, 2 * [("open", {CAUSES[0]}, [])] + [("wait", set(), [])])
@given(st.booleans(), st.lists(events, min_size=3, max_size=7))
def test_with_history_and_reruns_nothing_is_said_twice_and_no_standing_problem_is_buried(
    retry, timeline
):
    def jobs(causes):
        tests = [(f"{TEAMS[team][0]}", f"KeyError: '{cause}'") for team, cause in sorted(causes)]
        return {"unittest": failed(log(*tests)) if causes else passed()}

    with new_world() as world:
        world.github.creation_limits, world.slack.burst = {}, None
        world.rules(f"retry: {str(retry).lower()}")
        world.play(jobs(()))
        pulls, lasting = [], {}
        for number, (event, causes, mishaps) in enumerate(timeline):
            world.clock.advance(hours=3 if event == "wait" else 0.1)
            targets = [pr for pr in pulls if pr.run.state()[1] is None]
            if event.startswith("open"):
                fork = "someone" if "fork" in event else None
                pr = world.pull(author=f"dev-{number}", files={f"{number}.py": ""}, fork=fork)
                pr.run, lasting[pr] = world.repo.run(pr, jobs(causes)), causes
                pulls, targets = [*pulls, pr], [pr]
            elif event == "trunk":
                world.trunk(jobs(causes))
                targets = [None]
            elif event == "rerun ends":
                for pr in targets:
                    lasting[pr] = lasting[pr] & causes
                    pr.run.finish("unittest", jobs(lasting[pr])["unittest"])
            for target in targets:
                for (method, route), how in mishaps:
                    world.github.fail(method, route, **how)
                with suppress(ServiceError):
                    world.follow(target)
                world.github.heal()
                world.follow(target)
        for _ in range(2):
            world.clock.advance(hours=3)
            assert [world.follow(target).problems for target in (*pulls, None)] == [()] * (
                len(pulls) + 1
            )

        threads = world.repo.threads.values()
        assert not any(post.edit_mentions for t in threads for post in (t, *t.comments))
        assert all(pr.run.attempt <= 1 + retry for pr in pulls)
        assert len(world.repo.issues) - len(world.issues) <= 1
        for team, (test, handle) in TEAMS.items():
            assert all(pr.notified.count(handle) <= 1 for pr in pulls)
            assert sum(test in i.body and "Flaky" not in i.title for i in world.issues) <= 1
            # A pull request that stays red has pinged, or links to an issue that has.
            for pr in (pr for pr in pulls if any(t == team for t, _ in lasting[pr])):
                issues = [issue for issue in world.issues if handle in issue.notified]
                is_told = handle in pr.notified or any(test in issue.body for issue in issues)
                verdicts = {f.verdict for f in world.notify(pr).failures if f.test == test}
                assert is_told or verdicts <= {"flaky", "broken_trunk"}
