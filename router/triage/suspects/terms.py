"""Cuts paths, messages and patches into the symbols and words by which they are compared."""

import posixpath
import re

from router.model.github import ChangedFile

FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]*\w\.[A-Za-z]\w*")
# snake_case or CamelCase, which sets a name in code apart from a word in a sentence.
_SYMBOL = re.compile(r"\b[A-Za-z_]\w{4,79}\b")
_JOINT = re.compile(r"[A-Za-z0-9]_[A-Za-z]|[a-z][A-Z][a-z]|[A-Z0-9][A-Z][a-z]{2}")
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])\d*|[A-Za-z][a-z]+\d*")
# Any test, job or error may have these words.
_STOP_WORDS = {
    *("all", "and", "are", "for", "from", "has", "not", "the", "this", "with"),
    *("any", "but", "can", "into", "more", "only", "should", "than", "that", "was", "when"),
    *("assertion", "check", "error", "fail", "failed", "test", "unittest"),
    *("build", "job", "linux", "main", "pull", "run", "script", "trunk"),
    *("integration", "regression", "suite", "unit"),
    *("api", "backend", "cpp", "init", "lib", "model", "module", "src", "tool", "util"),
}


def symbols(text: str) -> set[str]:
    """The names of code in a text, less exception types, which unrelated code raises too."""
    names = filter(_JOINT.search, set(_SYMBOL.findall(text)))
    return {name for name in names if not name.endswith(("Error", "Exception"))}


def spellings(text: str) -> dict[str, str]:
    """Each telling word without its plural "s", and how the text spells it."""
    found = sorted({word.lower() for word in _WORD.findall(text)})
    singular = {word.removesuffix("s") if len(word) > 4 else word: word for word in found}
    return {key: word for key, word in singular.items() if len(key) > 2 and key not in _STOP_WORDS}


def words(text: str) -> set[str]:
    return set(spellings(text))


def stem(path: str) -> str:
    """A file's name as bare words: ring_buffer.h and RingBufferTest.kt both give ring_buffer."""
    name = posixpath.basename(path).partition(".")[0]
    return "_".join(word for word in map(str.lower, _WORD.findall(name)) if word != "test")


def changed_lines(file: ChangedFile) -> list[str]:
    return [line[1:] for line in (file.patch or "").splitlines() if line.startswith(("+", "-"))]
