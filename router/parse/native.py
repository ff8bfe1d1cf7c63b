"""Finds the source behind a native program's failure: an assertion's file, or a link's target."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from router.model.failure import Place
from router.model.patterns import rx

# The runner of a failed link, whose module is the path of its target in the build folder.
LINKER = "linker"
# How far from a linker's error the build tool may name the target.
TARGET_LINES = 200

_ASSERTS = (
    r"(?i:assert|check.{0,200}? failed|unreachable|panicked|raised from|enforce fail|was false)"
    r"|^F[ \d]\d|Fatal error in "
)
_POSITION = (
    r"(?<![\w./\\+-])((?:[A-Za-z]:(?=[/\\]))?[\w./\\+-]{1,500}\.(?:[ch](?:c|pp|xx)?|cuh?|hip|mm?|rs))"
    r"\"?(?::|\(|, line |: \w++: )(\d{1,9})"
)
# A header, or a source that is not named as a test, while it or its folder is named as shared code.
_HELPER = (
    r"(?i)\.(?:h|hh|hpp|cuh|inl)$|(?:^|[/\\])(?![^/\\]*?(?:tests?|spec)\.)[^/\\]*?"
    r"(?:util|helper|common|shared|fixture|harness|support|tester|checker|matcher|base)[^/\\]*+$"
    r"|(?:^|[/\\_])(?:util|helper|common|shared|fixture|harness|support|testing|mock)s?[/\\]"
    r"(?![^/\\]*?(?:test|spec))[^/\\]*+$"
)
_LINKS = r"(?:^|[\s/\\-])(?:ld(?:64)?|lld(?:-link)?|nvlink)(?:\.\w++)? *+:|(?:error|fatal) LNK"
_NINJA_TARGET = r"\s*+FAILED: (?:\[code=\d++\] )?(\S++)"
_LATER_TARGET = r"\*\*\* \[(?:\S++ (?=\S))?([^\s\]]++)\] Error|\[([^\[\]]++)(?<=\.vcxproj)\]$"
_BAZEL_TARGET = r"ERROR: \S++ Linking (\S++) failed"
# CMake keeps a target's objects in a copy of its source folder, wherever the target itself goes.
_OBJECTS = r"(?<![^\s\[])([^\s\[]{1,500}?)[/\\]CMakeFiles[/\\]([^\s/\\]++)(?<=\.dir)"


def assertion_place(message: str) -> Place | None:
    """The file and line that a failed assertion or check of C, C++ or Rust names."""
    if not rx(r"\.[chmr]").search(message):
        return None
    lines = message.split("\n")
    checks = (rx(_POSITION).search(line) for line in lines if rx(_ASSERTS).search(line))
    found = next(filter(None, checks), None)
    return Place(found[1], int(found[2])) if found else None


def own_place(places: Iterable[Place]) -> Place | None:
    """The first of a test's failed checks that is not in a helper, which other tests share."""
    return next((place for place in places if not rx(_HELPER).search(place.path[-200:])), None)


def is_linker_error(line: str) -> bool:
    return bool(rx(_LINKS).search(line))


def link_target(before: Sequence[str], after: Iterable[str]) -> str | None:
    """The target of a failed link. ninja and Bazel name it before the error, and make after it."""
    command = ""
    for line in takewhile(lambda text: not rx(r"\s*+\[\d").match(text), reversed(before)):
        if found := rx(_NINJA_TARGET).match(line) or rx(_BAZEL_TARGET).match(line):
            return _in_source_folder(command) or found[1]
        command = line
    found = next(filter(None, map(rx(_LATER_TARGET).search, after)), None)
    return found and (_in_source_folder(found[0]) or found[1] or found[2])


def _in_source_folder(text: str) -> str | None:
    found = rx(_OBJECTS).search(text) if "CMakeFiles" in text else None
    return found and f"{found[1]}/{found[2].removesuffix('.dir')}"
