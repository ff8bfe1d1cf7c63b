"""Answers "who owns this?" for a path or a test id."""

import posixpath

from msgspec import Struct

from router.attribute.ownership import Ownership
from router.attribute.paths import as_printed, is_from_root
from router.model.failure import Finding, Kind, Place


class Owner(Struct, frozen=True, kw_only=True):
    """Who owns one path or test, and by which rule."""

    path: str
    # The test id that was asked about, if it was one.
    test: str | None = None
    teams: tuple[str, ...]
    cc: tuple[str, ...]
    reason: str


def owner_of(query: str, ownership: Ownership) -> Owner:
    if finding := _as_test(query, ownership):
        failure = ownership.attribute(finding, None)
        return Owner(
            path=failure.path or query,
            test=failure.test,
            teams=failure.teams,
            cc=failure.cc,
            reason=failure.reason,
        )
    path = _as_path(query, ownership)
    # With its slash, a folder is covered by the patterns that cover what is in it.
    matched = path + "/" if path in ownership.files.folders else path
    match = ownership.match(Finding(kind=Kind.BUILD, cause=""), matched, None)
    return Owner(path=path, teams=match.teams, cc=ownership.cc(match), reason=match.reason)


def _as_path(query: str, ownership: Ownership) -> str:
    """The query as a path from the root. A relative one is kept, since it need not exist yet."""
    printed = as_printed(query)
    path = posixpath.normpath(printed) + ("/" if printed.endswith("/") else "")
    if is_from_root(path):
        return path
    # CODEOWNERS writes a path from the root with a slash in front.
    if path.startswith("/") and ownership.files.has(path.split("/")[1]):
        return ownership.locator.paths.resolve(path) or path[1:]
    return ownership.locator.paths.resolve(path) or printed


def _as_test(query: str, ownership: Ownership) -> Finding | None:
    """A finding for the test that the query names, or None if the query looks like a path."""
    head, separator, _ = query.partition("::")
    if separator and ("/" in as_printed(head) or head.endswith(".py")):
        return Finding(kind=Kind.TEST, cause="", test=query, runner="pytest", place=Place(head))
    if "/" in as_printed(query) or ownership.files.has(query):
        return None
    dotted = head.partition("[")[0]
    # The last name may be a test, or the extension of a file that does not exist yet.
    parent, _, last = dotted.rpartition(".")
    is_method = last.startswith("test") or last[:1].isupper() or parent.count(".") > 0
    modules = []
    if separator:
        modules = [query.rpartition("::")[0]]
    elif is_method:
        modules = [parent, dotted]
    for module in filter(None, modules):
        if ownership.locator.modules.resolve(module, None):
            return Finding(kind=Kind.TEST, cause="", test=query, module=module)
    is_bare_name = query.isidentifier() or (query.endswith("]") and "." not in dotted)
    if separator or (is_bare_name and query.startswith("test_")):
        return Finding(kind=Kind.TEST, cause="", test=query)
    return None
