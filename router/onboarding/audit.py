"""Finds the path patterns that match no file, and what they may have meant."""

from collections.abc import Iterator

from router.attribute import CODEOWNERS_PLACES, Ownership
from router.attribute.files import FileList
from router.rules.diagnostics import located, nearest
from router.rules.patterns import path_pattern
from router.rules.reader import KeyPath

# Finding a suggestion reads the whole file list.
MAX_SUGGESTIONS = 50


def dead_paths(ownership: Ownership) -> list[str]:
    """A warning for each pattern that matches no file."""
    files, rule_file = ownership.files, ownership.rule_file
    if files.paths <= {rule_file.source, *CODEOWNERS_PLACES}:
        return []
    patterns = list(_patterns(ownership))
    dead = [where for where in patterns if not _matches_something(where[-1], files)]
    if len(dead) > 3 and not any(files.has(where[-1].partition("/")[0]) for where in patterns):
        wanted = ownership.rules.repository or "the repository"
        return [
            f"{rule_file.source}: its paths are not in this checkout, so they were not checked; "
            f"give --repo-root a checkout of {wanted}"
        ]
    warnings = []
    for index, where in enumerate(dead):
        close = _suggestion(where[-1], files) if index < MAX_SUGGESTIONS else None
        fix = f"did you mean '{close}'?" if close else "correct it or remove it"
        message = f"'{where[-1]}' matches no file; {fix}"
        warnings.append(located(rule_file.source, rule_file.line(*where), message))
    return warnings


def _patterns(ownership: Ownership) -> Iterator[KeyPath]:
    rules = ownership.rules
    yield from (("pins", text) for text in rules.pins)
    for name, team in rules.teams.items():
        yield from (("teams", name, "paths", text) for text in team.paths)


def _matches_something(text: str, files: FileList) -> bool:
    if files.has(text):
        return True
    pattern = path_pattern(text)
    start = "/".join(pattern.prefix)
    return any(pattern.matches(path.split("/")) for path in files.paths if path.startswith(start))


def _suggestion(text: str, files: FileList) -> str | None:
    """The pattern that a dead one may have meant: with `**/` in front, respelt, or moved."""
    if "/" not in text and _matches_something(f"**/{text}", files) and "*" in text:
        return f"**/{text}"
    literal = "/".join(path_pattern(text).prefix)
    if not literal or files.has(literal):
        return None
    entries = files.folders | files.paths
    moved = sorted(path for path in entries if path.endswith("/" + literal))
    close = _respelt(literal, entries) or (min(moved, key=len) if moved else None)
    return close and close + text[len(literal) :]


def _respelt(path: str, entries: frozenset[str]) -> str | None:
    """The existing path that is nearest, segment by segment."""
    folder = ""
    for name in path.split("/"):
        inside = (entry[len(folder) :] for entry in entries if entry.startswith(folder))
        names = sorted(entry for entry in inside if "/" not in entry)
        if not (close := name if name in names else nearest(name, names)):
            return None
        folder += close + "/"
    return folder[:-1]
