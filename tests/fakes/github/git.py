"""Commits as whole snapshots, each with one parent, and the differences between them."""

import difflib
import hashlib
from dataclasses import dataclass, field
from datetime import datetime


def object_id(kind, content):
    return hashlib.sha1(b"%s %d\0%s" % (kind.encode(), len(content), content)).hexdigest()


@dataclass(frozen=True, eq=False)
class Commit:
    sha: str
    parent: "Commit | None" = field(repr=False)
    files: dict = field(repr=False)  # path to bytes
    message: str
    author: str
    time: datetime

    def history(self):
        """Return this commit and its ancestors, newest first."""
        commits = [self]
        while commits[-1].parent:
            commits.append(commits[-1].parent)
        return commits

    def since(self, other):
        """Return the commits that `other` lacks, oldest first."""
        known = set(other.history())
        return [commit for commit in reversed(self.history()) if commit not in known]

    def merge_base(self, other):
        own = self.since(other)
        return own[0].parent if own else self


def changes(old, new):
    """Return each path that differs between two snapshots, with its new content or None."""
    paths = sorted(old.keys() | new.keys())
    return {path: new.get(path) for path in paths if old.get(path) != new.get(path)}


def diff(old, new):
    """Return GitHub's list of changed files. A file moved with its content intact is a rename."""
    changed = changes(old, new)
    gone = {old[path]: path for path, content in changed.items() if content is None}
    entries = {path: _entry(path, old.get(path), content) for path, content in changed.items()}
    for path, content in changed.items():
        if path not in old and content in gone:
            source = gone.pop(content)
            del entries[source]
            moved = {"status": "renamed", "previous_filename": source}
            entries[path] = _entry(path, content, content) | moved
    return list(entries.values())


def _entry(path, before, after):
    sides = [(side or b"").decode(errors="replace").splitlines() for side in (before, after)]
    lines = list(difflib.unified_diff(*sides, lineterm=""))[2:]  # GitHub drops the file header
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    return {
        "filename": path,
        "sha": object_id("blob", before if after is None else after),
        "status": "added" if before is None else "removed" if after is None else "modified",
        "additions": added,
        "deletions": removed,
        "changes": added + removed,
    } | ({"patch": "\n".join(lines)} if lines else {})
