"""Helpers for the tests of log reading."""

import re
from pathlib import Path

from router.parse.log import parse_log

FIXTURES = Path(__file__).parent.parent / "fixtures" / "logs"
EXIT = "##[error]Process completed with exit code 1.\n"
STAMP = "2026-02-03T04:05:06.7890123Z "
WRAPPER = """Traceback (most recent call last):
  File "/ci/run_in_container.py", line 9, in <module>
    main()
RuntimeError: Command docker exec -t 0123456789abcdef /exec failed with exit code 1
"""


def sample(name):
    return (FIXTURES / f"{name}.log").read_text(encoding="utf-8")


def read(text, *, failed=False):
    parsed = parse_log([text.encode()], "job.log", failed=failed)
    assert not parsed.problems
    return list(parsed.findings)


def only(text, *, failed=False):
    (found,) = read(text, failed=failed)
    return found


def by_name(findings):
    return {found.test.partition("::")[2] or found.test: found for found in findings}


def step(output, command="./ci.sh"):
    """A script's step, as Actions prints it."""
    return (
        f"##[group]Run {command}\n{command}\nshell: /usr/bin/bash -e {{0}}\n##[endgroup]\n{output}"
    )


def stamped(text, prefix=""):
    return "".join(f"{prefix}{STAMP}{line}\n" for line in text.split("\n")[:-1])


def traceback(error, path="tools/export.py"):
    return (
        f'Traceback (most recent call last):\n  File "{path}", line 7, in main\n    go()\n{error}\n'
    )


def alternatives(patterns):
    """The patterns, each split at the bars that stand outside its groups."""
    for pattern in patterns:
        depth = start = 0
        for token in re.finditer(r"\\.|\[(?:\\.|[^\]])+\]|.", pattern):
            depth += (token[0] == "(") - (token[0] == ")")
            if token[0] == "|" and not depth:
                yield pattern[start : token.start()]
                start = token.end()
        yield pattern[start:]
