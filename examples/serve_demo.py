"""Runs the real server against a fake GitHub and a fake Slack, with no accounts.

From the repository's root: `make serve-demo`. With `--once` it stops after the pings.
"""

import secrets
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.server.harness import World, eventually, failure


def show_pings(world, server):
    pr = world.repo.open_pr(title="Bump the PyTorch pin", files={"pytorch.txt": "newer"})
    jobs = {
        "unittest-arm": failure("arm", "quantized_decomposed.quantize_per_tensor.default"),
        "unittest-xnnpack": failure("xnnpack", "aten.addmm.default"),
    }
    event = world.repo.run(pr, jobs).event()
    print(f"Two jobs fail on {world.repo.full_name}#{pr.number}, and GitHub sends a signed event.")
    answer = server.deliver(event)
    print(f"The server answers {answer.status_code} {answer.text}")
    eventually(lambda: server.logged("reconciled"))

    # The first line is the hidden record of who was pinged.
    comment = pr.comments[0].body.partition("\n")[2].strip()
    print(f"On GitHub, this comment notifies {' and '.join(pr.notified)}:\n")
    print("\n".join(f"    {line}".rstrip() for line in comment.splitlines()), end="\n\n")
    for channel in (world.arm, world.xnnpack):
        print(f"On Slack, in #{channel.name}: {channel.messages[0].text}")

    answer = server.deliver(event)
    print(f"\nThe same event again pings nobody: {answer.status_code} {answer.text}")


def main():
    sys.stdout.reconfigure(line_buffering=True, errors="replace")
    token = secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        server = world.serve(timings=None, STATUS_TOKEN=token)
        show_pings(world, server)
        print(f"Status page: {server.url}/  (any user name, password {token})")
        if "--once" not in sys.argv:
            print("Press Ctrl-C to stop.")
            server.process.wait()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
