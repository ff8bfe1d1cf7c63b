"""Keeps one repository's slow reconciles from taking all of a replica's workers."""

from collections import Counter, defaultdict
from itertools import islice
from threading import Lock

from router.server.work import Reconcile, Task, key_of

# Of the replica's 16 workers, so that two stalled repositories still leave room for the rest.
SHARE = 6


class Shares:
    """Counts each repository's running reconciles, and lines up those that had to step back."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._running: Counter[str] = Counter()
        self._lines: defaultdict[str, dict[str, Task]] = defaultdict(dict)

    def enter(self, work: Reconcile, task: Task) -> int:
        """0 if it may run. Otherwise the task joins the line, and this is the line's length."""
        repo = work.repo.lower()
        with self._lock:
            if self._running[repo] >= SHARE:
                self._lines[repo][key_of(work)] = task
                return len(self._lines[repo])
            self._running[repo] += 1
            self._lines[repo].pop(key_of(work), None)
            return 0

    def leave(self, work: Reconcile) -> list[Task]:
        """Return the tasks whose turn it is."""
        repo = work.repo.lower()
        with self._lock:
            self._running[repo] -= 1
            running, line = self._running[repo], self._lines[repo]
            # Other replicas may take these, so the last to leave must not keep any waiting.
            room = SHARE - running if running else None
            return [line.pop(key) for key in list(islice(line, room))]
