"""Times the status page with 10,000 stored failures, queries included, against one with 100.

    python -m benchmarks.status [URL of an empty PostgreSQL database]

It then records one pull request with 100,000 failures.
Exits with 1 if any view takes more than 300 ms.
"""

import statistics
import sys
import tempfile
import time

from sqlalchemy import select

from router.server.status import StatusStore, status_response
from router.server.status.tables import failures as table
from tests.server.status import samples

ALLOWED_SECONDS = 0.3
PER_PULL = 20


def fill(store: StatusStore, start: int, stop: int) -> None:
    for first in range(start, stop, PER_PULL):
        number = first // PER_PULL + 1
        at = samples.ago(minutes=37 * number)
        failures = [
            samples.failure(f"test_case[{n}]", f"team{n // 5 % 17}", f"aten.op{n % 301}.default")
            for n in range(first, first + PER_PULL)
        ]
        ack = samples.acked("owner", samples.seconds(at) + 900) if number % 2 else None
        samples.record(store, samples.pinged(failures, at, ack, number=number), at)


def median_seconds(store: StatusStore, query: dict[str, str]) -> float:
    # SQLite runs in this process, so there the time that other programs take can be left out.
    clock = time.process_time if store.engine.name == "sqlite" else time.perf_counter
    times = []
    for _ in range(15):
        start = clock()
        response = status_response(store, query, samples.NOW, ())
        times.append(clock() - start)
        assert response.status_code == 200
    return statistics.median(times)


def measure(store: StatusStore) -> float:
    fill(store, 0, 100)
    views = {
        "overview": {},
        "last page": {"page": "200"},
        "one team": {"team": "team3"},
        "90 days": {"days": "90"},
        "one cell": {"backend": "team3", "operator": "aten.op15.default"},
        "search that matches all": {"q": "unsupported operator", "state": "waiting"},
        "one failure": {"failure": samples.listed(store)[0]},
    }
    few = {name: median_seconds(store, query) for name, query in views.items()}
    fill(store, 100, 10_000)
    assert "Open failures 10,000" in samples.shown(store)
    many = {name: median_seconds(store, query) for name, query in views.items()}
    for name, seconds in many.items():
        print(f"{name}: {seconds * 1000:.0f} ms, {seconds / few[name]:.1f} times 100 failures")
    return max(many.values())


def measure_recording(store: StatusStore) -> None:
    """A job keeps 2,000 failures, so this is a pull request with 50 such jobs."""
    failures = [
        samples.failure(f"test_case[{n}]", f"team{n % 17}", f"aten.op{n % 301}.default")
        for n in range(100_000)
    ]
    start = time.process_time()
    report = samples.pinged(failures, number=9999)
    planned = time.process_time()
    samples.record(store, report)
    seconds = time.process_time() - planned
    assert "Open failures 100,000 " in samples.shown(store, q="#9999")
    with store.engine.connect() as connection:
        rows = len(
            connection.scalars(select(table.c.id).where(table.c.target.like("%#9999"))).all()
        )
    print(
        f"recording 100,000 failures: {rows:,} rows, {seconds:.1f} s of processor time, "
        f"{seconds / (planned - start):.1f} times the planning"
    )


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        url = sys.argv[1] if sys.argv[1:] else f"sqlite:///{folder}/status.db"
        store = samples.new_store(url)
        slowest = measure(store)
        measure_recording(store)
        return slowest > ALLOWED_SECONDS


if __name__ == "__main__":
    sys.exit(main())
