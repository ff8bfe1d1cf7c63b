"""Counts and lists, worded the same in every format."""

from collections import Counter
from collections.abc import Iterable, Sized
from datetime import UTC, datetime

from router.model.failure import Failure, Kind, Place, Verdict
from router.plan.notices import Decision

_NOUNS = {
    Kind.TEST: "failing test",
    Kind.BUILD: "build error",
    Kind.LINT: "lint error",
    Kind.INFRA: "infrastructure fault",
    Kind.TIMEOUT: "timeout",
    Kind.ERROR: "failed step",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(failures: Iterable[Failure]) -> str:
    """The failures counted by kind, as in "3 failing tests, 1 build error"."""
    nouns: Counter[str] = Counter()
    for failure in failures:
        is_flake = failure.test and failure.verdict is Verdict.FLAKY
        nouns["flaky test" if is_flake else _NOUNS[failure.kind]] += 1 + failure.omitted
    return ", ".join(counted(number, noun) for noun, number in nouns.items())


def distinct(texts: Iterable[str | None]) -> list[str]:
    """The texts that are not empty, in order, each once."""
    return list(dict.fromkeys(filter(None, texts)))


def total(failures: Iterable[Failure]) -> int:
    """The number of failures, with those that were dropped because a job had too many."""
    return sum(1 + failure.omitted for failure in failures)


def left_out(items: Sized, shown: int, prefix: str = "") -> list[str]:
    """The line "… and 3 more" for a list that shows only its first items, or else no line."""
    return [f"{prefix}… and {len(items) - shown:,} more"] if len(items) > shown else []


def position(place: Place) -> str:
    return f"{place.path}:{place.line}" if place.line else place.path


def moment(at: int) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"


def ending(decision: Decision) -> str:
    """What ends a silence, as "until …". Empty for a ping."""
    silence = decision.reason.silence
    when = f" ({moment(decision.ends_at)})" if decision.ends_at else ""
    return f"until {silence.until}{when}" if silence else ""


def sentence(clause: str) -> str:
    return clause[:1].upper() + clause[1:]
