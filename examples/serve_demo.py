"""Runs the real server against a fake GitHub and a fake Slack, with no accounts.

From the repository's root: `make serve-demo`. With `--once` it stops when all events are sent.
"""

import secrets
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.fakes import failed, passed, pending
from tests.notify.world import log, raised
from tests.server.harness import World, failure

ARM_TESTS = "backends/arm/test/test_ops.py"
ARM_SOURCE = "backends/arm/process_node.py"
QUANTIZE = "quantized_decomposed.quantize_per_tensor.default"


def show_pings(world, server):
    world.repo.commit({ARM_SOURCE: ""})
    pr = world.repo.open_pr(title="Bump the PyTorch pin", files={"pytorch.txt": "newer"})
    error = f"RuntimeError: Unknown operator <EdgeOpOverload: {QUANTIZE}>"
    jobs = {
        "unittest-arm": failed(raised(f"{ARM_TESTS}::test_quantize", ARM_SOURCE, error)),
        "unittest-xnnpack": failure("xnnpack", "aten.addmm.default"),
    }
    event = world.repo.run(pr, jobs).event()
    print(f"Two jobs fail on {world.repo.full_name}#{pr.number}, and GitHub sends a signed event.")
    answer = server.deliver(event)
    print(f"The server answers {answer.status_code} {answer.text}")
    world.settle()

    # The first line is the hidden record of who was pinged.
    comment = pr.comments[0].body.partition("\n")[2].strip()
    print(f"On GitHub, this comment notifies {' and '.join(pr.notified)}:\n")
    print("\n".join(f"    {line}".rstrip() for line in comment.splitlines()), end="\n\n")
    for channel in (world.arm, world.xnnpack):
        print(f"On Slack, in #{channel.name}: {channel.messages[0].text}")

    answer = server.deliver(event)
    print(f"\nThe same event again pings nobody: {answer.status_code} {answer.text}")
    return pr


def fill_status_page(world, server, bump):
    repo = world.repo

    def happens(text, *events):
        for event in events:
            server.deliver(event)
            world.settle()
        print(f"  {text}")

    def pull(author, title, jobs):
        pr = repo.open_pr(author=author, title=title, files={f"core/{author}.py": ""})
        return pr, repo.run(pr, jobs)

    print("More happens, to fill the status page:")
    ack = bump.comment("xnnpack-owner", "/router ack a fix is on its way")
    happens(f"An owner answers on #{bump.number}.", ack.event())

    theirs, run = pull("dev-a", "Quantize", {"passes": failure("arm", "aten.cat.default")})
    happens(f"#{theirs.number} fails.", run.event())
    time.sleep(1)  # A comment of the second in which a job ended is not about that job.
    handover = theirs.comment("arm-owner", "/router assign xnnpack it fails in your pass")
    happens("Its owner hands it over to another team.", handover.event())
    snooze = theirs.comment("xnnpack-owner", "/router snooze 3d after the release")
    happens("That team puts it off for three days.", snooze.event())

    own, run = pull("arm-owner", "Lower abs", {"ops": failure("arm", "aten.abs.default")})
    happens(f"#{own.number} is by the failing test's own owner, so it pings nobody.", run.event())

    pushed, run = pull("dev", "Fuse views", {"views": failure("xnnpack", "aten.view.default")})
    happens(f"#{pushed.number} fails.", run.event())
    pushed.push()
    repo.run(pushed, {"views": pending()})
    happens("Its author pushes again, and CI is still running.", pushed.event("synchronize"))

    flake = failed(log((f"{ARM_TESTS}::test_softmax", "AssertionError: outputs differ by 0.5")))
    runs = [pull(f"dev-{n}", "Fix a typo", {"models": flake})[1] for n in range(3)]
    happens("One test fails on three unrelated pull requests.", *(run.event() for run in runs))
    events = [run.rerun({"models": passed()}).event() for run in runs]
    happens("It passes when it is run again, so it is flaky.", *events)

    broken = failure("xnnpack", "aten.linear.default")
    runs = [repo.run(repo.commit(), {"linear": result}) for result in (passed(), broken, broken)]
    happens("Another test breaks on the default branch.", runs[-1].event())
    repo.branches["release/1.0"] = runs[0].commit
    run = repo.run(runs[0].commit.sha, {"linear": passed()}, branch="release/1.0")
    happens("A release branch from before that is green.", run.event())
    for issue in repo.issues:
        print(f"  The bot has opened #{issue.number}: {issue.title}")


def main():
    sys.stdout.reconfigure(line_buffering=True, errors="replace")
    token = secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        server = world.serve(timings=None, STATUS_TOKEN=token)
        fill_status_page(world, server, show_pings(world, server))
        print(f"\nStatus page: {server.url}/  (any user name, password {token})")
        if "--once" not in sys.argv:
            print("Its links to GitHub lead nowhere, since that is a fake. Press Ctrl-C to stop.")
            server.process.wait()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
