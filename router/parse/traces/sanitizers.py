"""Reports of AddressSanitizer and its relatives."""

from collections.abc import Sequence
from itertools import dropwhile, takewhile

from router.model.failure import Place
from router.model.patterns import rx
from router.parse.finding import Error

_REPORT = r"(?:ERROR|WARNING): (\w++(?<=Sanitizer): .+?)(?: \(pid=| on | at pc |:? \(?0x|$)"
_UNDEFINED = r"((?:[A-Za-z]:)?[^\s:]++):(\d{1,9}):\d++: runtime error: "
_FRAME = r"\s*+#\d++ (?:0x\w++ (?:in )?)?(.*)"
_SOURCE = r"(?:^| )((?:[A-Za-z]:)?[^\s:()]++):(\d{1,9})(?::\d++)?(?: \(|$)"
_LIBRARY = (
    r"libsanitizer/|compiler-rt/|^/usr/(?:include|lib)|/include/c\+\+/|/(?:csu|sysdeps|nptl)/"
    r"|googletest/|(?:^|/)gtest[-._/]"
)
# The first stack starts within so many lines of the report's first.
LINES_BEFORE_STACK = 6


def starts_report(line: str) -> bool:
    if "Sanitizer: " in line:
        return bool(rx(_REPORT).search(line))
    return " runtime error: " in line and bool(rx(_UNDEFINED).match(line.strip()))


def is_frame(line: str) -> bool:
    return bool(rx(_FRAME).match(line))


def sanitizer_error(lines: Sequence[str]) -> Error | None:
    """The error in the last sanitizer report, since the program survived any earlier ones."""
    start = next((at for at in reversed(range(len(lines))) if starts_report(lines[at])), None)
    if start is None:
        return None
    first, rest = lines[start].strip(), lines[start + 1 :]
    has_stack = any(map(is_frame, rest[:LINES_BEFORE_STACK]))
    stack = takewhile(is_frame, dropwhile(lambda line: not is_frame(line), rest))
    frames = tuple(filter(None, map(_place, stack)))[::-1] if has_stack else ()
    if undefined := rx(_UNDEFINED).match(first):
        return Error(first, None, frames or (Place(undefined[1], int(undefined[2])),))
    headline = rx(_REPORT).findall(first)[0]
    # The function tells one overflow from another, and so belongs to the cause.
    if frames and frames[-1].function:
        headline += f" in {frames[-1].function}"
    said = takewhile(lambda line: not is_frame(line), rest) if has_stack else ()
    details = [rx(r"^==\d++==").sub("", line).strip() for line in said if line.strip()]
    return Error("\n".join([headline, *details]), None, frames)


def _place(line: str) -> Place | None:
    text = rx(_FRAME).findall(line)[0]
    source = rx(_SOURCE).search(text)
    if not source or rx(_LIBRARY).search(source[1]):
        return None
    return Place(source[1], int(source[2]), text[: source.start()].partition("(")[0] or None)
