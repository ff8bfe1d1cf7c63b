"""Random pushes, re-runs and faults never lose or repeat a ping."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from router.model.errors import ServiceError
from tests.fakes import failed, passed, pending
from tests.notify.world import ARM_TEST, XNN_TEST, log, new_world, said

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


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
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
