"""The hidden line at the top of the bot's posts, which holds the ledger."""

import re
import zlib
from base64 import b64decode, b64encode

import msgspec
from msgspec.structs import replace

from router.model.accounts import MAX_PINGS
from router.model.credentials import redact
from router.model.errors import RouterError
from router.model.ledger import Ledger
from router.model.upgrade import upgraded

VERSION = 1
# GitHub refuses a longer body with 422. Its unit is characters, so counting bytes is safe.
MAX_BODY = 65_536
# Leaves 25,000 of them for the text.
MAX_MARKER = 40_000
_MAX_UNPACKED = 8_000_000
_MARKER = re.compile(r"<!-- owner-router:v(\d{1,4}) (\S*) -->")
_QUOTED = re.compile(r"(?ms)^ {0,3}(```|~~~).*?^ {0,3}\1|^ {0,3}>[^\n]*|`[^`\n]*`")


def _find(body: str | None) -> re.Match[str] | None:
    """The first marker outside quotes and code. A person may have typed a note above it."""
    if (found := _MARKER.search(body or "")) is None or found.start() == 0:
        return found
    return _MARKER.search(_QUOTED.sub(lambda quoted: " " * len(quoted[0]), found.string))


def with_note(body: str, earlier: str | None) -> str:
    """A post's new body, below whatever a person typed above the marker of the `earlier` one."""
    found = _find(earlier)
    note = (earlier or "")[: found.start()] if found else ""
    return note + body if len(note) + len(body) <= MAX_BODY else body


def has_marker(body: str | None) -> bool:
    return _find(body) is not None


def read_marker(body: str | None, source: str) -> Ledger | None:
    """The ledger in a post. The caller checks that the bot wrote the body."""
    found = _find(body)
    if found is None:
        return None
    if int(found[1]) > VERSION:
        raise RouterError(f"{source} was written by a newer owner-router. Upgrade this one.")
    try:
        packed = zlib.decompressobj().decompress(b64decode(found[2], validate=True), _MAX_UNPACKED)
        return upgraded(msgspec.json.decode(packed, type=Ledger))
    except (ValueError, zlib.error, msgspec.DecodeError):
        raise RouterError(
            f"{source}: the hidden first line, which records who was pinged, is damaged. "
            "Restore it from the edit history, or delete the post (a ping may then repeat)."
        ) from None


def write_marker(ledger: Ledger) -> str:
    """Packs the ledger into a marker, and drops detail until that fits.

    Base64 keeps a mention, or the end of an HTML comment, out of the marker.
    """
    while len(marker := _packed(ledger)) > MAX_MARKER and (smaller := _shrunk(ledger)) != ledger:
        ledger = smaller
    return marker


def _packed(ledger: Ledger) -> str:
    text = redact(msgspec.json.encode(ledger).decode())
    packed = b64encode(zlib.compress(text.encode())).decode()
    return f"<!-- owner-router:v{VERSION} {packed} -->"


def _shrunk(ledger: Ledger) -> Ledger:
    """The ledger without its least useful part, or unchanged if nothing is left to forget."""
    if ledger.cache:
        kept = sorted(ledger.cache.items(), key=lambda item: len(item[1]))
        return replace(ledger, cache=dict(kept[: len(kept) * 3 // 4]))
    if ledger.history and (history := ledger.history.shrunk()) != ledger.history:
        return replace(ledger, history=history)
    if (incident := ledger.incident) and (rows := incident.flakes):
        return replace(ledger, incident=replace(incident, flakes=rows[: len(rows) * 9 // 10]))
    if ledger.sightings:
        return replace(ledger, sightings=ledger.sightings[: len(ledger.sightings) // 2])
    if ledger.local:
        return replace(ledger, local=())
    if len(ledger.seen) > 1:
        return replace(ledger, seen=ledger.seen[: len(ledger.seen) // 2])
    if ledger.spans or ledger.snoozes:
        spans, snoozes = ledger.spans, ledger.snoozes
        return replace(ledger, spans=spans[: len(spans) // 2], snoozes=snoozes[: len(snoozes) // 2])
    # An owner whose causes are forgotten is never pinged again, so that nothing repeats.
    sizes = {name: len(a.topics) for name, a in ledger.accounts.items()}
    for owner in sorted(sizes, key=sizes.__getitem__, reverse=True)[: len(sizes) // 8 + 1]:
        for where, told in ledger.account(owner).told.items():
            if told.topics:
                forgotten = replace(told, topics=(), log=(), pings=MAX_PINGS)
                ledger = ledger.with_told(owner, where, forgotten)
    return ledger
