"""Finds the functions, types, constants and build targets whose definitions a patch changes."""

import re
from collections.abc import Iterator

from router.model.github import ChangedFile

_LONGEST_LINE = 200
_DEFINITION = re.compile(
    # After a keyword. `class Pool;` and `struct stat info` only use the name.
    r"\s*(?:(?:async|export|final|private|pub|public|static) )*"
    r"(?:(?:def|fn|fun|func|function|#define) (?:\([^)]*\) )?(\w+)"
    r"|(?:class|enum|interface|struct|trait|type|using) (\w+)(?= *(?:[(:{<=]|$)| [a-z]+ \S))"
    # A constant, a test of GoogleTest, or a target of CMake, Bazel or Buck.
    r"|(\w+)(?:: [^=]+)? = "
    r"|TEST\w*\(\w+, (\w+)"
    r"|\s*(?:add_executable|add_library|option)\((\w+)"
    r'|\s+name = "(\w+)",'
    # C, C++ and Java: a type and a name, either unindented or before the brace of a body.
    r"|(?:\s+(?=[^;]*\)[\w ]*\{))?(?!(?:else|for|if|match|new|return|switch|while|with)\b)"
    r"\w[\w:<>,*& ]*[ *&:](\w+)\("
)
_COMMENT = re.compile(r"\s*(?:$|# |#$|//|/\*|\* )")


def changed_definitions(file: ChangedFile) -> Iterator[str]:
    """The names whose defining line or body has a changed line of code."""
    # The definitions around the current line, each with its indentation.
    enclosing: list[tuple[int, str]] = []
    for line in (file.patch or "").splitlines():
        code = line[1:]
        if line.startswith("@@"):
            # A hunk's header quotes the last unindented line before the hunk.
            enclosing, code = [], line[2:].partition("@@ ")[2]
        if _COMMENT.match(code) or code.startswith(("{", ")")):
            continue
        indentation = len(code) - len(code.lstrip())
        enclosing = [outer for outer in enclosing if outer[0] < indentation]
        if found := _DEFINITION.match(code[:_LONGEST_LINE]):
            enclosing.append((indentation, found[found.lastindex or 0]))
        if line.startswith(("+", "-")):
            yield from (name for _, name in enclosing)
