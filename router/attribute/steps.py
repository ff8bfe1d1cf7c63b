"""The steps that can find an owner. Each step is one kind of rule."""

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from router.attribute.codeowners import CodeOwners
from router.rules import RuleFile
from router.rules.patterns import path_pattern
from router.rules.words import Words

_WORD = r"[\w.+@~/\\-]++"
_FILE_NAME = (
    r"\w\.(?:py[ci]?|[ch](?:c|pp)?|cuh?|mm?|so|a|o|dylib|dll|sh|pte?|onnx|bin|json|ya?ml|txt|log)\b"
)
# One slash may only join two words, as in "CoreML/MPS".
_PATH = rf"^[.~]*+[/\\]|[/\\].*[/\\]|/\w[^/]*\.[a-z]|{_FILE_NAME}"
# A rule that is itself a path, or a file's name, is meant to match one.
_NAMES_PATH = rf"[/\\]|{_FILE_NAME}"


class OwnerMatch(Struct, frozen=True):
    """The owners that one step found, and the rule that names them."""

    teams: tuple[str, ...] = ()
    # Owners that only CODEOWNERS names.
    handles: tuple[str, ...] = ()
    # Without owners, a reason says why the step found none.
    reason: str = ""
    uncovered: bool = False

    def __bool__(self) -> bool:
        return bool(self.teams or self.handles)


class OwnerLookup:
    """The steps, each by itself. `Ownership.match` tries them in order."""

    def __init__(self, rule_file: RuleFile, codeowners: CodeOwners | None) -> None:
        self._file = rule_file
        self._codeowners = codeowners if rule_file.rules.codeowners else None
        # Sorted by name, so that the order of the teams in the file never changes a result.
        self._teams = sorted(rule_file.rules.teams.items())
        self._patterns = [
            (name, text, path_pattern(text)) for name, team in self._teams for text in team.paths
        ]
        self._words = {
            key: Words(word for _, team in self._teams for word in getattr(team, key))
            for key in ("tests", "errors", "jobs")
        }
        self.by_path = lru_cache(maxsize=65536)(self._by_path)
        self.by_codeowners = lru_cache(maxsize=65536)(self._by_codeowners)
        self.by_words = lru_cache(maxsize=1024)(self._by_words)

    def _by_path(self, path: str | None) -> OwnerMatch:
        parts = path.split("/") if path else []
        matches = [match for match in self._patterns if parts and match[2].matches(parts)]
        best = max((pattern.specificity for _, _, pattern in matches), default=None)
        winners = {name: text for name, text, pattern in matches if pattern.specificity == best}
        return self._match("paths", "owns {}", winners)

    def _by_words(self, key: str, text: str | None) -> OwnerMatch:
        """The teams whose `tests`, `errors` or `jobs` occur in the text."""
        if not text or not (hits := self._words[key].found_in(text)):
            return OwnerMatch()
        if key == "errors":
            # A word in a path says where a file is, not whose error this is.
            outside = self._words[key].found_in(re.sub(_WORD, _unless_path, text))
            hits = [word for word in hits if word in outside or re.search(_NAMES_PATH, word)]
        found = {
            name: word for name, team in self._teams for word in hits if word in getattr(team, key)
        }
        return self._match(key, f"owns {key} that match {{}}", found)

    def _by_codeowners(self, path: str | None) -> OwnerMatch:
        if not path or not self._codeowners or not (entry := self._codeowners.match(path)):
            return OwnerMatch()
        where = f"{self._codeowners.source}:{entry.line}"
        if entry.handles:
            return OwnerMatch(handles=entry.handles, reason=f"{where} covers {entry.text}")
        lack = "only e-mail addresses, which cannot be mentioned," if entry.emails else "no owner"
        return OwnerMatch(reason=f"{where} gives {lack} for {entry.text}")

    def by_role(self, key: str, team: str | None, gets: str) -> OwnerMatch:
        """The match for the `fallback` or `infra` team, which is empty if that key is not set."""
        reason = f"{self._file.at(key)} {team} gets {gets}"
        return OwnerMatch((team,), reason=reason) if team else OwnerMatch()

    def _match(self, key: str, phrase: str, patterns: dict[str, str]) -> OwnerMatch:
        reasons = (
            f"{self._file.at('teams', name, key, text)} {name} {phrase.format(text)}"
            for name, text in patterns.items()
        )
        return OwnerMatch(tuple(patterns), reason="; ".join(reasons))


def _unless_path(word: re.Match[str]) -> str:
    return " " if re.search(_PATH, word[0]) else word[0]


def distinct_handles(handles: Iterable[str]) -> tuple[str, ...]:
    """The handles in order, each once. GitHub ignores case in a handle."""
    first: dict[str, str] = {}
    for handle in handles:
        first.setdefault(handle.lower(), handle)
    return tuple(first.values())
