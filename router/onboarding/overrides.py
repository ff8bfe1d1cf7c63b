"""Keeps CODEOWNERS's answers when a folder becomes a team.

A team's `paths` outrank CODEOWNERS. So where a line such as `*.cmake` gives some of the folder's
files to other people, the draft needs a more specific pattern that does the same.
"""

import re
from collections.abc import Iterable

from router.attribute import CodeOwners
from router.attribute.codeowners import CodeOwnersLine
from router.rules.patterns import path_pattern

# With more overrides than this, a folder is not one team's, and is left to CODEOWNERS.
MAX_OVERRIDES = 20

Handles = tuple[str, ...]


def same_people(some: Iterable[str], others: Iterable[str]) -> bool:
    return set(map(str.lower, some)) == set(map(str.lower, others))


def pattern_for(path: str) -> str:
    """A pattern for just this path. "?" stands for a character that a pattern cannot spell."""
    return _spellable(path.replace("*", "?"))


def find_overrides(
    folder: str, cc: Handles, files: list[str], codeowners: CodeOwners
) -> dict[str, CodeOwnersLine] | None:
    """The patterns to add to `folder`, each with the line whose owners it is for.

    `files` are those that the folder's pattern covers. None if the folder should get no team.
    """
    answers = {path: entry for path in files if (entry := codeowners.match(path))}
    if len(answers) == len(files) and not any(same_people(e.handles, cc) for e in answers.values()):
        return None
    overrides: dict[str, CodeOwnersLine] = {}
    # A line's own pattern also covers the files that will be added later, so it is tried first.
    for path in _changed(answers, cc, overrides):
        overrides.setdefault(_within(folder, answers[path].text), answers[path])
    if len(overrides) > MAX_OVERRIDES:
        return None
    # CODEOWNERS goes by the order of its lines and `paths` by specificity, and they can disagree.
    for path in _changed(answers, cc, overrides):
        overrides[pattern_for(path)] = answers[path]
    is_exact = len(overrides) <= MAX_OVERRIDES and not _changed(answers, cc, overrides)
    return overrides if is_exact else None


def _changed(
    answers: dict[str, CodeOwnersLine], cc: Handles, overrides: dict[str, CodeOwnersLine]
) -> list[str]:
    """The files that these patterns would give to other people than CODEOWNERS does."""
    patterns = [(path_pattern(text), entry.handles) for text, entry in overrides.items()]
    changed = []
    for path, answer in answers.items():
        parts = path.split("/")
        matches = [(p.specificity, people) for p, people in patterns if p.matches(parts)]
        winners = [people for rank, people in matches if rank == max(matches)[0]] or [cc]
        if not all(same_people(people, answer.handles) for people in winners):
            changed.append(path)
    return changed


def _within(folder: str, text: str) -> str:
    """The part of a CODEOWNERS pattern that lies inside the folder, as a pattern from the root."""
    segments = [segment for segment in re.sub(r"\\(.)", r"\1", text).split("/") if segment]
    if "/" not in text.rstrip("/"):
        segments.insert(0, "**")
    depth = folder.count("/") + 1
    rest = segments[segments.index("**") if "**" in segments[:depth] else depth :]
    # Only a pattern that is more specific than the folder's own can outrank it.
    rest = rest if set(rest) - {"**"} else ["**", "*"]
    return _spellable("/".join((pattern_for(folder), *rest)))


def _spellable(pattern: str) -> str:
    return re.sub(r"[^-+@./ \w*?]|^ | $", "?", pattern)
