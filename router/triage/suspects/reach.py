"""How well a changed file can affect a failure, going by the kind of file that it is."""

import re
from collections.abc import Sequence

from router.model.failure import Failure, Kind
from router.triage.suspects.terms import words

# Documentation, and settings of editors and git.
_INERT = re.compile(
    r"(?i)\.(?:md|rst|png|jpe?g|svg|gif)$"
    r"|(?:^|/)(?:docs?/|CODEOWNERS$|LICENSE|\.gitignore$|\.editorconfig$|\.mailmap$)"
)
# A change to tests or workflows seldom breaks other tests.
_TEST = re.compile(r"(?:^|[/_.])(?:tests?|spec)[/_.]|^\.github/|Tests?\.\w+$")
# Each folder in these is one optional part of a project, which the other parts do not use.
_OPTIONAL_PART = re.compile(r"(?:^|/)(?:backends|plugins|examples|experiment\w*|contrib)/([^/]+)/")
# Headers, build files and a project's base layers.
_FOUNDATION = re.compile(r"\.(?:h|hpp|cmake)$|^CMakeLists\.txt$|(?:^|/)(?:core|common|runtime)/")
_PYTHON_FILE = re.compile(r"(?<!\bsetup)\.pyi?$")
_COMPILED_FILE = re.compile(r"\.(?:c|cc|cpp|cu|h|hpp|m|mm|rs|go|java|kt|swift)$")
# Jobs that build, that measure a binary, or that use another compiler than the rest.
_COMPILING_JOB = re.compile(r"(?i)(?<![a-z])(?:builds?|size|windows)(?![a-z])")
_COMPILER_MESSAGE = re.compile(r"(?i:undefined (?:reference|symbol))|(?<![\w-])-W[a-z]")
# Python raises these where its own code uses a name that does not exist.
_NAME_ERRORS = {"AttributeError", "ImportError", "ModuleNotFoundError", "NameError"}

_INERT_REACH = 0.1
_OTHER_PART_REACH = 0.6
_OTHER_LANGUAGE_REACH = 0.4


class Reach:
    """Weighs a changed file: shared code and the failing part's in full, other code less."""

    def __init__(self, failures: Sequence[Failure], failure_words: set[str]) -> None:
        self._words = failure_words
        languages = set(map(_other_language, failures))
        self._other_language = languages.pop() if len(languages) == 1 else None

    def of(self, path: str) -> float:
        """How well a change to the file can affect the failures, from 0 to 1."""
        if is_inert(path):
            return _INERT_REACH
        reach = 1.0 if _is_shared(path) or self._is_failing_part(path) else _OTHER_PART_REACH
        if self._other_language and self._other_language.search(path):
            return reach * _OTHER_LANGUAGE_REACH
        return reach

    def _is_failing_part(self, path: str) -> bool:
        part = _OPTIONAL_PART.search(path)
        if part is None or _TEST.search(path):
            return False
        return not self._words.isdisjoint(words(path[part.start(1) :].rpartition("/")[0]))


def is_inert(path: str) -> bool:
    return bool(_INERT.search(path))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_foundation(path: str) -> bool:
    return bool(_FOUNDATION.search(path)) and _is_shared(path)


def _is_shared(path: str) -> bool:
    return not (is_inert(path) or _TEST.search(path) or _OPTIONAL_PART.search(path))


def _other_language(failure: Failure) -> re.Pattern[str] | None:
    """The files that seldom cause such a failure: Python does not break a compiler, and so on."""
    if failure.error_type in _NAME_ERRORS:
        return _COMPILED_FILE
    if failure.raised_at and _PYTHON_FILE.search(failure.raised_at.path):
        return None
    is_compiling = (
        failure.kind is Kind.BUILD
        or _COMPILER_MESSAGE.search(failure.message or "")
        or (failure.jobs and all(map(_COMPILING_JOB.search, failure.jobs)))
    )
    return _PYTHON_FILE if is_compiling else None
