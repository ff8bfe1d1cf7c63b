"""Keeps one repository's slow reconciles from taking all of a replica's workers."""

from collections import Counter, defaultdict
from itertools import islice
from threading import Lock

from router.server.work import Reconcile, Task, key_of

# The most reconciles of one repository at a time. A replica has 16 workers, so two stalled
# repositories still leave room for the rest.
SHARE = 6


class Shares:
    """Counts each repository's running reconciles, and lines up those that had to step back."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._running: Counter[str] = Counter()
        self._lines: defaultdict[str, dict[str, Task]] = defaultdict(dict)

    def enter(self, work: Reconcile, task: Task) -> int:
        """Takes a place for the task and returns 0 or, if there is none, lines the task up.

        In that case it returns the length of the line.
        """
        repo = work.repo.lower()
        with self._lock:
            if self._running[repo] >= SHARE:
                self._lines[repo][key_of(work)] = task
                return len(self._lines[repo])
            self._running[repo] += 1
            self._lines[repo].pop(key_of(work), None)
            return 0

    def leave(self, work: Reconcile) -> list[Task]:
        """Frees the work's place, and returns the waiting tasks whose turn it is."""
        repo = work.repo.lower()
        with self._lock:
            self._running[repo] -= 1
            running = self._running[repo]
            line = self._lines[repo]
            # The last to leave releases the whole line. Other replicas may take the released tasks,
            # and then nothing would leave here to release the rest.
            room = SHARE - running if running else None
            return [line.pop(key) for key in list(islice(line, room))]
