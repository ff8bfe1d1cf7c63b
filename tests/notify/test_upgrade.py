"""An upgrade repeats no ping, even where it reads a log differently."""

import json
import zlib
from base64 import b64decode, b64encode

import msgspec
import pytest

from router.model.marker import read_marker
from tests.fakes import failed, passed, pending
from tests.notify.released import FOLDER, KINDS, MISMATCH, restore
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, WRAPPER, XNN_LOG, log, reason, summary

# It has every field that the first release wrote.
FIRST = json.loads((FOLDER / "v1.json").read_text())
RED = {"test-arm": failed(ARM_LOG)}


def unpacked(body):
    return json.loads(zlib.decompress(b64decode(body.split()[2])))


def recorded(pattern):
    files = sorted(FOLDER.glob(f"*/{pattern}.json"))
    assert files
    return pytest.mark.parametrize("file", files, ids=lambda f: f"{f.parent.name}-{f.stem}")


def heard(world):
    """Who has been notified, on GitHub and on Slack, and of how many Slack messages."""
    channels = world.slack.channels.values()
    return sorted(world.pinged()), [(list(each.notified), len(each.messages)) for each in channels]


def states(world):
    """Less the lists of flaky tests, which take over from the issues for single ones."""
    return {issue.number: issue.state for issue in world.issues if "Flaky" not in issue.title}


def holds(read, stored):
    """Whether all that was stored has been read. Later releases may add fields."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


@recorded("*")
def test_every_marker_of_a_release_opens_whole(file):
    threads = json.loads(file.read_text())["threads"].values()
    bodies = [post["body"] for thread in threads for post in (thread, *thread["comments"])]
    marked = [body for body in bodies if body.startswith("<!-- owner-router")]
    assert marked
    for body in marked:
        read = json.loads(msgspec.json.encode(read_marker(body, file.name)))
        stored = unpacked(body)
        # This only saved reading runs again, which a release that reads them differently must do.
        stored.get("history", {}).pop("runs_read", None)
        assert holds(read, stored)


@recorded("*")
def test_an_upgrade_pings_nobody_and_opens_and_closes_nothing(world, file):
    stage = restore(world, file)

    def seen():
        comments = sum(len(thread.comments) for thread in (*world.repo.pulls, *world.issues))
        return heard(world), states(world), comments

    before = seen()
    for pr in (*world.repo.pulls, None, None):
        stage.reconcile(pr)
    assert seen() == before
    assert [issue.title for issue in world.repo.issues].count("CI health") <= 1


@recorded("*-open")
def test_an_open_issue_takes_the_next_sighting_in_silence(world, file):
    stage, (sighting, _, _) = restore(world, file), KINDS[file.stem.partition("-")[0]]
    before = heard(world), states(world)
    sighting(stage)
    assert (heard(world), states(world)) == before


@pytest.mark.parametrize("kind", ["break", "generic", "elsewhere"])
def test_an_open_issue_is_resolved_by_a_pass(world, kind):
    stage, (_, _, resolve) = restore(world, FOLDER / f"de43bf4/{kind}-open.json"), KINDS[kind]
    (issue,), pinged = world.issues, world.pinged()
    resolve(stage)
    assert (states(world), world.pinged()) == ({issue.number: "closed"}, pinged)
    assert "resolved" in world.arm.messages[-1].text


@recorded("flaky-open")
def test_an_issue_for_one_flaky_test_closes_with_a_link_to_its_team_s_list(world, file):
    stage = restore(world, file)
    (single,), before = world.issues, heard(world)
    stage.reconcile()
    _, team = world.issues
    assert (single.state, team.state, heard(world)) == ("closed", "open", before)
    assert (team.html_url in single.body, f"DISABLED {ARM_TEST}" in team.body) == (True, True)


@recorded("[!f]*-resolved")
def test_a_resolved_issue_reopens_when_its_failure_returns(world, file):
    stage, (sighting, times, _) = restore(world, file), KINDS[file.stem.partition("-")[0]]
    (issue,) = world.issues
    for _ in range(times):
        sighting(stage)
    assert states(world) == {issue.number: "open"}
    assert issue.notified == ARM * 2


@recorded("*-closed")
def test_an_issue_that_a_person_closed_pings_nobody_at_the_next_sighting(world, file):
    stage, (sighting, _, _) = restore(world, file), KINDS[file.stem.partition("-")[0]]
    before = heard(world), states(world)
    sighting(stage)
    assert (heard(world), states(world)) == before


@recorded("pulls")
def test_a_push_with_the_same_failures_pings_nobody_and_the_answer_stands(world, file):
    stage = restore(world, file)
    pr, before = world.repo.pulls[0], world.pinged()
    stage.push(pr, RED | {"other": failed(XNN_LOG)})
    assert (world.pinged(), "reverting" in summary(pr)) == (before, True)


@recorded("flaky-open")
def test_the_history_in_the_health_issue_still_excuses_a_flake(world, file):
    stage = restore(world, file)
    for pr in world.repo.pulls:
        pr.comments.clear()
    del world.repo.threads[world.issues[0].number]
    pr = stage.pull(MISMATCH)
    assert (pr.notified, ARM_TEST in world.health.body) == ([], True)


def as_the_first_release_wrote(post, rename=lambda job: job):
    text = post.body.partition("\n")[2]
    ledger = {key: value for key, value in unpacked(post.body).items() if key in FIRST}
    fields = {key for entry in FIRST["seen"] for key in entry}
    ledger["seen"] = [
        {key: entry[key] for key in fields & entry.keys()} | {"job": rename(entry["job"])}
        for entry in ledger["seen"]
    ]
    for account in ledger["accounts"].values():
        account.pop("cc", None)
    if incident := ledger.get("incident"):
        ledger["incident"] = {key: incident[key] for key in incident.keys() & FIRST["incident"]}
    packed = b64encode(zlib.compress(json.dumps(ledger).encode())).decode()
    post.body = f"<!-- owner-router:v1 {packed} -->\n{text}"


@pytest.fixture
def pr(world):
    """The first release saw only an exit code in the job, and pinged Arm for it."""
    pull = world.pull({"test-arm": failed(WRAPPER)})
    world.notify(pull)
    as_the_first_release_wrote(pull.comments[0])
    return pull


def test_a_better_reading_pings_nobody_again_then_or_at_the_next_push(world, pr):
    pr.run.job("test-arm").log = ARM_LOG
    assert reason(world.notify(pr), "arm") == "already_told"
    assert ("aten.abs.default" in summary(pr), "Flaky" in summary(pr)) == (True, False)
    world.push(pr, RED)
    world.notify(pr)
    assert (pr.notified, len(world.arm.messages)) == (ARM, 1)


def test_an_owner_whom_only_the_better_reading_finds_hears_at_the_next_push(world, pr):
    pr.run.job("test-arm").log = XNN_LOG
    for _ in range(2):
        assert reason(world.notify(pr), "xnnpack") == "reread"
    world.push(pr, {"test-arm": failed(XNN_LOG)})
    world.notify(pr)
    assert pr.notified == [*ARM, "@xnn-one"]


def test_a_rerun_or_another_job_on_the_same_commit_is_news_all_the_same(world, pr):
    pr.run.rerun(RED)
    pr.run.finish("other", failed(XNN_LOG))
    world.notify(pr)
    assert pr.notified == [*ARM, *ARM, "@xnn-one"]


def test_a_job_that_was_stored_under_its_run_s_own_name_is_seen_to_be_fixed(world, pr):
    as_the_first_release_wrote(pr.comments[0], lambda job: job.replace("pull", "Checks for #1"))
    world.push(pr, {"test-arm": passed()})
    pr.run.name = "Checks for #1, again"
    world.notify(pr)
    assert "Resolved" in summary(pr)


@pytest.mark.parametrize(("state", "unread"), [("open", 0), ("closed", 0), ("open", 20)])
def test_an_incident_stays_the_same_one_under_a_better_reading(world, state, unread):
    world.play(
        {"test-arm": passed()}, *2 * [{"test-arm": failed(log((ARM_TEST, "KeyError: 'x'")))}]
    )
    (issue,) = world.issues
    as_the_first_release_wrote(issue)
    del world.repo.threads[world.health.number]
    issue.state = state
    for job in world.repo.jobs.values():
        job.log = job.log and ARM_LOG
    for _ in range(unread):
        world.trunk(RED)
    world.play(RED, RED)
    assert (world.issues, issue.state, world.pinged()) == ([issue], state, ARM)


MISREAD = {"test-arm": failed(log((ARM_TEST, MISMATCH)))}


def upgrade(world):
    """Makes every post an earlier release's, and every red log one that now reads differently."""
    for thread in world.repo.threads.values():
        for post in (each for each in (thread, *thread.comments) if "owner-router:v1" in each.body):
            ledger = unpacked(post.body) | {"reading": 1, "cache": {}, "heard_in_stack": []}
            for holder in (ledger, ledger.get("history") or {}):
                for sighting in holder.get("sightings", ()):
                    del sighting["reading"]
            packed = b64encode(zlib.compress(json.dumps(ledger).encode())).decode()
            post.body = f"<!-- owner-router:v1 {packed} -->\n" + post.body.partition("\n")[2]
    for job in world.repo.jobs.values():
        job.log = ARM_LOG if job.conclusion == "failure" else job.log


def test_a_better_reading_pings_nobody_if_the_first_look_comes_while_the_job_runs(world):
    pr = world.stranger(MISREAD)
    upgrade(world)
    world.push(pr, {"test-arm": pending()})
    world.notify(pr)
    pr.run.finish("test-arm", failed(ARM_LOG))
    world.notify(pr)
    assert pr.notified == ARM


def test_a_better_reading_pings_nobody_higher_in_a_stack(world):
    world.stranger(MISREAD, branch="lower")
    upper = world.stranger(MISREAD, base="lower")
    upgrade(world)
    world.notify(upper)
    assert world.pinged() == ARM


def test_an_issue_for_unrelated_pull_requests_stays_the_same_one_under_a_better_reading(world):
    pulls = [world.stranger(MISREAD) for _ in range(3)]
    upgrade(world)
    world.follow()
    world.follow(pulls[-1])
    assert (len(world.issues), world.pinged()) == (1, ARM * 2)


def test_a_flake_is_still_known_under_a_better_reading(world):
    first = world.stranger(MISREAD)
    first.run.rerun({"test-arm": passed()})
    world.follow(first)
    upgrade(world)
    assert world.stranger(RED).notified == []
