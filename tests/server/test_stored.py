"""What one release stored, every later one must read."""

import msgspec
import pytest

from router.server.work import Task, key_of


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
