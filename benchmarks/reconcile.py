"""Reconciles a pull request of 300 jobs, 17 of them failed with 5 MB logs, at 50 ms a request.

python -m benchmarks.reconcile
"""

import multiprocessing
import sys
import time
from unittest.mock import patch

import requests

from router.model.targets import PullTarget
from router.reconcile import Runtime, reconcile
from tests.fakes import failed, passed
from tests.notify.world import ARM_TEST, NAME, QNN_TEST, XNN_TEST, log, new_world, word

JOBS, FAILED, ALSO_ON_TRUNK, WORKFLOWS = 300, 17, 4, 6
LOG_BYTES, LATENCY, ROUNDS = 5_000_000, 0.05, 3
MAX_REQUESTS, MAX_RATIO = 100, 1 / 3


def big_log(number):
    line = "2026-01-05T09:00:00.0000000Z [ 42%] Building CXX object kernels/op_{}.cpp.o\n"
    filler = "".join(map(line.format, range(LOG_BYTES // len(line))))[:LOG_BYTES]
    test = (ARM_TEST, XNN_TEST, QNN_TEST)[number % 3]
    return f"{filler}\n{log((f'{test}[{number}]', f'ValueError: {word(number)}'))}".encode()


def scenario(world):
    logs = [big_log(number) for number in range(FAILED)]

    def run_all(target, failing):
        for workflow in range(WORKFLOWS):
            numbers = range(workflow, JOBS, WORKFLOWS)
            jobs = {f"job {word(n)}": failed(logs[n]) if n < failing else passed() for n in numbers}
            world.repo.run(target, jobs, workflow=f"workflow {word(workflow)}")

    run_all(world.repo.commit(), ALSO_ON_TRUNK)
    pr = world.pull()
    run_all(pr, FAILED)
    for _ in range(5):
        run_all(world.repo.commit(), 0)
    return pr


def serve(pipe):
    """The fakes get a process of their own, so that they do not share the product's lock."""
    while pipe.recv():
        with new_world() as world:
            pr = scenario(world)
            world.github.latency = world.slack.latency = LATENCY
            pipe.send((world.environment, pr.number))
            pipe.recv()
            counts = (
                len(world.github.requests),
                len(world.github.downloads),
                len(world.slack.requests),
            )
            pipe.send((*counts, pr.notified))


def measure(pipe):
    pipe.send(True)
    environment, number = pipe.recv()
    start = time.perf_counter()
    outcome = reconcile(Runtime(environment=environment, send=True), PullTarget(NAME, number))
    seconds = time.perf_counter() - start
    pipe.send(None)
    *counts, notified = pipe.recv()
    assert (len(outcome.failures), len(notified), outcome.problems) == (FAILED, 4, ())
    return seconds, *counts


def one_at_a_time():
    """The same reconcile, with a lock that lets one request to GitHub wait at a time."""
    lock, send = multiprocessing.Lock(), requests.Session.send

    def locked(*arguments, **options):
        with lock:
            return send(*arguments, **options)

    return patch.object(requests.Session, "send", locked)


def main():
    pipe, other_end = multiprocessing.Pipe()
    fakes = multiprocessing.Process(target=serve, args=(other_end,), daemon=True)
    fakes.start()
    seconds, api, downloads, slack = min(measure(pipe) for _ in range(ROUNDS))
    with one_at_a_time():
        serial = min(measure(pipe)[0] for _ in range(ROUNDS))
    pipe.send(False)
    fakes.join()
    print(f"{api} API requests, {downloads} downloads, {slack} Slack requests")
    print(f"{seconds:.2f} s, against {serial:.2f} s one by one: {seconds / serial:.2f} of the time")
    return 0 if api <= MAX_REQUESTS and seconds / serial <= MAX_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
