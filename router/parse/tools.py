"""Errors of build tools and linters that no trigger finds, as a step's last lines show them."""

from router.model.failure import Kind, Place
from router.model.patterns import rx

_PATH = r"(?P<path>(?:[A-Za-z]:)?[^\s:(]++)"
_LINE = r"(?P<line>\d{1,9})"
_ERRORS = (
    # flake8, Ruff and Pylint
    (Kind.LINT, rf"{_PATH}:{_LINE}:\d++: [A-Z]{{1,5}}\d{{3,4}}:? "),
    # Black and Ruff
    (Kind.LINT, rf"[Ww]ould reformat:? {_PATH}$"),
    # pre-commit
    (Kind.LINT, r"[^.]{1,80}+\.{3,}+Failed$"),
    (Kind.BUILD, rf"{_PATH}(?:\({_LINE},\d++\):|:\d++:\d++ -) error TS\d"),
    (Kind.BUILD, r"(?:nvcc|ptxas|nvlink|fatbinary) (?:fatal|error) ++: "),
    (Kind.BUILD, r"(?:\S{0,200}[/-])?ld(?:\.\w++)?: (?!warning)|duplicate symbol "),
    (Kind.BUILD, r"g?make\S*+ \*\*\* No rule to make target"),
)


def tool_error(line: str) -> tuple[Kind, Place | None] | None:
    for kind, pattern in _ERRORS:
        if found := rx(pattern).match(line):
            path, number = map(found.groupdict().get, ("path", "line"))
            return kind, Place(path, int(number) if number else None) if path else None
    return None
