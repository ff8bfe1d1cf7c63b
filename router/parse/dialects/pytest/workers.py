"""The error with which xdist stops when its workers collect different tests."""

from collections import defaultdict
from collections.abc import Sequence

from router.model.failure import Finding, Kind, Place
from router.parse.dialects.pytest import ids
from router.parse.finding import Error, finding
from router.parse.traces import gist

_DIFFERENT = "Different tests were collected between"


def collection_differences(lines: Sequence[str]) -> list[Finding]:
    """A failure for each file whose tests differ between workers: the diff's +/- lines."""
    if not lines or not lines[0].startswith(_DIFFERENT):
        return []
    changed: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        if line.startswith(("+", "-")) and "::" in line:
            changed[ids.path_of(line[1:])].append(line)
    errors = {path: Error(gist([f"{_DIFFERENT} workers", *diff])) for path, diff in changed.items()}
    return [
        finding(Kind.TEST, error, test=path, runner="pytest", place=Place(path))
        for path, error in errors.items()
    ]
