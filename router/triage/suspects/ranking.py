"""Ranks the commits between a green run and a red one by what each shares with the failure.

A clue is a file, a symbol, a folder or a word that the failure and a commit have in common. It
counts for less the more commits share it. Vague clues only order the list: naming a culprit takes
a decisive clue that one commit alone has, or a range of one commit.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from router.model.failure import Failure
from router.model.github import ChangedFile
from router.model.incident import Ground
from router.triage.bumps import pinned_bumps
from router.triage.suspects.clues import DECISIVE, Clue, FailureTerms, Shared
from router.triage.suspects.reach import Reach, is_foundation, is_inert
from router.triage.suspects.terms import changed_lines

# An incident can hold thousands of failures.
MAX_FAILURES = 200

# The weight that a commit starts with. One that changes fewer lines than this starts with less.
_ANY_COMMIT = 0.5
_FULL_SIZE = 30
_PIN_BUMP = 1.5
_FOUNDATION = 0.5
_UNREAD = 0.3
# A weight, and the clause that explains it.
_Reason = tuple[float, str]
# A reason that weighs less than this one is not worth giving.
_NO_REASON = 0.24, "no clue points to it"


class RangeCommit(Struct, frozen=True):
    """A commit that came after the last green run, up to the first red one."""

    sha: str
    title: str
    # None if they were not fetched.
    files: tuple[ChangedFile, ...] | None
    # It may change more files than these.
    truncated: bool = False


class Suspect(Struct, frozen=True):
    commit: str
    # A clause such as "changes core/io.py, which the failure names".
    why: str
    # It shares something with the failure, or updates a dependency.
    has_clue: bool = False


class Ranking(Struct, frozen=True):
    # Every commit of the range, likeliest first.
    suspects: tuple[Suspect, ...] = ()
    # The first suspect, if the evidence is strong enough to mention its author.
    culprit: str | None = None
    # None if there is no culprit.
    ground: Ground | None = None


def rank_suspects(
    failures: Sequence[Failure],
    commits: Sequence[RangeCommit],
    pins: Sequence[str] = (),
    team_paths: Mapping[str, Sequence[str]] | None = None,
) -> Ranking:
    """Orders the commits by likelihood, and names the culprit if the evidence singles one out.

    `commits` come newest first, which also settles ties. `pins` and `team_paths` are the rules'.
    """
    failures = failures[:MAX_FAILURES]
    terms = FailureTerms(failures, team_paths or {})
    reach = Reach(failures, terms.words)
    shared = [terms.shared_with(commit.title, commit.files or ()) for commit in commits]
    counts = Counter(_key(clue, item) for each in shared for clue in each for item in each[clue])
    bumps, risks = _bumps(commits, pins), _risks(commits)
    scored = []
    for commit, found in zip(commits, shared, strict=True):
        clues = [*_weighed(found, counts), *bumps.get(commit.sha, ())]
        reasons = [*clues, *risks[commit.sha]]
        weight = _ANY_COMMIT * _size(commit) + sum(weight for weight, _ in reasons)
        _, why = max([_NO_REASON, *reasons])
        suspect = Suspect(commit.sha, why, has_clue=any(clue > _NO_REASON for clue in clues))
        scored.append((weight * _reach(commit, found, reach), suspect))
    suspects = tuple(suspect for _, suspect in sorted(scored, key=lambda pair: -pair[0]))
    if len(commits) == 1:
        return Ranking(suspects, commits[0].sha, Ground.ONLY_COMMIT)
    sole = [
        commit.sha
        for commit, found in zip(commits, shared, strict=True)
        if any(counts[c, item] == 1 for c in DECISIVE for item in found[c])
    ]
    is_clear = len(sole) == 1 and sole[0] == suspects[0].commit
    # What was not read of another commit may change the same file or definition.
    others_known = all(c.sha in sole or not (c.files is None or c.truncated) for c in commits)
    if is_clear and others_known:
        return Ranking(suspects, sole[0], Ground.CLUE)
    return Ranking(suspects)


def _key(clue: Clue, item: str) -> tuple[Clue, str]:
    """What a clue is counted under. A word in a title, a path or a patch is one word."""
    return Clue.WORD if clue is Clue.FAINT_WORD else clue, item


def _weighed(found: Shared, counts: Counter[tuple[Clue, str]]) -> Iterator[_Reason]:
    """Weighs a commit's clues. Each further one of a kind counts half, so that bulk cannot win."""
    for clue, items in found.items():
        rarest_first = sorted((counts[_key(clue, item)], -len(item), item) for item in items)
        for place, (count, _, item) in enumerate(rarest_first[:5]):
            yield clue.weight / count / 2**place, clue.phrase.format(item)


def _bumps(commits: Sequence[RangeCommit], pins: Sequence[str]) -> dict[str, list[_Reason]]:
    """The commits that update a dependency. Those that update the same one share its weight."""
    bumps = {
        commit.sha: f"updates the dependency {bump.name}"
        for commit in commits
        if (bump := next(pinned_bumps(commit.files or (), pins), None))
    }
    counts = Counter(bumps.values())
    return {sha: [(_PIN_BUMP / counts[why], why)] for sha, why in bumps.items()}


def _risks(commits: Sequence[RangeCommit]) -> dict[str, list[_Reason]]:
    """Why each commit could break anything at all. Like a clue, a common risk counts for less."""
    foundations = {}
    risks: dict[str, list[_Reason]] = {commit.sha: [] for commit in commits}
    for commit in commits:
        files = commit.files or ()
        if commit.files is None:
            risks[commit.sha].append((_UNREAD, "its files were not read"))
        elif commit.truncated:
            risks[commit.sha].append((_UNREAD, f"changes {len(files)} files or more"))
        modified = (file.filename for file in files if file.status != "added")
        if path := next(filter(is_foundation, modified), None):
            foundations[commit.sha] = f"changes {path}, which much else builds on"
    for sha, why in foundations.items():
        risks[sha].append((_FOUNDATION / len(foundations), why))
    return risks


def _size(commit: RangeCommit) -> float:
    """A weight from 0 to 1 for the commit's size, which rises fast over the first few lines."""
    files = [file for file in commit.files or () if not is_inert(file.filename)]
    # GitHub leaves out a patch that is too long.
    if commit.files is None or not all(file.patch for file in files):
        return 1.0
    lines = sum(len(changed_lines(file)) for file in files)
    return float(min(1.0, (lines + 1) / _FULL_SIZE) ** 0.25)


def _reach(commit: RangeCommit, found: Shared, reach: Reach) -> float:
    """From 0 to 1: how well the commit can affect the failing code, by its likeliest file."""
    if commit.files is None or commit.truncated or found[Clue.FILE] or found[Clue.FRAME]:
        return 1.0
    likeliest = max((reach.of(file.filename) for file in commit.files), default=0.0)
    # A revert returns to a state that worked.
    return likeliest / 2 if commit.title.startswith("Revert") else likeliest
