"""Fuzzes the log parser: python -m fuzz.logs CORPUS_DIR -max_total_time=600

Needs atheris. An input fails if the parser raises, takes more than two seconds, or gives another
result when the log is read in small blocks. The first run fills the corpus from the test fixtures.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["router"]):
    from router.parse import blocks, steps
    from router.parse.dialects import DIALECTS
    from router.parse.log import parse_log

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
SEED_BYTES = 3000
WORDS = (
    *("##[error]Process completed with exit code 1.\n", "##[endgroup]", "shell: "),
    *('The command "a" exited with 1.\n', "Finished: FAILURE", "Waiting for unfinished jobs"),
    *("2026-01-01T00:00:00.0000000Z ", "00:00:00  ", "web-1  | ", "^[[0m", "\x1b[36;1m", "\x1b_"),
    *("diff --git ", "Caused by: ", "treated as errors", "See above", "+ ", ".Failed\n"),
    *(
        "Stderr: ",
        "Failed running command ",
        "at 1:2:\n",
        "tensor([[",
        "Mar 02 09:14:07 ",
        "not ok 1",
    ),
    *("INFO    - 1/1 a b FAILED\n", "INFO    - a/b.log\n", "INFO    - 2 Iteration:\n", "  ---\n"),
    *("test at a.js:1:1\n", "\u2716 a (1ms)\n", "ci a[1]: ", " || ", " --lf", "Parse errors"),
)


def check(data: bytes) -> None:
    failed = len(data) % 2 == 0
    blocks.BLOCK_BYTES = 1 << 20
    whole = parse_log([data], "fuzz", failed=failed)
    blocks.BLOCK_BYTES = 200
    assert parse_log([data], "fuzz", failed=failed) == whole


def seed(corpus: Path) -> None:
    corpus.mkdir(parents=True)
    for log in FIXTURES.rglob("*.log"):
        data = log.read_bytes()
        (corpus / f"{log.stem}-head").write_bytes(data[:SEED_BYTES])
        (corpus / f"{log.stem}-tail").write_bytes(data[-SEED_BYTES:])


def main() -> None:
    corpus = Path(sys.argv[1])
    if not corpus.exists():
        seed(corpus)
    words = {
        *WORDS,
        *steps.TRIGGERS,
        *(trigger for dialect in DIALECTS for trigger in dialect.triggers),
    }
    with tempfile.NamedTemporaryFile("w") as dictionary:
        for word in sorted(words):
            print('"' + "".join(f"\\x{byte:02x}" for byte in word.encode()) + '"', file=dictionary)
        dictionary.flush()
        options = [f"-dict={dictionary.name}", "-timeout=2", f"-max_len={2 * SEED_BYTES}"]
        atheris.Setup([sys.argv[0], *options, *sys.argv[1:]], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
