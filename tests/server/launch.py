"""`owner-router`, with the server's intervals and clock set by the JSON in the first argument."""

import sys
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec

from router.cli import main
from router.deliver import chat, late_posts
from router.server import main as server
from router.server.settings import Timings

if __name__ == "__main__":
    intervals = msgspec.json.decode(sys.argv.pop(1))
    if seconds := intervals.pop("late_write", None):
        late_posts.LATE_WRITE_SECONDS = chat.LATE_POST_SECONDS = seconds
    shift = timedelta(seconds=intervals.pop("clock_shift", 0))
    timings = msgspec.convert(intervals, Timings)
    server.run_server = partial(
        server.run_server, timings=timings, clock=lambda: datetime.now(UTC) + shift
    )
    main()
