"""Markers that are already in people's pull requests stay readable."""

import hashlib
import json
from pathlib import Path

import msgspec
import pytest

from router.model.accounts import MAX_PINGS, Account, Delivered
from router.model.ledger import Ledger
from router.model.marker import MAX_MARKER, read_marker, write_marker

MARKERS = Path(__file__).parents[1] / "fixtures/markers"


def only(stored, read):
    """What was read, less the fields that later releases have added."""
    if isinstance(stored, dict):
        return {key: only(stored[key], read[key]) for key in stored}
    if isinstance(stored, list):
        return [only(*pair) for pair in zip(stored, read, strict=True)]
    return read


@pytest.mark.parametrize("stored", sorted(MARKERS.glob("*.md")), ids=lambda path: path.stem)
def test_every_released_marker_opens_whole(stored):
    ledger = read_marker(stored.read_text(), stored.name)
    expected = json.loads(stored.with_suffix(".json").read_text())
    assert only(expected, json.loads(msgspec.json.encode(ledger))) == expected


def test_a_ledger_too_large_for_a_comment_forgets_causes_but_never_that_it_pinged():
    def told(team):
        causes = tuple(hashlib.sha256(f"{team} {n}".encode()).hexdigest()[:12] for n in range(40))
        return Delivered(topics=causes, pings=1)

    ledger = Ledger(accounts={f"team-{n}": Account(github=told(n)) for n in range(300)})
    marker = write_marker(ledger)
    kept = read_marker(marker, "marker").accounts
    assert len(marker) <= MAX_MARKER
    assert kept.keys() == ledger.accounts.keys()
    for name, account in kept.items():
        assert account == ledger.accounts[name] or account.github.pings == MAX_PINGS
