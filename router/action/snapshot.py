"""Hands what `find` has read to the `notify` jobs, which would each ask GitHub for it again.

Every job has a token of its own, so an ETag from `find` would not make their requests free.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, replace

from router.model.github import Comment, Issue, Pull, Repo, seconds
from router.reconcile import Runtime
from router.reconcile.services import Services
from router.services.github.repository import Repository
from router.services.parallel import Once
from router.sources.kept import NO_RUN

# A job that starts later than this, or is run again by hand, reads everything itself.
MAX_AGE_SECONDS = 300
# The snapshot arrives in an environment variable, and Linux allows each of those 128 KiB.
MAX_CHARACTERS = 125_000


class Snapshot(Struct):
    """What `find` has read, the most useful first. A job asks GitHub for whatever is missing."""

    # When `find` began to read, in seconds since the epoch.
    taken_at: int = 0
    # The values of `Kept` that belong to no run.
    rules: dict[str, Raw] = {}
    # `Repository.blobs` of the default branch, by the branch's name.
    files: dict[str, dict[str, str]] = {}
    # The open issues, by the login of the bot that opened them.
    opened_by: dict[str, list[Issue]] = {}
    pulls: dict[int, Pull] = {}
    # The open issues, by label.
    labelled: dict[str, list[Issue]] = {}
    # The values of `Kept` that belong to runs, which are mostly their jobs.
    jobs: dict[str, Raw] = {}

    def completed(self, services: Services, pulls: Collection[int | None]) -> "Snapshot":
        """With the time and the kept values of `services`, and with only these pull requests."""
        return replace(
            self,
            taken_at=services.now,
            rules=services.kept.worth_keeping([NO_RUN]),
            pulls={number: pull for number, pull in self.pulls.items() if number in pulls},
            jobs=services.kept.worth_keeping(services.kept.runs),
        )

    def packed(self) -> str:
        """One line of text, with as many of the fields as fit."""
        parts: list[str] = []
        for name, value in asdict(self).items():
            part = b64encode(zlib.compress(msgspec.json.encode({name: value}))).decode()
            if value and sum(map(len, parts)) + len(part) <= MAX_CHARACTERS:
                parts.append(part)
        return ".".join(parts)

    @classmethod
    def unpacked(cls, text: str, now: int) -> "Snapshot":
        """Empty if the text is missing, damaged or too old."""
        fields: dict[str, Raw] = {}
        with suppress(ValueError, zlib.error):
            for part in text.split("."):
                fields |= msgspec.json.decode(zlib.decompress(b64decode(part)), type=dict[str, Raw])
            snapshot = msgspec.json.decode(msgspec.json.encode(fields), type=cls)
            if now - snapshot.taken_at <= MAX_AGE_SECONDS:
                return snapshot
        return cls()


@dataclass(kw_only=True)
class ActionRuntime(Runtime):
    """A runtime whose repositories fill the snapshot in `find`, and use it in `notify`."""

    is_find: bool
    # What the event's payload says of the repository.
    about: Repo | None
    snapshot: Snapshot = field(default_factory=Snapshot)

    def repository(self, name: str) -> Repository:
        repository = (_Recorder if self.is_find else _Reader)(
            super().repository(name), self.snapshot
        )
        repository.learn(self.about)
        return repository


class _WithSnapshot(Repository):
    def __init__(self, plain: Repository, snapshot: Snapshot) -> None:
        super().__init__(plain.name, plain.client)
        self._snapshot = snapshot
        self._threads: Once[list[Comment]] = Once()

    def _place(self, filters: dict[str, str]) -> tuple[dict[str, list[Issue]], str]:
        """The field and the key for a listing of issues. The key is empty if it has no place."""
        key = filters.get("labels") or filters.get("creator", "")
        listings = self._snapshot.labelled if "labels" in filters else self._snapshot.opened_by
        return listings, key if filters.get("state") == "open" else ""


class _Recorder(_WithSnapshot):
    def blobs(self, ref: str) -> dict[str, str] | None:
        blobs = super().blobs(ref)
        if blobs and ref not in self._snapshot.files:
            # Hashes do not compress, and only those of the rules and the workflows are used.
            self._snapshot.files[ref] = {
                path: sha if "/" not in path or path.startswith((".github/", "docs/CODE")) else ""
                for path, sha in blobs.items()
            }
        return blobs

    def issues(self, **filters: str) -> Iterator[Issue]:
        listings, key = self._place(filters)
        if not key:
            return super().issues(**filters)
        listings[key] = list(super().issues(**filters))
        return iter(listings[key])

    def pulls(self, **filters: str) -> Iterator[Pull]:
        for pull in super().pulls(**filters):
            self._snapshot.pulls[pull.number] = pull
            yield pull


class _Reader(_WithSnapshot):
    def blobs(self, ref: str) -> dict[str, str] | None:
        return self._snapshot.files.get(ref) or super().blobs(ref)

    def issues(self, **filters: str) -> Iterator[Issue]:
        listings, key = self._place(filters)
        return iter(listings[key]) if key in listings else super().issues(**filters)

    def pull(self, number: int) -> Pull:
        """The snapshot answers only the first call, so the check before a ping asks GitHub."""
        if number in self._snapshot.pulls:
            comments, pull = self.comments(number), self._snapshot.pulls.pop(number)
            # A job that has written there since may have seen a newer push.
            if all(seconds(each.updated_at) < self._snapshot.taken_at for each in comments):
                self.learn(pull.base.repo)
                return pull
        return super().pull(number)

    def comments(self, number: int) -> list[Comment]:
        """A reconcile asks for these while `pull` does, so the two share one request."""
        fetch = partial(super().comments, number)
        return self._threads.get(number, fetch) if number in self._snapshot.pulls else fetch()
