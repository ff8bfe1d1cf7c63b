"""Times one short log through the whole command, and attribution of many failures.

    python -m benchmarks.ownership

Exits with 1 if the command takes more than five times as long as `python -c "import yaml"`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from router.attribute import merge
from router.model.failure import Finding, Kind, Place
from router.sources.files import local_ownership

RULES = Path(__file__).parents[1] / "owners.yaml"
ALLOWED_RATIO = 5
FILES = [f"backends/arm/part{n // 300}/folder{n // 6}/test_{n}.py" for n in range(9000)]
LOG = f"FAILED {FILES[0]}::test_add - RuntimeError: Unknown operator aten.add.Tensor\n"


def seconds(command: list[str], folder: Path) -> float:
    # With bytecode kept, as it is for an installed package.
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
    start = time.perf_counter()
    subprocess.run(
        command, cwd=folder, env={**os.environ, **cache}, check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - start


def start_up_ratio(label: str, folder: Path) -> float:
    route = [sys.executable, "-m", "router", "route", "job.log"]
    bare = [sys.executable, "-c", "import yaml"]
    runs = [(seconds(route, folder), seconds(bare, folder)) for _ in range(15)]
    ours, baseline = map(min, zip(*runs, strict=True))
    print(f"{label}: {ours * 1000:.0f} ms, {ours / baseline:.1f} times `import yaml`")
    return ours / baseline


def attribution_seconds(folder: Path, count: int) -> float:
    paths = (FILES[number % len(FILES)] for number in range(count))
    findings = [
        Finding(
            kind=Kind.TEST,
            cause="same",
            message=f"Unknown operator in case {number}",
            test=f"{path}::test_add[{number}]",
            runner="pytest",
            place=Place(path),
            frames=(Place(f"/pytorch/executorch/{path}", 1, "test_add"),),
        )
        for number, path in enumerate(paths)
    ]
    start = time.perf_counter()
    ownership = local_ownership(folder / "owners.yaml", folder)
    merge(ownership.attribute(finding, "unittest") for finding in findings)
    return time.perf_counter() - start


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "checkout")
        folder.mkdir()
        shutil.copy(RULES, folder)
        (folder / "job.log").write_text(LOG)
        ratios = [start_up_ratio("no checkout", folder)]
        for path in FILES:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).touch()
        ratios.append(start_up_ratio("9,000 files, plain folder", folder))
        for command in (["git", "init", "-q"], ["git", "add", "."]):
            subprocess.run(command, cwd=folder, check=True)
        ratios.append(start_up_ratio("9,000 files, git", folder))
        few, many = attribution_seconds(folder, 10_000), attribution_seconds(folder, 100_000)
        print(f"100,000 failures attributed: {many:.1f} s, {many / few:.1f} times 10,000")
    return max(ratios) > ALLOWED_RATIO


if __name__ == "__main__":
    sys.exit(main())
