"""Tells from its name whether a job only lints."""

import re
from functools import lru_cache

# Linters, and the names that projects give to checks of style, spelling and links.
_LINTS = r"""(?x) \b(?:
    (?:es|py|ts|kt|swift|markdown|yaml|action|style|commit|cpp)?lint(?:s|ers?|ing|runner)?
    | pre\ ?commit | flake8 | ruff | clippy | rustfmt | gofmt | prettier | shellcheck | codespell
    | (?:clang|code|check)\ format | format\ check | formatting | clang\ tidy | checkstyle
    | (?:link|url|spell)s?\ ?check(?:s|er)? | check\ (?:links|urls|spelling) | lychee
)\b"""
_DOES_MORE = r"\b(?:(?:unit)?tests?|testing|pytest|unit|build|builds|e2e)\b"


@lru_cache(maxsize=1024)
def only_lints(job: str) -> bool:
    """Whether a job's name says that it does nothing but lint.

    The last part of "workflow / job" that speaks of linting, building or testing decides. That part
    has to speak of linting alone: "lint-and-test" does more.
    """
    for part in reversed(job.lower().split(" / ")):
        words = re.sub(r"[\W_]+", " ", part)
        if re.search(_DOES_MORE, words):
            return False
        if re.search(_LINTS, words):
            return True
    return False
