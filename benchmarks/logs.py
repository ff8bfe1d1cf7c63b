"""Times `owner-router route` on generated logs: python -m benchmarks.logs [--gigabyte]

Every figure is a ratio of processor times, or a peak of memory, taken within this run.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures" / "logs"
STAMP = "2026-02-03T04:05:06.7890123Z "
OWNERS = "version: 1\nteams:\n  ops:\n    paths: [test_mixed.py]\n    cc: [ops-owner]\n"
# Starts Python and tries one pattern on each line. It parses nothing.
LINE_BY_LINE = """
import re, sys
search = re.compile("FAILED|ERROR|error:|Traceback").search
print(sum(bool(search(line)) for line in open(sys.argv[1], errors="replace")))
"""
FAILURES_IN_SAMPLE = 9
RUNS = 3


def stamped(text: str) -> bytes:
    return "".join(f"{STAMP}{line}\n" for line in text.splitlines()).encode()


def step(output: str) -> str:
    return f"##[group]Run ci.sh\n\x1b[36;1mci.sh\x1b[0m\nshell: bash\n##[endgroup]\n{output}\n"


def green_steps() -> bytes:
    """About a megabyte of builds and tests that pass, with a harmless traceback."""
    pick = random.Random(0).randrange
    flags = " ".join(f"-Ithird-party/lib{n}/include" for n in range(8))
    build = (f"[{n}/2000] c++ {flags} -c kernels/op_{pick(10**6)}.cpp" for n in range(2000))
    tests = (f"tests/test_{pick(50)}.py::test_op[{n}] PASSED [{n // 50:3}%]" for n in range(5000))
    setup = [step(f"Collecting package{n}\nSuccessfully installed package{n}") for n in range(30)]
    setup.append(step((FIXTURES / "traceback-chained.log").read_text()))
    session = "\n".join(["=== test session starts ===", *tests, "=== 5000 passed in 9.0s ==="])
    return stamped("".join([*setup, step("\n".join(build)), step(session)]))


def write_log(path: Path, megabytes: int) -> Path:
    filler = green_steps()
    failing = (FIXTURES / "pytest-tb-native.log").read_text()
    copies = megabytes * 10**6 // len(filler)
    with path.open("wb") as log:
        log.writelines(filler for _ in range(copies // 2))
        log.write(stamped(step(failing + "##[error]Process completed with exit code 1.")))
        log.writelines(filler for _ in range(copies - copies // 2))
    return path


def measure(command: list[str], folder: Path) -> tuple[float, float, bytes]:
    """The least processor time of a few runs, with that run's peak megabytes and output."""
    runs = []
    for _ in range(RUNS):
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output))
    return min(runs)


def route(log: Path, folder: Path) -> tuple[float, float]:
    command = [sys.executable, "-m", "router", "route", str(log), "--format", "json"]
    seconds, megabytes, output = measure(command, folder)
    if len(json.loads(output)["failures"]) != FAILURES_IN_SAMPLE:
        sys.exit(f"{log.name}: the failures were not all found")
    return seconds, megabytes


def start_up(folder: Path) -> None:
    for n in range(9000):
        path = folder / f"area{n % 30}" / f"part{n % 300}" / f"test_{n}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (folder / "test_mixed.py").touch()
    subprocess.run("git init -q && git add .", shell=True, cwd=folder, check=True)
    seconds, _ = route(FIXTURES.resolve() / "pytest-tb-native.log", folder)
    yaml, _, _ = measure([sys.executable, "-c", "import yaml"], folder)
    print(f"short log, 9,000 files: {seconds:.2f} s, {seconds / yaml:.1f} times `import yaml`")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabyte", action="store_true", help="also write and read 1 GB")
    gigabyte = parser.parse_args().gigabyte
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "checkout")
        folder.mkdir()
        (folder / "owners.yaml").write_text(OWNERS)
        log = write_log(Path(scratch, "job.log"), 100)
        seconds, megabytes = route(log, folder)
        baseline, _, _ = measure([sys.executable, "-c", LINE_BY_LINE, str(log)], folder)
        print(
            f"100 MB: {seconds:.2f} s, {megabytes:.0f} MB, {seconds / baseline:.2f} of the baseline"
        )
        if gigabyte:
            longer, megabytes = route(write_log(log, 1000), folder)
            print(
                f"1 GB: {longer:.2f} s, {megabytes:.0f} MB, {longer / seconds:.1f} times 100 MB's"
            )
        start_up(folder)


if __name__ == "__main__":
    main()
