"""Tells which sightings show that a test is flaky, and remembers that for 90 days."""

from collections.abc import Sequence

from msgspec.structs import replace

from router.model.failure import Failure, Kind, Verdict
from router.model.history import DAY, MEMORY_SECONDS, Flake, History, Sighting, flake_id
from router.rules import Rules
from router.rules.words import matches_words
from router.triage.sightings import by_problem

_CERTAIN = (
    *("ImportError", "ModuleNotFoundError", "SyntaxError", "IndentationError", "NameError"),
    *("AttributeError", "TypeError", "NotImplementedError"),
)


def is_certain(failure: Failure) -> bool:
    """Whether the same code raises this error every time, as it does an ImportError."""
    return (failure.error_type or "").rpartition(".")[2] in _CERTAIN or bool(failure.operators)


def can_be_flaky(failure: Failure, rules: Rules) -> bool:
    is_chancy = failure.kind not in (Kind.LINT, Kind.BUILD, Kind.INFRA)
    return is_chancy and not matches_words(rules.deterministic_jobs, failure.job)


def flakes_among(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Picks, from one problem's sightings, the ones that show it to be flaky.

    Two red runs of a branch in a row are a break, however it ended, and a single red run soon after
    is that break's return. A single red run with a certain error counts only if there are two such.
    """
    was_broken = any(sighting.runs > 1 for sighting in sightings)
    found = [
        s
        for s in sightings
        if s.runs == 1 and not (s.whole_job or s.left_to_author)
        if s.recovered or s.failure.verdict is Verdict.FLAKY or (_is_lone_run(s) and not was_broken)
    ]
    return (
        [] if len(found) == 1 and _is_lone_run(found[0]) and is_certain(found[0].failure) else found
    )


def _is_lone_run(sighting: Sighting) -> bool:
    """Whether a branch's row of failures ended at a later commit, and not by a retry."""
    return sighting.gone and not (sighting.pull or sighting.recovered)


def with_flakes(history: History, rules: Rules, now: int) -> History:
    """Adds the sightings of proven flakes to the memory, each once, and forgets the oldest."""
    flakes = {
        id_: flake
        for id_, flake in history.flakes.items()
        if (flake.day + 1) * DAY > now - MEMORY_SECONDS
    }
    counted: set[Sighting] = set()
    for (branch, key), sightings in by_problem(history.sightings).items():
        id_, proof = flake_id(branch, key.fingerprint), flakes_among(sightings)
        # One red run between green ones may have been a mistake that was soon reverted.
        is_proven = len(proof) > 1 or not all(map(_is_lone_run, proof))
        if not (is_proven or id_ in flakes) or not can_be_flaky(sightings[0].failure, rules):
            continue
        chance = [s for s in sightings if s.runs == 1 and not _is_explained(s)]
        if not chance:
            continue
        known = flakes.get(id_)
        origins = {known.origin} if known else set()
        origins.update(_origin(s, history) for s in chance if s.gone or s in proof)
        flakes[id_] = Flake(
            day=max(known.day if known else 0, *(s.at // DAY for s in chance)),
            times=(known.times if known else 0) + sum(not (known and s.counted) for s in chance),
            origin=min(origins) if len(set(map(abs, origins))) == 1 else 0,
        )
        counted.update(chance)
    sightings = [replace(s, counted=True) if s in counted else s for s in history.sightings]
    return replace(history, sightings=tuple(sightings), flakes=flakes)


def _origin(sighting: Sighting, history: History) -> int:
    """The `Flake.origin` of one sighting: its author's tag, or 0 if it rests on others too."""
    was_excused = sighting.failure.verdict is Verdict.FLAKY and not sighting.recovered
    return history.pulls[sighting.pull].author_tag if sighting.pull and not was_excused else 0


def _is_explained(sighting: Sighting) -> bool:
    """Whether something other than chance accounts for the sighting."""
    return sighting.whole_job or sighting.left_to_author or sighting.merged
