"""`owner-router`, with the server's intervals replaced by the JSON in the first argument."""

import sys
from functools import partial

import msgspec

from router.cli import main
from router.server import main as server
from router.server.settings import Timings

if __name__ == "__main__":
    timings = msgspec.json.decode(sys.argv.pop(1), type=Timings)
    server.run_server = partial(server.run_server, timings=timings)
    main()
