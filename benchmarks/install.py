"""Times the Action's install against pip's of the same packages, each with an empty cache.

python -m benchmarks.install

It needs the package index.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ACTION = Path(__file__).parents[1] / "action"
ROUNDS, MAX_RATIO = 3, 1 / 2


def seconds(commands_in):
    with TemporaryDirectory() as folder:
        caches = {"PIP_CACHE_DIR": f"{folder}/pip-cache", "UV_CACHE_DIR": f"{folder}/uv-cache"}
        start = time.perf_counter()
        for command in commands_in(folder):
            subprocess.run(command, env=os.environ | caches, check=True)
        return time.perf_counter() - start


def as_the_action(folder):
    return [["bash", ACTION / "install.sh", f"{folder}/action"]]


def with_pip(folder):
    install = ["install", "--quiet", "--disable-pip-version-check", "--requirement"]
    return [
        [sys.executable, "-m", "venv", f"{folder}/venv"],
        [f"{folder}/venv/bin/pip", *install, ACTION / "requirements.txt"],
    ]


def main():
    rounds = [(seconds(as_the_action), seconds(with_pip)) for _ in range(ROUNDS)]
    action, pip = map(min, zip(*rounds, strict=True))
    print(f"{action:.1f} s, against {pip:.1f} s with pip: {action / pip:.2f} of the time")
    return 0 if action / pip <= MAX_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
