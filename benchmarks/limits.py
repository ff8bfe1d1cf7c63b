"""Routes inputs far beyond the ordinary, each in a process capped at 1 GB and 30 seconds.

python -m benchmarks.limits
"""

import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAX_BYTES, MAX_SECONDS = 1 << 30, 30
RULES = b"teams:\n  arm: {paths: [arm], cc: [arm-owner]}\n"
REAL = b"\nFAILED arm/test_a.py::test_real - ValueError: the real one\n"
REAL_CASE = (
    b'<testcase classname="arm.test_a" name="test_real"><failure message="real"/></testcase>'
)


def many_failures():
    line = b"FAILED arm/test_a.py::test_%d - KeyError: 'key_%s'\n"
    letters = bytes.maketrans(b"0123456789", b"ghijklmnop")
    return [*(line % (n, (b"%d" % n).translate(letters)) for n in range(100_000)), REAL]


def many_cases():
    case = b'<testcase classname="arm.test_a" name="test_%d"><failure message="no"/></testcase>\n'
    return [b"<testsuite>", *(case % n for n in range(100_000)), REAL_CASE, b"</testsuite>"]


def many_programs():
    case = (
        b'<testcase name="t%d" classname="t%d" status="fail"><failure message="Failed"/>'
        b"<system-out>starting\nerror: no key %d\nstopping</system-out></testcase>\n"
    )
    return [b"<testsuite>", *(case % (n, n, n) for n in range(100_000)), REAL_CASE, b"</testsuite>"]


def many_failed_steps():
    letters = bytes.maketrans(b"0123456789", b"ghijklmnop")
    for n in range(5000):
        name = (b"%d" % n).translate(letters)
        yield b"".join(b"part %d of %s cannot be built\n" % (part, name) for part in range(100))
        yield b"##[error]Process completed with exit code 1.\n"
    yield REAL


def many_targets():
    output = b"==================== Test output for //arm:t%d:\nerror: no key %d\n" + b"=" * 80
    yield from (output % (n, n) + b"\nINFO: next\n" for n in range(50_000))
    yield from (b"//arm:t%d  FAILED in 0.1s\n" % n for n in range(50_000))
    yield REAL


def many_links():
    link = b"FAILED: arm/t%d\ng++\nld: region `RAM' overflowed\n"
    end = b"collect2: error: ld returned 1 exit status\n"
    return [*(link % n + end for n in range(20_000)), REAL]


def many_results():
    result = b"not ok %d - t%d\n  ---\n  error: no key\n  ...\n"
    return [*(result % (n, n) for n in range(100_000)), REAL]


def nested_aliases():
    rows = (b"a%d: &a%d [%s]\n" % (n, n, b", ".join([b"*a%d" % (n - 1)] * 9)) for n in range(1, 30))
    return [b"a0: &a0 [x]\n", *rows, RULES]


# Each gives the pieces of one file.
INPUTS = {
    "a 200 MB line": lambda: [b"x" * 1_000_000] * 200 + [REAL],
    "100,000 failures in a log": many_failures,
    "100,000 failures in a report": many_cases,
    "100,000 failed CTest programs in a report": many_programs,
    "5,000 failed steps": many_failed_steps,
    "50,000 failed Bazel targets": many_targets,
    "20,000 failed links": many_links,
    "100,000 failed TAP tests": many_results,
    "a line of a million trigger words": lambda: [b"FAILED error: Traceback " * 333_334, REAL],
    "endless brackets in a test id": lambda: [b"FAILED a.py::test" + b"[" * 5_000_000, REAL],
    "a small gzip of 20 GB": lambda: (
        [gzip.compress(REAL)] + [gzip.compress(b"all is well\n" * 8_400_000)] * 200
    ),
    "XML 100,000 deep": lambda: [b"<testsuite>" * 100_000, REAL_CASE, b"</testsuite>" * 100_000],
    "nested YAML aliases": nested_aliases,
}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))


def route(folder):
    command = [sys.executable, "-m", "router", "route", "input", "--format", "json"]
    start = time.perf_counter()
    with (folder / "out").open("wb") as out, (folder / "err").open("wb") as err:
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=err, preexec_fn=cap)
        _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_maxrss / 1024


def try_input(name):
    with tempfile.TemporaryDirectory() as scratch:
        folder, is_rules = Path(scratch), "YAML" in name
        (folder / "owners.yaml").write_bytes(RULES)
        (folder / "input").write_bytes(REAL)
        with (folder / ("owners.yaml" if is_rules else "input")).open("wb") as file:
            file.writelines(INPUTS[name]())
        status, seconds, megabytes = route(folder)
        failures = json.loads((folder / "out").read_bytes() or "{}").get("failures", [])
        said = (folder / "err").read_text().partition("\n")[0]
    found = any((failure["test"] or "").endswith("test_real") for failure in failures)
    print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB, exit {status}, {len(failures):,} found")
    ended_well = (status == 2 and "alias" in said) if is_rules else (status in (0, 1) and found)
    return ended_well and seconds <= MAX_SECONDS


if __name__ == "__main__":
    # A process each, since a child's peak memory starts from its parent's.
    if sys.argv[1:]:
        sys.exit(not try_input(sys.argv[1]))
    runs = [subprocess.call([sys.executable, __file__, name]) for name in INPUTS]
    sys.exit(any(runs))
