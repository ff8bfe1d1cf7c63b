"""Errors of build tools and linters that no trigger finds, as a step's last lines show them."""

from collections.abc import Sequence

from router.model.failure import Kind, Place
from router.model.patterns import rx

_PATH = r"(?P<path>(?:[A-Za-z]:)?[^\s:(]++)"
_LINE = r"(?P<line>\d{1,9})"
TOOL_ERRORS = (
    # flake8, Pylint, markdownlint and Ruff's short form
    (Kind.LINT, rf"{_PATH}:{_LINE}(?::\d++)?:? (?:error )?[A-Z]{{1,5}}\d{{3,4}}[:/ ]"),
    # Ruff's long form
    (Kind.LINT, r"[A-Z]{1,5}\d{3,4} (?:\[\*\] )?[`A-Z][^A-Z\d]|unformatted: "),
    # Black and Ruff
    (Kind.LINT, rf"[Ww]ould reformat:? {_PATH}$"),
    # isort
    (Kind.LINT, rf"ERROR: {_PATH} Imports are incorrectly"),
    # codespell
    (Kind.LINT, rf"{_PATH}:{_LINE}: \S++ ==> "),
    # golangci-lint
    (Kind.LINT, rf"{_PATH}(?<=\.go):{_LINE}(?::\d++)?: .* \((?!typecheck)[a-z]++\)$"),
    # ESLint and yamllint
    (Kind.LINT, r"\d++:\d++ ++error  "),
    # ShellCheck
    (Kind.LINT, r"\^[-^]*+ SC\d{4}"),
    # Prettier
    (Kind.LINT, rf"\[warn\] (?:Code style issues|(?=\S+\.\w++$){_PATH}$)"),
    # pre-commit, where the hook's details are cut off
    (Kind.LINT, r"[^.]{1,80}+\.{3,}+Failed$"),
    # rustfmt
    (Kind.LINT, rf"Diff in {_PATH}(?::| at line ){_LINE}:$"),
    # tsc, and MSBuild's compilers
    (Kind.BUILD, rf"{_PATH}(?:\(|:){_LINE}(?:,\d++\):|:\d++ -) error [A-Z]{{2}}\d"),
    (Kind.BUILD, r"(?:nvcc|ptxas|nvlink|fatbinary) (?:fatal|error) ++: "),
    (Kind.BUILD, r"(?:\S{0,200}[/-])?ld(?:\.\w++)?: (?!warning)|duplicate symbol "),
    (Kind.BUILD, r"g?make\S*+ \*\*\* No rule to make target"),
)
# Most lines are no tool's, which one match shows. A group's name may stand only once in a pattern.
_ANY_TOOL = "|".join(row[1] for row in TOOL_ERRORS).replace("P<path>", ":").replace("P<line>", ":")
_POSITION = rf"(?:--> )?(?=\S+\.[a-z]++(?::|$)){_PATH}(?::{_LINE}:\d++)?"


def tool_error(line: str) -> tuple[Kind, Place | None] | None:
    """The kind and the place of an error, if a known tool printed it."""
    for kind, pattern in TOOL_ERRORS if rx(_ANY_TOOL).match(line) else ():
        if found := rx(pattern).match(line):
            return kind, _place(found.groupdict())
    return None


def place_in(lines: Sequence[str]) -> Place | None:
    """The first file that has a line to itself, as tools print it above or below a message."""
    found = next(filter(None, map(rx(_POSITION).fullmatch, lines)), None)
    return _place(found.groupdict()) if found else None


def _place(parts: dict[str, str]) -> Place | None:
    path, line = parts.get("path"), parts.get("line")
    return Place(path, int(line) if line else None) if path else None
