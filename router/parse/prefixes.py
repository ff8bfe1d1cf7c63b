"""Removes what a CI system or a launcher puts before each line of a program's output."""

from collections.abc import Iterable

from router.model.patterns import rx

# The host and the program, which syslog and journalctl put after the time.
_SENDER = r"\ [\w.-]{1,64}+\ [\w./@-]{1,64}+\[\d++\]:"
_PREFIX = r"""(?x)
    \ufeff?  # Each part of a joined log starts with a byte order mark.
    (?: \[?[-0-9]{10}T[:.0-9]{8,18}Z\]?\ ?  # Actions, Azure, Jenkins and Buildkite
        (?:\d\d[OE][ +])?  # GitLab's stream
      | \[?[-0-9]{10}[T\ ]\d\d:\d\d:\d\d(?:[+-]\d\d:?\d\d(?=SENDER))?\]?(?:SENDER)?(?:\ |$)
      | \[\d\d:\d\d:\d\d\](?:\ |$)  # TeamCity, and `ts` with a format
      | _bk;t=\d{13}\x07?  # Buildkite's timestamp, in a copy that lost its escape character
      # Jenkins's clock is followed by one space or two. Most tools indent by an even number.
      | \d\d:\d\d:\d\d\ (?:\ (?=(?:\ \ )*+(?!\ )))?
    )?
    (?: \#\d++\ \d++\.\d++\   # The stage and the seconds of `docker build`
      | \[[-0-9]{10}T[:.0-9]{8,18}[+-]\d\d:\d\d\]\ ?  # Buck
      | [A-Z][a-z]{2}\ [\ \d]\d\ \d\d:\d\d:\d\d(?:\.\d++)?(?:SENDER)?(?:\ |$)  # `ts`
      | \(\d\d:\d\d:\d\d\)\   # Bazel
      | [A-Za-z][\w.-]{0,80}?[-_]\d{1,3}\ ++\|(?:\ |$)  # A container of `docker compose`
    )?
""".replace("SENDER", _SENDER)
# How the prefixes that follow a timestamp start, apart from a container's name and a month.
# `ts` is told by the colon after its hour, which is its tenth character.
_INNER_STARTS = "#[("
_STARTS = "012_\ufeff" + _INNER_STARTS
_MONTHS = b"JFMASOND"
_INNER_OR_MONTH = _INNER_STARTS.encode() + _MONTHS
_T, _BAR = b"T|"


def without_prefix(line: str) -> str:
    if "|" not in line:
        # Slicing off the timestamp of Actions is several times as fast as matching it.
        stamped = line[27:29] == "Z " and line[10] == "T"
        plain = line[29:30] not in _INNER_STARTS or line[29:31] == "##"
        if stamped and plain and line[38:39] != ":":
            return line[29:]
        if line[:1] not in _STARTS and line[9:10] != ":":
            return line
    found = rx(_PREFIX).match(line)
    return line[found.end() :] if found else line


def decoded_lines(lines: Iterable[bytes]) -> list[str]:
    """Decodes lines that end in a line feed, and strips their prefixes and trailing space."""
    # This repeats the fast case of `without_prefix`, since a call for each line doubles the time.
    return [
        (
            line[29:].decode("utf-8", "replace")
            if line[27:29] == b"Z "
            and line[10] == _T
            and (line[29] not in _INNER_OR_MONTH or (line[29] in _MONTHS and line[38:39] != b":"))
            and _BAR not in line
            else without_prefix(line.decode("utf-8", "replace"))
        ).rstrip()
        for line in lines
    ]
