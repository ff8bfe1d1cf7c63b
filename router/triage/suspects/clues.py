"""Finds what a commit has in common with an incident's failures."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum

from router.model.failure import Failure, Kind
from router.model.github import ChangedFile
from router.rules.patterns import matches_path
from router.triage.suspects import terms
from router.triage.suspects.definitions import changed_definitions
from router.triage.suspects.reach import is_inert, is_test

# A message can be a whole graph dump.
MAX_TEXT_LENGTH = 2_000

_QUOTED = re.compile(r"""['"`]([\w.:-]+)['"`]""")
# A frame of a Python traceback that a message quotes, with its line of code, if a deeper follows.
_OUTER_FRAME = re.compile(r'File "[^"\n]+", line \d+(?s:.*)(?=File "[^"\n]+", line \d)')
# A file with a line number, or a module that could not be imported.
_LOCATION = re.compile(
    r"""(?<![\w./-])([\w./-]+\.\w+)(?::\d|", line \d)"""
    r"""|(?:No module\snamed|import name '\w+'\sfrom)\s'([\w.]+)"""
)
# Without a line number, a script in a message is most often just the command that was run.
_SCRIPTS = (".py", ".sh", ".ps1", ".bat", ".js")
# The folder of a test's file or target: a/b in a/b/test_c.py::test_d and in //a/b:c.
_TEST_FOLDER = re.compile(r"(?<![\w./-])([\w./-]+)[/:][\w.-]")
_TEST_CLASS = re.compile(r"Test|[A-Z]\w*Test(?:s|Case)?$")
_BUILD_FILES = {"BUCK", "BUILD", "BUILD.bazel", "CMakeLists.txt"}
# A job and a commit often call one platform by different names.
_PLATFORMS = {
    "Android": terms.words("android jni ndk"),
    "Apple platforms": terms.words("apple darwin ios macos osx swift xcode xcodeproj"),
    "CUDA": terms.words("cuda nvcc nvidia"),
    "Python packaging": terms.words("pip pyproject setuptools wheel"),
    "ROCm": terms.words("amdgpu hip rocm"),
    "Windows": terms.words("dll mingw msvc win32 windows"),
}


class Clue(Enum):
    """What a commit can share with a failure: its weight, and how to say it."""

    ORIGIN = 6.0, "changes {}, which the failure names"
    NEW_FILE = 6.0, "adds, moves or removes {}, which the failure names"
    DEFINITION = 6.0, "changes the definition of {}, which the failure names"
    FILE = 3.0, "changes {}, which the failure mentions"
    SYMBOL = 3.0, "changes code that uses {}, which the failure mentions"
    FRAME = 3.0, "changes {}, which the traceback passes through"
    STEM = 3.0, "changes {}, whose name is in the failure"
    WORD = 1.5, 'shares the word "{}" with the failure'
    FOLDER = 1.0, "changes {}/, where the failure is"
    TEAM = 1.0, "changes files of {}, the team that owns the failure"
    PLATFORM = 1.0, "refers to {}, as the failure does"
    FAINT_WORD = 0.4, 'shares the word "{}" with the failure'

    def __init__(self, weight: float, phrase: str) -> None:
        self.weight = weight
        self.phrase = phrase


# Only these can name a culprit. Many commits use a symbol, or edit some other test in a file.
DECISIVE = (Clue.ORIGIN, Clue.NEW_FILE, Clue.DEFINITION)
# For each kind of clue, what is shared.
Shared = dict[Clue, set[str]]


class FailureTerms:
    """The files, symbols and words of an incident's failures."""

    def __init__(
        self, failures: Sequence[Failure], team_paths: Mapping[str, Sequence[str]]
    ) -> None:
        tests = _text(failure.test for failure in failures)
        errors = _text(t for f in failures if not f.generic for t in (f.message, *f.operators))
        jobs = _text(job for failure in failures for job in failure.jobs)
        raised_in = (f.raised_at.path for f in failures if f.raised_at)
        self._files = {*(f.path for f in failures if f.path), *raised_in}
        self._folders = {folder for path in self._files for folder in _folders(path)}
        self._frames = {path for f in failures for path in f.traceback_paths} - self._files
        mentions = set(terms.FILE_NAME.findall(f"{tests}\n{errors}")) - {"__init__.py"}
        self._mentions = _PrintedPaths(mentions)
        self._symbols = terms.symbols(f"{tests}\n{errors}")
        # The outer frames, from the entry point on, are in the traceback of any error.
        innermost = _text(_OUTER_FRAME.sub("", f.message or "") for f in failures if not f.generic)
        self._locations = _PrintedPaths(map("".join, _LOCATION.findall(innermost)))
        self._in_message = _PrintedPaths(terms.FILE_NAME.findall(innermost))
        self._raised_in = {
            f.raised_at.path
            for f in failures
            if f.raised_at and not (f.test and f.raised_at.path == f.path)
        }
        self._compiled = {f.path for f in failures if f.kind is Kind.BUILD}
        self._test_folders = {f"/{folder}" for folder in _TEST_FOLDER.findall(tests)}
        operators = _text(operator for f in failures for operator in f.operators)
        # A test's class holds many other tests.
        named = terms.symbols(f"{tests}\n{innermost}\n{operators}")
        self._definitions = {name for name in named if not _TEST_CLASS.match(name)}
        functions = _text(frame.function for f in failures for frame in f.frames)
        self._functions = terms.symbols(functions) - self._symbols
        # A failure's own folder says more than its team's, so these serve where it has none.
        teams = {team for f in failures if not (f.path or f.uncovered) for team in f.teams}
        self._team_paths = {team: team_paths.get(team, ()) for team in teams}

        labels = "\n".join((tests, jobs, *self._files))
        # The lines near the error, or a generic line, may be about anything: only names count.
        nearby = _text(t for f in failures for t in (f.message, *f.excerpt))
        hints = "\n".join(terms.symbols(nearby))
        everything = f"{labels}\n{errors}\n{hints}"
        self._stems = set(map(terms.stem, re.findall(r"\w+", everything)))
        self._spellings = terms.spellings(everything)
        # A message's prose meets most commits by chance, so only its names count in full.
        names = (*self._symbols, *mentions, *_QUOTED.findall(errors))
        self.words = terms.words("\n".join((labels, *names)))

    def shared_with(self, title: str, changed: Sequence[ChangedFile]) -> Shared:
        """The clues that point to a commit with this title and these files."""
        files = [file for file in changed if not is_inert(file.filename)]
        paths = {p for file in files for p in (file.filename, file.previous_filename) if p}
        named = set(filter(self._names, paths))
        moved = {
            path
            for file in files
            if file.status in ("added", "removed", "renamed")
            for path in (file.filename, file.previous_filename)
            if path and path in named
        }
        added = (file.filename for file in files if file.status == "added")
        packages = {f"{posixpath.dirname(path)}/" for path in added if self._defines_package(path)}
        diff = "\n".join(line for file in files for line in terms.changed_lines(file))
        definitions = {name for file in files for name in changed_definitions(file)}
        touched = definitions.union(re.findall(r"\w+", diff))
        # A file's extension says nothing of what the change is about.
        headline = terms.words("\n".join((title, *(posixpath.splitext(p)[0] for p in paths))))
        anywhere = headline | terms.words(diff)
        telling = self.words & headline
        return {
            Clue.ORIGIN: set(filter(self._is_origin, paths - moved)),
            Clue.NEW_FILE: moved,
            Clue.DEFINITION: (self._definitions & definitions) | packages,
            Clue.FILE: named,
            Clue.SYMBOL: self._symbols & touched,
            Clue.FRAME: (self._frames & paths - named) | (self._functions & definitions),
            Clue.STEM: set(filter(self._has_stem, paths - named)),
            Clue.WORD: self._spelled(telling),
            Clue.FOLDER: self._folders & {folder for path in paths for folder in _folders(path)},
            Clue.TEAM: {
                team
                for team, patterns in self._team_paths.items()
                if any(matches_path(patterns, path) for path in paths)
            },
            Clue.PLATFORM: {
                platform
                for platform, names in _PLATFORMS.items()
                if names & self.words and names & anywhere and not names & telling
            },
            Clue.FAINT_WORD: self._spelled(anywhere - telling),
        }

    def _spelled(self, words: set[str]) -> set[str]:
        """The words that the failures have too, as the failures spell them."""
        return {self._spellings[word] for word in words if word in self._spellings}

    def _has_stem(self, path: str) -> bool:
        """Whether the failures name the file's stem: whole or, if it is one word, inside a name."""
        stem = terms.stem(path)
        return stem in self._stems if "_" in stem else not self.words.isdisjoint(terms.words(stem))

    def _names(self, path: str) -> bool:
        """Whether this is a failure's file, or its name, path or module is in a test or message."""
        if path in self._files or posixpath.basename(path).partition(".")[0] in self._symbols:
            return True
        return path in self._mentions

    def _is_origin(self, path: str) -> bool:
        """Whether the file did not compile, or the error points at it and it is not a test."""
        printed = self._locations if path.endswith(_SCRIPTS) else self._in_message
        is_pointed_at = path in self._raised_in or path in printed
        return path in self._compiled or (is_pointed_at and not is_test(path))

    def _defines_package(self, path: str) -> bool:
        """Whether the file is in a package that can't be imported, or builds the failing test."""
        folder, name = posixpath.split(path)
        if name in _BUILD_FILES:
            return any(printed.endswith(f"/{folder}") for printed in self._test_folders)
        return path.endswith(".py") and f"{folder}/__init__.py" in self._locations


class _PrintedPaths:
    """Paths and module names as a log prints them, to look the repository's files up in."""

    def __init__(self, printed: Iterable[str]) -> None:
        self._names = set(map(_dotted, printed))
        self._tails = {tail for name in self._names for tail in _tails(name)}

    def __contains__(self, path: str) -> bool:
        whole = _dotted(path)
        module = whole.removesuffix(".py").removesuffix(".__init__") if "/" in path else whole
        # A log may print less of the path than there is, or more, such as the runner's folder.
        return bool(self._names & _tails(whole) or self._tails & {whole, module})


def _text(pieces: Iterable[str | None]) -> str:
    return "\n".join(piece[:MAX_TEXT_LENGTH] for piece in dict.fromkeys(pieces) if piece)


def _dotted(path: str) -> str:
    """The spelling in which paths and module names compare: a dot before each segment."""
    return "." + path.replace("/", ".").lstrip(".")


def _tails(dotted: str) -> set[str]:
    return {dotted[dot.start() :] for dot in re.finditer(r"\.", dotted)}


def _folders(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path).rstrip("/"):
        yield path
