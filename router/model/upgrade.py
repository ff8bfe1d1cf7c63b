"""Brings what earlier releases stored up to date. Nothing else knows their forms."""

from msgspec.structs import replace

from router.model.history import Sighting
from router.model.incident import SuspectCommit
from router.model.ledger import Ledger

# As a count of tests, this stands for any number.
MANY = 1000


def upgraded(ledger: Ledger) -> Ledger:
    """The ledger, with any field that an earlier release wrote in today's form."""
    incident, history = ledger.incident, ledger.history
    if incident and incident.suspects and not incident.ranked:
        ranked = tuple(SuspectCommit(sha=sha, title=title) for sha, title in incident.suspects)
        incident = replace(incident, ranked=ranked)
    if history:
        history = replace(history, sightings=tuple(map(_sighting, history.sightings)))
    sightings = tuple(map(_sighting, ledger.sightings))
    return replace(ledger, incident=incident, history=history, sightings=sightings)


def _sighting(sighting: Sighting) -> Sighting:
    if sighting.reading:
        return sighting
    # An old sighting did not count the tests that it stood for, and excused any number.
    sighting = replace(sighting, stands_for=MANY)
    if sighting.pull:
        # The old form does not say why the owners were not pinged. Assume the author's own
        # mistake, which must not excuse another pull request. Nor does it say whose pass ended the
        # failure. Assume the pull request's own, which accuses nobody.
        return replace(sighting, left_to_author=sighting.unheard, mended=sighting.gone)
    # An old sighting of trunk did not store its first red run, so its last stands in.
    return replace(sighting, first_red=sighting.commit, first_run=sighting.run)
