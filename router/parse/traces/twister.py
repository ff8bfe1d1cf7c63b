"""One failed scenario of Zephyr's twister, with the log of its build or its run."""

from collections.abc import Sequence

from router.model.failure import Finding, Kind, Place
from router.model.patterns import rx
from router.parse.error_line import find_error_line
from router.parse.finding import Error, finding
from router.parse.ranks import Rank

_ASSERTION = r"Assertion failed at (\S+?):(\d{1,9}): (.+)"
_DIAGNOSTIC = r"^(\S+?):(\d{1,9})(?::\d++)?: (?:fatal )?error: (.+)"
# What ztest prints around its tests.
_PROGRESS = (
    r"\s*+(?:(?:START|PASS|FAIL|SKIP) - |- [A-Z]{4} - |(?:TEST)?SUITE |PROJECT EXECUTION|=====)"
)
_LAST_LINES = 100


def twister_finding(test: str, scenario: str, reason: str, log: Sequence[str]) -> Finding:
    """The finding for a failed build or run. `scenario` ends in "folder/name", or is a name."""
    builds = bool(rx(r"(?i)(?:cmake )?build (?:failure|error)").match(reason))
    pattern = rx(_DIAGNOSTIC if builds else _ASSERTION)
    hits = ((at, found) for at, line in enumerate(log) if (found := pattern.search(line)))
    error, place = Error(reason), None
    if hit := next(hits, None):
        at, found = hit
        folder = scenario.rpartition("/")[0]
        # Zephyr's build puts these names in place of the folders that they stand for.
        path = found[1].replace("CMAKE_SOURCE_DIR", folder or ".").removeprefix("ZEPHYR_BASE/")
        note = [] if builds else [x for x in log[at + 1 : at + 2] if not rx(_PROGRESS).match(x)]
        error = Error("\n".join([found[3], *note]), frames=(Place(path, int(found[2])),))
        # An assertion outside the scenario's folder is in a helper that other scenarios share.
        is_own = builds or f"/{folder.rpartition('/')[2]}/" in f"/{path}" or not folder
        place = error.frames[0] if is_own else None
    else:
        best = find_error_line([x for x in log[-_LAST_LINES:] if not rx(_PROGRESS).match(x)])
        if best and best.rank >= Rank.SIGNAL:
            error = best.error
    kind = Kind.BUILD if builds else Kind.TEST
    return finding(kind, error, test=test, runner="twister", place=place, module=scenario)
