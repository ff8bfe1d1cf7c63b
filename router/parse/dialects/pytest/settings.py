"""What sets one run of pytest apart from another of the same tests."""

from functools import lru_cache
from itertools import pairwise, takewhile

from router.model.patterns import rx
from router.parse.prefixes import without_prefix

# Options that a retry may add or drop: they select, repeat and report tests.
_NEUTRAL = (
    r"--(?:lf|ff|sw|sc|rs|last-failed|failed-first|stepwise|reruns?|only-rerun|retries|maxfail"
    r"|exitfirst|ignore|deselect|numprocesses|dist|timeout|verbose|quiet|tb|color|capture|durations"
    r"|junit|html|cov|log|report|show|no-|cache|disable-|strict)"
)


def python_version(header: list[str]) -> str | None:
    versions = (rx(r"platform \S++ -- Python ([\d.]++)").match(line) for line in header)
    return next((found[1] for found in versions if found), None)


@lru_cache(maxsize=4)
def step_variables(header: bytes) -> str | None:
    """The variables that Actions lists at the start of a step."""
    listed = header.decode(errors="replace").rpartition("env:\n")[2] if b"env:\n" in header else ""
    return "\n".join(sorted(map(without_prefix, listed.splitlines()))) if header else None


def own_settings(before: list[str], step_command: str) -> str | None:
    """The variables and the project's own options in the command, if the log shows it."""
    traced = list(takewhile(lambda line: line.startswith("+"), reversed(before)))
    command = traced[0] if traced else step_command
    if "pytest" not in command:
        return None
    # A shell traces each variable on a line of its own, above the command.
    assigned = takewhile(rx(r"\++ (?:export )?\w++=").match, traced[1:])
    settings = set()
    for word, following in pairwise([*" ".join([*assigned, command]).split(), "-"]):
        if rx(r"\w++=").match(word):
            settings.add(word)
        elif word.startswith("--") and not rx(_NEUTRAL).match(word):
            is_value = "=" not in word and rx(r"\w[\w-]*+").fullmatch(following)
            settings.add(f"{word}={following}" if is_value else word)
    return " ".join(sorted(settings))
