"""The rules, CODEOWNERS, file list and flaky rules, all from the default branch."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import sha1
from pathlib import Path

from msgspec import Struct

from router.attribute import CODEOWNERS_PLACES, CodeOwners, Ownership
from router.model.errors import BrokenRulesError, MissingRulesError, RouterError
from router.model.failure import Problem
from router.rules import RuleFile, Rules, load_rules
from router.services.github.repository import Repository
from router.services.parallel import pool
from router.sources import checkout
from router.sources.checkout import RULES_PLACES
from router.sources.kept import NO_RUN, UNMARKED, Kept
from router.triage.known import FlakyRules

FLAKY_RULES_PLACES = ("flaky-rules.json", ".github/flaky-rules.json")
# A larger file is fetched each time, rather than crowd all else out of a marker.
MAX_KEPT_BYTES = 20_000

# The git hash of each file of the branch, where GitHub lists them all.
_Blobs = Mapping[str, str] | None

# Each reconcile reads the rules again, and they seldom change.
_load_rules = lru_cache(maxsize=8)(load_rules)


class Config(Struct, frozen=True):
    """How the router is set up in one repository."""

    ownership: Ownership
    flaky: FlakyRules
    # The name under which the bot posts.
    login: str
    # The page of owners.yaml, unless a local file stands in for it.
    rules_url: str | None = None

    @property
    def rules(self) -> Rules:
        return self.ownership.rules

    @property
    def bots(self) -> set[str]:
        """The logins whose markers count, in lower case."""
        return {login.removeprefix("@").lower() for login in (self.login, *self.rules.bot_logins)}


def load_config(kept: Kept, login: str, rule_file: RuleFile | None, root: Path | None) -> Config:
    """Reads the default branch's files, unless `rule_file` or the checkout at `root` has them."""
    repository = kept.repository
    listed = repository.blobs(repository.default_branch)
    files = None if listed is None else list(listed)
    is_local = rule_file is not None
    with pool() as threads:
        found = None if root else threads.submit(_first, kept, CODEOWNERS_PLACES, listed)
        rule_file = rule_file or _rules(kept, listed)
        flaky = _flaky_rules(kept, rule_file.rules, listed)
    page = f"{repository.about.html_url}/blob/{repository.default_branch}/{rule_file.source}"
    if root:
        ownership = Ownership(rule_file, checkout.list_files(root), checkout.read_codeowners(root))
    else:
        source = found.result() if found and rule_file.rules.codeowners else None
        ownership = Ownership(rule_file, files, CodeOwners.parse(*source) if source else None)
    return Config(ownership, flaky, login, None if is_local else page)


def rules_with_checks(kept: Kept, now: int, *, anew: bool) -> Rules | None:
    """The rules alone, if they have the key `checks`. Their lacking it is kept for an hour."""
    key = f"has-checks/{now // 3600}"
    if not anew and kept.stored(UNMARKED, key, bool) is False:
        return None
    rules = _rules(kept, None).rules
    kept.store(UNMARKED, key, bool(rules.checks))
    return rules if rules.checks else None


def refuse_other_repository(rule_file: RuleFile, repository: Repository) -> None:
    """Keeps a fork, or a copied example, from pinging another project's people."""
    meant = rule_file.rules.repository
    if meant and not repository.is_called(meant):
        raise BrokenRulesError(
            f"{rule_file.at('repository')}: these rules are for {meant}, so nothing is sent to "
            f"{repository.name}. Change `repository:` if they are meant for it."
        )


def _first(kept: Kept, places: Sequence[str], listed: _Blobs) -> tuple[bytes, str] | None:
    for place in places:
        if listed is None or place in listed:
            data = _read(kept, place, listed[place] if listed else "")
            if data is not None:
                return data, place
    return None


def _read(kept: Kept, place: str, sha: str) -> bytes | None:
    """A file of the branch. A kept copy must have its hash, so no marker can change the rules."""
    repository = kept.repository

    def is_the_file(data: bytes) -> bool:
        blob = b"blob %d\0%b" % (len(data), data)
        return len(data) <= MAX_KEPT_BYTES and sha1(blob).hexdigest() == sha

    # This encoding takes any bytes, and leaves them as easy to compress as they were.
    copy = kept.stored(NO_RUN, f"file/{sha}", str) or ""
    if is_the_file(data := copy.encode("latin-1", "replace")):
        return data
    fetched = repository.file(place, repository.default_branch)
    if fetched is not None and is_the_file(fetched):
        kept.store(NO_RUN, f"file/{sha}", fetched.decode("latin-1"))
    return fetched


def _rules(kept: Kept, listed: _Blobs) -> RuleFile:
    repository = kept.repository
    source = _first(kept, RULES_PLACES, listed)
    if source is None and listed is not None:
        source = _first(kept, RULES_PLACES, None)
    if source is None:
        raise MissingRulesError(
            f"{repository.name} has no {' or '.join(RULES_PLACES)} on {repository.default_branch} "
            "(or the token lacks `contents: read`). Draft one with `owner-router init` and merge "
            "it, or try a local one with --owners FILE."
        )
    try:
        return _load_rules(*source)
    except RouterError as error:
        raise BrokenRulesError(f"{repository.name}: {error}") from None


def _flaky_rules(kept: Kept, rules: Rules, listed: _Blobs) -> FlakyRules:
    repository = kept.repository
    places = (rules.flaky_rules,) if rules.flaky_rules else FLAKY_RULES_PLACES
    if source := _first(kept, places, listed):
        page = f"{repository.about.html_url}/blob/{repository.default_branch}/{source[1]}"
        return FlakyRules(*source, url=page)
    flaky = FlakyRules()
    if rules.flaky_rules:
        missing = f"not on {repository.default_branch}. Correct `flaky_rules` in owners.yaml."
        flaky.problems.append(Problem(rules.flaky_rules, missing))
    return flaky
