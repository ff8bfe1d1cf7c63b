"""Puts the line that states the error first in a message, where it is shown and hashed.

A message may open with a command's echo, a chain of locations or quoted source. Unrelated errors
open alike, so without this they would share a cause, and one would excuse the other.
"""

from collections.abc import Iterator
from functools import lru_cache

from router.model.inert import mask
from router.model.patterns import rx
from router.parse.cause import INTRODUCED_LINES
from router.parse.operators import operators_in
from router.parse.ranks import Rank, complains, rank_lines
from router.parse.wrappers import asserts_exit_status, is_wrapper, lacks_reason

_ECHO = (
    r"(?i)(?!.*: .*: )(?:(?:command|cmd)\b|\$ |[./]\S++ -"
    r"|(?=.*\b(?:fail|exit|return|crash))[^:]{0,80}?\b(?:command|cmd)\b"
    r"|[^:]{0,40}?\b(?:run|running|invoking|execut(?:e|ing))\b.{0,200}?(?:command|[/\[]| -)"
    r"|(?:\w++ ){1,3}(?:command|cmd)(?: line)?: )"
)
# A program, perhaps with a subcommand or a script, and then an option.
_COMMAND_LINE = r"(?:\++ )?[a-z][\w.+-]*+(?: [\w./][\w./-]*+){0,2} --?[A-Za-z](?!.*: )"
_LOCATION = (
    r"\w:\d++\)?:$|^at \d++:\d++:|^In file included from "
    r"|^Exception (?:raised )?from \S++(?: at \S++)?$"
)
_CARET = r"[\s~]*+\^[\s~^]*+$"
_STREAM = r"(?im)^[-= \[]*+(?:captured )?(?:std(err|out)|output)(?::|\]| *+[-=]{2,}+) *+"
_LABEL = rf"{_STREAM}|^caused by (?=[\w.]++: )"
# The word for an error. Frames of a stack have an error's form too, but not its words.
_STATES = r"(?i)error|exception|fatal|panic|fault|abort|assert|check failed|what\(\)|^[EF][ \d]"
# How pytest and unittest explain a comparison.
_EXPLANATION = r"\s*+[-+?] |assert "
# So many lines are ranked at each end of a long message.
_END_LINES = 100


def names_stream(line: str) -> bool:
    """Whether a line starts with a label such as "Stderr:"."""
    return bool(rx(_STREAM).match(line))


@lru_cache(maxsize=16)
def opens_with_preamble(message: str) -> bool:
    """Whether the first line only echoes a command, or names a location."""
    line = message.lstrip().partition("\n")[0][:1000].rstrip()
    if rx(_ECHO).match(line) or rx(_LOCATION).search(line):
        return True
    # "unknown option --fast" has the same form.
    return bool((command := rx(_COMMAND_LINE).match(line)) and not complains(command[0]))


@lru_cache(maxsize=16)
def error_first(message: str) -> str:
    """The message with the line that states its error moved to the front."""
    first = message.partition("\n")[0][:1000].rstrip()
    certain = opens_with_preamble(first) or asserts_exit_status(message) or is_wrapper(first)
    certain = certain or ("tderr" in message.lower() and bool(rx(_STREAM).search(message)))
    introduces = first.endswith(":")
    # A crash has one cause in a log, which shows its stack, and in a report, which does not.
    if first.startswith("worker '") or not (certain or introduces or lacks_reason(first)):
        return message
    if operators_in(first):
        return message
    # A secret that spans lines can only be recognised while they are in their order.
    lines = mask(message).split("\n")
    del lines[_END_LINES:-_END_LINES]
    at = next(_reasons(lines, certain=certain), 0)
    is_hashed = introduces and sum(map(bool, map(str.strip, lines[:at]))) < INTRODUCED_LINES
    if not at or is_hashed:
        return message
    reason = [_unlabelled(lines.pop(at)).strip()]
    while reason[0].endswith(":") and len(reason) < INTRODUCED_LINES and at < len(lines):
        reason.append(lines.pop(at))
    return "\n".join([*reason, *lines])


def _reasons(lines: list[str], *, certain: bool) -> Iterator[int]:
    """The indexes of lines that could lead, likeliest first. `certain`: line 0 is no error."""
    if rx(_LOCATION).search(lines[0][-1000:].rstrip()):
        caret = next((at for at, line in enumerate(lines) if rx(_CARET).match(line)), 0)
        later = enumerate(lines[caret + 1 :], caret + 1)
        stated = [at for at, line in later if line.strip() and not line.rstrip().endswith(":")]
        yield from (at for at in stated[:2] if not lacks_reason(lines[at]))
        yield from stated
    bare = ["" if rx(_EXPLANATION).match(line) else _unlabelled(line) for line in lines]
    ranked = [line for line in rank_lines(bare) if line.rank > Rank.WRAPPER]
    if opens_with_preamble(lines[0]) or not certain:
        ranked = [line for line in ranked if line.index]
    errors = [line for line in ranked if line.rank >= Rank.SIGNAL and rx(_STATES).search(line.text)]
    yield from (line.index for line in errors if not lacks_reason(line.text))
    yield from (line.index for line in ranked if line.rank is Rank.OPERATOR or line in errors)
    if certain:
        said = [line for line in ranked if not line.text.endswith(":")]
        yield from (line.index for line in said if line.rank >= Rank.COMPLAINT)
        # A program's last words on standard error are its reason, whatever their form.
        labels = [x and (x[1] or "").lower() for x in map(rx(_STREAM).match, lines)] + ["out"]
        if "err" in labels:
            stderr = range(start := labels.index("err"), labels.index("out", start))
            yield from (line.index for line in reversed(said) if line.index in stderr)


def _unlabelled(line: str) -> str:
    """The line without a leading label such as "Stderr:" or "Caused by"."""
    return rx(_LABEL).sub("", line)
