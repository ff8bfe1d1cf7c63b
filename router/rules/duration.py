"""Durations as people type them: 90m, 24h, 2d, 1h 30m, 2 days."""

import re
from datetime import timedelta

LONGEST = timedelta(days=3650)

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([a-z]{1,7}) ?"


def parse_duration(text: str) -> timedelta | None:
    """The duration, or None unless it is positive, has units and is at most ten years."""
    text = " ".join(text.lower().split())
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", text):
        return None
    parts = re.findall(_PART, text)
    if any(unit not in _UNITS for _, unit in parts):
        return None
    seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
    return timedelta(seconds=seconds) if 0 < seconds <= LONGEST.total_seconds() else None
