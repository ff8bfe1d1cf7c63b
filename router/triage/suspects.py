"""Ranks the commits between a green run and a red one by what each shares with the failure.

A clue is a file, a symbol, a folder or a word that the failure and a commit have in common. It
counts for less the more commits share it. Vague clues only order the list: naming a culprit takes
a file or symbol of the failure that one commit alone touches.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum

from msgspec import Struct

from router.model.failure import Failure
from router.model.github import ChangedFile
from router.triage.bumps import pinned_bumps

# An incident can hold thousands of failures, and a message can be a whole graph dump.
MAX_FAILURES = 200
MAX_TEXT_LENGTH = 2_000

_PROSE = re.compile(r"(?i)\.(?:md|rst|png|jpe?g|svg|gif)$|(?:^|/)(?:docs?/|CODEOWNERS$|LICENSE)")
# A change to tests or workflows seldom breaks other tests.
_TEST = re.compile(r"(?:^|[/_.])(?:tests?|spec)[/_.]|^\.github/|Tests?\.\w+$")
# Each folder in these is one optional part of a project, which the other parts do not use.
_OPTIONAL_PART = re.compile(r"(?:^|/)(?:backends|plugins|examples|experiment\w*|contrib)/([^/]+)/")
# Headers, build files and a project's base layers.
_FOUNDATION = re.compile(r"\.(?:h|hpp|cmake)$|^CMakeLists\.txt$|(?:^|/)(?:core|common|runtime)/")
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*\w\.[A-Za-z]\w*")
# snake_case or CamelCase, which sets a name in code apart from a word in a sentence.
_SYMBOL = re.compile(r"\b(?=\w*?(?:[A-Za-z0-9]_[A-Za-z]|[a-z][A-Z][a-z]))[A-Za-z_]\w{4,79}\b")
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])\d*|[A-Za-z][a-z]+\d*")
# Any test, job or error may have these words.
_STOP_WORDS = {
    *("all", "and", "are", "for", "from", "has", "not", "the", "this", "with"),
    *("assertion", "check", "error", "fail", "failed", "test", "unittest"),
    *("build", "job", "linux", "main", "pull", "run", "script", "trunk"),
    *("api", "backend", "cpp", "init", "lib", "model", "module", "src", "tool", "util"),
}


class RangeCommit(Struct, frozen=True):
    """A commit that came after the last green run, up to the first red one."""

    sha: str
    title: str
    # None if they were not fetched, or not all of them.
    files: tuple[ChangedFile, ...] | None


class Suspect(Struct, frozen=True):
    commit: str
    # A clause such as "changes core/io.py, which the failure names".
    why: str


class Ranking(Struct, frozen=True):
    # Every commit of the range, likeliest first.
    suspects: tuple[Suspect, ...] = ()
    # The first suspect, if the evidence is strong enough to mention its author.
    culprit: str | None = None


class _Clue(Enum):
    """What a commit can share with a failure: its weight, and how to say it."""

    FILE = 6.0, "changes {}, which the failure names"
    SYMBOL = 4.0, "changes lines with {}, which the failure names"
    FRAME = 3.0, "changes {}, which the traceback passes through"
    STEM = 3.0, "changes {}, whose name is in the failure"
    FOLDER = 1.0, "changes {}/, where the failure is"
    WORD = 1.5, 'shares the word "{}" with the failure'
    FAINT_WORD = 0.3, 'shares the word "{}" with the failure'

    def __init__(self, weight: float, phrase: str) -> None:
        self.weight = weight
        self.phrase = phrase


# The weight that every commit starts with, and the weight below which a clue is not worth giving.
_ANY_COMMIT = 0.5
_NO_REASON = 0.29, "no clue points to it"
# For each kind of clue, what is shared.
_Shared = dict[_Clue, set[str]]


def rank_suspects(
    failures: Sequence[Failure], commits: Sequence[RangeCommit], pins: Sequence[str] = ()
) -> Ranking:
    """`commits` come newest first, which also settles ties. `pins` is that key of owners.yaml."""
    terms = _FailureTerms(failures[:MAX_FAILURES])
    shared = [terms.shared_with(commit) for commit in commits]
    counts = Counter((clue, item) for each in shared for clue in each for item in each[clue])
    scored = []
    for commit, found in zip(commits, shared, strict=True):
        reasons = [*_weighed(found, counts), *_base_reasons(commit, pins)]
        weight = _ANY_COMMIT + sum(weight for weight, _ in reasons)
        _, why = max([_NO_REASON, *reasons])
        scored.append((weight * _reach(commit, found, terms.words), Suspect(commit.sha, why)))
    suspects = tuple(suspect for _, suspect in sorted(scored, key=lambda pair: -pair[0]))
    sole = [
        commit.sha
        for commit, found in zip(commits, shared, strict=True)
        if any(counts[c, item] == 1 for c in (_Clue.FILE, _Clue.SYMBOL) for item in found[c])
    ]
    is_clear = len(sole) == 1 and sole[0] == suspects[0].commit
    all_known = all(commit.files is not None for commit in commits)
    return Ranking(suspects, sole[0] if is_clear and all_known else None)


def _weighed(found: _Shared, counts: Counter[tuple[_Clue, str]]) -> Iterator[tuple[float, str]]:
    """Each further clue of a kind counts half as much, so that a long diff cannot win by bulk."""
    for clue, items in found.items():
        rarest_first = sorted(items, key=lambda item: (counts[clue, item], -len(item), item))
        for place, item in enumerate(rarest_first[:5]):
            yield clue.weight / counts[clue, item] / 2**place, clue.phrase.format(item)


def _base_reasons(commit: RangeCommit, pins: Sequence[str]) -> Iterator[tuple[float, str]]:
    """Why a commit could break something, whatever the failure."""
    if commit.files is None:
        yield 0.3, "its files were not read"
        return
    if bump := next(pinned_bumps(commit.files, pins), None):
        yield 1.5, f"updates the dependency {bump.name}"
    modified = (file.filename for file in commit.files if file.status != "added")
    if path := next((p for p in modified if _FOUNDATION.search(p) and _is_shared(p)), None):
        yield 0.3, f"changes {path}, which much else builds on"


def _reach(commit: RangeCommit, found: _Shared, words: set[str]) -> float:
    """From 0 to 1: how well the commit can affect the failing code, by its likeliest file."""
    if commit.files is None or found[_Clue.FILE] or found[_Clue.FRAME]:
        return 1.0
    reach = max((_file_reach(file.filename, words) for file in commit.files), default=0.0)
    # A revert returns to a state that worked.
    return reach / 2 if commit.title.startswith("Revert") else reach


def _file_reach(path: str, words: set[str]) -> float:
    """Shared code and the failing part's own count in full, other code less, and prose hardly."""
    if _PROSE.search(path):
        return 0.1
    part = _OPTIONAL_PART.search(path)
    is_failing_part = part and words & _words(path[part.start(1) :].rpartition("/")[0])
    return 1.0 if _is_shared(path) or (is_failing_part and not _TEST.search(path)) else 0.7


def _is_shared(path: str) -> bool:
    return not (_PROSE.search(path) or _TEST.search(path) or _OPTIONAL_PART.search(path))


class _FailureTerms:
    """The files, symbols and words of an incident's failures."""

    def __init__(self, failures: Sequence[Failure]) -> None:
        tests = _text(failure.test for failure in failures)
        errors = _text(t for f in failures if not f.generic for t in (f.message, *f.operators))
        jobs = _text(job for failure in failures for job in failure.jobs)
        raised_in = (f.raised_at.path for f in failures if f.raised_at)
        self._files = {*(f.path for f in failures if f.path), *raised_in}
        self._frames = {path for f in failures for path in f.traceback_paths} - self._files
        mentions = set(_FILE_NAME.findall(f"{tests}\n{errors}")) - {"__init__.py"}
        self._mentions = set(map(_dotted, mentions))
        self._mention_tails = {tail for name in self._mentions for tail in _tails(name)}
        self._folders = {folder for path in self._files for folder in _folders(path)}
        names = set(_SYMBOL.findall(f"{tests}\n{errors}"))
        self._symbols = {name for name in names if not name.endswith(("Error", "Exception"))}
        labels = "\n".join((tests, jobs, *self._files))
        self._stems = set(map(_stem, re.findall(r"\w+", f"{labels}\n{errors}")))
        # A message's prose meets most commits by chance, so only its names count in full.
        self.words = _words("\n".join((labels, *self._symbols, *self._mentions)))
        self._all_words = self.words | _words(errors)

    def shared_with(self, commit: RangeCommit) -> _Shared:
        files = [file for file in commit.files or () if not _PROSE.search(file.filename)]
        paths = {p for file in files for p in (file.filename, file.previous_filename) if p}
        diff = "\n".join(line for file in files for line in _changed_lines(file))
        named = {path for path in paths if self._names(path)}
        headline = _words("\n".join((commit.title, *paths)))
        return {
            _Clue.FILE: named,
            _Clue.SYMBOL: self._symbols.intersection(re.findall(r"\w+", diff)),
            _Clue.FRAME: self._frames & paths - named,
            _Clue.STEM: {p for p in paths - named if self._has_stem(_stem(p))},
            _Clue.FOLDER: self._folders & {folder for path in paths for folder in _folders(path)},
            _Clue.WORD: self.words & headline,
            _Clue.FAINT_WORD: self._all_words & (headline | _words(diff)) - (self.words & headline),
        }

    def _has_stem(self, stem: str) -> bool:
        """A stem of several words must be a whole name; one word may be part of a name."""
        return stem in self._stems if "_" in stem else not self.words.isdisjoint(_words(stem))

    def _names(self, path: str) -> bool:
        """Whether this is a failure's file, or its name, path or module is in a test or message."""
        if path in self._files or posixpath.basename(path).partition(".")[0] in self._symbols:
            return True
        whole = _dotted(path)
        module = whole.removesuffix(".py").removesuffix(".__init__") if "/" in path else whole
        # A log may print less of the path than there is, or more, such as the runner's folder.
        return bool(self._mentions & _tails(whole) or self._mention_tails & {whole, module})


def _text(pieces: Iterable[str | None]) -> str:
    return "\n".join(piece[:MAX_TEXT_LENGTH] for piece in dict.fromkeys(pieces) if piece)


def _changed_lines(file: ChangedFile) -> Iterator[str]:
    return (line[1:] for line in (file.patch or "").splitlines() if line.startswith(("+", "-")))


def _dotted(path: str) -> str:
    """The spelling in which paths and module names compare: a dot before each segment."""
    return "." + path.replace("/", ".").lstrip(".")


def _tails(dotted: str) -> set[str]:
    return {dotted[dot.start() :] for dot in re.finditer(r"\.", dotted)}


def _folders(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path).rstrip("/"):
        yield path


def _stem(path: str) -> str:
    """What ring_buffer.h, test_ring_buffer.py and RingBufferTest.kt have in common."""
    name = posixpath.basename(path).partition(".")[0]
    return "_".join(word for word in map(str.lower, _WORD.findall(name)) if word != "test")


def _words(text: str) -> set[str]:
    words = {word.lower() for word in _WORD.findall(text)}
    singular = {word.removesuffix("s") if len(word) > 4 else word for word in words}
    return {word for word in singular if len(word) > 2} - _STOP_WORDS
