"""What one release stored, every later one must read."""

from functools import partial

import msgspec
import pytest
import sqlalchemy as sa

from router.server import tables
from router.server.cache import DatabaseCache
from router.server.database import Database
from router.server.status import StatusStore
from router.server.work import Task, key_of
from tests.fakes.server import real_time
from tests.server.harness import ARM_ON_GITHUB, ARM_ON_SLACK, QUICK, World, failure
from tests.server.released import RECORDED, Scene

# The repository whose rules are broken soon stops trying.
TIMINGS = QUICK | {"retries": [0.1] * 3}


@pytest.fixture
def then(tmp_path, database_url):
    """A world whose clock has been set back to when de43bf4's databases were recorded."""
    shift = RECORDED - real_time()
    with World(tmp_path, database_url, lambda: real_time() + shift) as world:
        world.serve = partial(world.serve, timings=TIMINGS | {"clock_shift": shift.total_seconds()})
        yield world


@pytest.mark.slow
def test_a_database_of_schema_1_shows_its_failures_and_its_work_is_finished(either_process):
    """Commit 324a06e wrote it."""
    scene = Scene(either_process)
    scene.restore("schema-1")
    prs = (scene.pinged, scene.interrupted, scene.waiting)
    assert [pr.notified for pr in prs] == [[ARM_ON_GITHUB], [ARM_ON_GITHUB], []]
    server = either_process.serve(timings=TIMINGS)
    page = server.get("/").text.replace("<wbr>", "")
    for text in (
        scene.pinged.html_url,
        "test_ops.py",
        "aten.add.Tensor",
        "example/broken owners.yaml",
    ):
        assert text in page
    assert server.deliver(scene.pinged_run.event()).text == "repeated\n"

    server.deliver(scene.pinged.event("reopened"))
    either_process.make_due()
    either_process.settle()
    assert [pr.notified for pr in prs] == [[ARM_ON_GITHUB]] * 3
    # The first pull request's message was there already.
    assert (len(either_process.arm.messages), either_process.arm.notified) == (
        3,
        [ARM_ON_SLACK] * 2,
    )
    assert either_process.sql("SELECT count(*) FROM status_pings") == [(6,)]


@pytest.mark.slow
def test_a_database_of_de43bf4_shows_its_failures_and_its_work_is_finished(then):
    scene = Scene(then)
    scene.restore("de43bf4")
    prs, issues = (scene.pinged, scene.interrupted, scene.waiting, scene.early), scene.red.issues
    assert [pr.notified for pr in prs] == [[ARM_ON_GITHUB], [ARM_ON_GITHUB], [], []]
    server = then.serve()
    page = server.get("/").text.replace("<wbr>", "")
    for text in (
        scene.pinged.html_url,
        issues[0].html_url,
        "aten.add.Tensor",
        "example/broken owners.yaml",
    ):
        assert text in page
    assert server.deliver(scene.pinged_run.event()).text == "repeated\n"
    assert server.deliver(scene.pinged.comment("someone", "LGTM").event()).text == "ignored\n"

    server.deliver(scene.pinged.event("reopened"))
    server.deliver(scene.red.run(scene.red.commit(), {"unittest": failure("xnnpack")}).event())
    then.make_due()
    then.settle()
    assert [pr.notified for pr in prs] == [[ARM_ON_GITHUB]] * 4
    assert (scene.red.issues, issues[0].notified) == (issues, ["@xnnpack-owner"])
    assert (then.arm.notified, len(then.xnnpack.messages)) == ([ARM_ON_SLACK] * 4, 1)


@pytest.mark.parametrize(("name", "count"), [("schema-1", 17), ("de43bf4", 25)])
def test_every_table_and_column_of_a_release_is_still_in_use(either, name, count):
    """A renamed table would be made anew and empty, and its rows silently left behind."""
    scene = Scene(either)
    scene.restore(name)
    today, inspector = (
        {**tables.metadata.tables, **StatusStore.metadata.tables},
        sa.inspect(either.engine),
    )
    stored = [each for each in inspector.get_table_names() if each.startswith(("router", "status"))]
    assert len(stored) == count
    for table in stored:
        assert table in today
        assert {c["name"] for c in inspector.get_columns(table)} == set(today[table].columns.keys())

    database = Database(either.database_url)
    assert DatabaseCache(database).get(f"log/example/project/{scene.pinged_run.jobs[0].id}")
    database.close()


@pytest.mark.parametrize(
    ("work", "key"),
    [
        ('{"type": "reconcile", "repo": "Example/Project", "pr": 12}', "example/project#12"),
        ('{"type": "reconcile", "repo": "example/project", "pr": null}', "example/project trunk"),
        ('{"type": "lookup", "repo": "o/r", "run_id": 7, "run": {"id": 7}}', "o/r run 7"),
        ('{"type": "sweep", "repo": "o/r"}', "o/r sweep"),
        ('{"type": "rounds"}', "rounds"),
    ],
)
def test_tasks_of_schema_1_are_read_and_keep_their_keys(work, key):
    stored = f'{{"work": {work}, "due": 1.5, "delivery": "guid", "tries": 2}}'
    task = msgspec.json.decode(stored, type=Task)
    assert (key_of(task.work), task.due, task.delivery, task.tries) == (key, 1.5, "guid", 2)
