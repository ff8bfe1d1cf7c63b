"""CODEOWNERS, read by GitHub's rules (GitHub Docs, "About code owners")."""

import re
from collections import defaultdict
from heapq import merge

from msgspec import Struct

from router.rules.diagnostics import located
from router.rules.limits import MAX_CODEOWNERS_BYTES, MAX_VALUE_LENGTH
from router.rules.patterns import PathPattern, path_pattern
from router.rules.text import lines_of
from router.rules.values import is_handle

# GitHub uses the first of these that exists.
CODEOWNERS_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")


class CodeOwnersLine(Struct, frozen=True):
    line: int
    text: str
    pattern: PathPattern
    # Empty where the line clears ownership, or names only e-mail addresses.
    handles: tuple[str, ...]
    emails: tuple[str, ...]


class CodeOwners:
    def __init__(self, source: str, entries: list[CodeOwnersLine], warnings: list[str]) -> None:
        self.source = source
        self.entries = tuple(entries)
        self.warnings = tuple(warnings)
        # A big file has thousands of lines, so they are indexed by leading folders, last first.
        self._by_prefix: dict[tuple[str, ...], list[CodeOwnersLine]] = defaultdict(list)
        for entry in reversed(entries):
            self._by_prefix[entry.pattern.prefix].append(entry)
        self._depth = max(map(len, self._by_prefix), default=0)

    @classmethod
    def parse(cls, data: bytes, source: str) -> "CodeOwners":
        """Reads a CODEOWNERS file. A bad line is skipped, as on GitHub, and named in `warnings`."""
        if len(data) > MAX_CODEOWNERS_BYTES:
            message = "larger than 3 MB, so GitHub ignores it; join lines with wildcards"
            return cls(source, [], [located(source, 1, message)])
        entries, warnings = [], []
        for number, line in enumerate(lines_of(data), 1):
            if line.lstrip()[:1] in ("", "#"):
                continue
            try:
                entries.append(_entry(number, line.strip()))
            except ValueError as error:
                warnings.append(located(source, number, f"line skipped: {error}"))
                continue
            if entries[-1].emails and not entries[-1].handles:
                message = "e-mail addresses cannot be mentioned; add an @handle"
                warnings.append(located(source, number, message))
        return cls(source, entries, warnings)

    def match(self, path: str) -> CodeOwnersLine | None:
        """The last line that covers the path."""
        parts = tuple(path.split("/"))
        depths = range(min(len(parts), self._depth) + 1)
        groups = (self._by_prefix.get(parts[:depth], ()) for depth in depths)
        candidates = merge(*groups, key=lambda entry: -entry.line)
        return next((entry for entry in candidates if entry.pattern.matches(parts)), None)


def _entry(number: int, line: str) -> CodeOwnersLine:
    text = re.split(r"(?<!\\)\s", line, maxsplit=1)[0]
    owners = line[len(text) :].partition("#")[0].split()
    if text.startswith(("!", "\\#")):
        raise ValueError("GitHub does not support patterns that start with ! or \\#; remove it")
    if "***" in text or len(text) > MAX_VALUE_LENGTH or not text.strip("/") or "\ufffd" in text:
        raise ValueError(f"'{text}' is not a usable pattern; write one such as /docs/ or *.py")
    # GitHub shows deleted accounts as @ghost, and projects write it to say "nobody".
    handles = [owner for owner in owners if is_handle(owner) and owner.lower() != "@ghost"]
    emails = [owner for owner in owners if not is_handle(owner)]
    for email in emails:
        if not re.fullmatch(r"[^@,;]+@[\w-]+(?:\.[\w-]+)+", email):
            raise ValueError(
                f"'{email}' is not an owner; write @user, @org/team or an e-mail address, "
                "with spaces between them"
            )
    pattern = path_pattern(text, rooted=False)
    return CodeOwnersLine(number, text, pattern, tuple(dict.fromkeys(handles)), tuple(emails))
