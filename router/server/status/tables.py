"""The page's tables. They are permanent: add tables, and change none.

Times are seconds since the epoch. `target` names the pull request or branch that a row belongs to.
"""

from sqlalchemy import BigInteger, Column, Integer, MetaData, Table, Text

metadata = MetaData()
_Type = type[Text] | type[Integer]


def _table(name: str, key: str, index: str = "", /, **types: _Type) -> Table:
    """Defines a table in which no column may be null.

    `key` lists the primary key's text columns, `index` names a column to index, and `types` gives
    the other columns.
    """
    keys = (Column(each, Text, primary_key=True) for each in key.split())
    rest = (Column(c, type_, nullable=False, index=c == index) for c, type_ in types.items())
    return Table(f"status_{name}", metadata, *keys, *rest)


def _of_target(name: str, key: str, /, **types: _Type) -> Table:
    """A table whose rows each reconcile of their target replaces."""
    return _table(name, key, "target", target=Text, **types, recorded_at=BigInteger)


failures = _of_target(
    "failures",
    "id",
    repo=Text,
    position=Integer,
    cause=Text,
    verdict=Text,
    first_seen=BigInteger,
    # Case-folded here, since the databases disagree on the case of non-ASCII letters.
    words=Text,
    # An OpenFailure as JSON.
    detail=Text,
)
owners = _of_target("owners", "failure_id owner", state=Text, first_seen=BigInteger)
operators = _of_target("operators", "failure_id operator owner")
# Each failure's age. The first release left only this row while a failure's job ran again.
sightings = _of_target("sightings", "failure_id", cause=Text, first_seen=BigInteger)
# How many more failures a row of `failures` stands for. Most rows have no entry.
omitted = _of_target("omitted", "failure_id", failures=Integer)
# Why pings that are due have not arrived.
refusals = _of_target("refusals", "id", repo=Text, error=Text)

# Each watched branch or tag pattern. `ref` is its name in git, or the newest tag, and `note` says
# why it may be red though no failure is listed.
branches = _of_target("branches", "id", repo=Text, ref=Text, note=Text)
# Each branch's standing problems. `words` and `detail` are as in `failures`.
standing = _of_target(
    "standing", "id", repo=Text, position=Integer, kind=Text, owners=Text, words=Text, detail=Text
)

pings = _table("pings", "id", "at", repo=Text, owner=Text, destination=Text, at=BigInteger)
# `waited` is the seconds from a ping to its answer.
answers = _table("answers", "id", "at", repo=Text, owner=Text, waited=BigInteger, at=BigInteger)
# Only earlier releases wrote to this. Its rows go as they are pruned.
tallies = _table("tallies", "id", pings=Integer, occasions=Integer, recorded_at=BigInteger)

# The teams of each repository's owners.yaml, one to a line.
teams = _table("teams", "id", "repo", repo=Text, names=Text, recorded_at=BigInteger)
# When GitHub last delivered an event.
events = _table("events", "id", at=BigInteger)
