"""The page's tables. They are permanent: add tables, and change none.

Times are seconds since the epoch. `target` names the pull request or trunk that a row belongs to.
"""

from sqlalchemy import BigInteger, Column, Integer, MetaData, Table, Text

metadata = MetaData()

failures = Table(
    "status_failures",
    metadata,
    Column("id", Text, primary_key=True),
    Column("target", Text, nullable=False, index=True),
    Column("repo", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("cause", Text, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("first_seen", BigInteger, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
    # Case-folded here, since the databases disagree on the case of non-ASCII letters.
    Column("words", Text, nullable=False),
    # An OpenFailure as JSON.
    Column("detail", Text, nullable=False),
)

owners = Table(
    "status_owners",
    metadata,
    Column("failure_id", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("target", Text, nullable=False, index=True),
    Column("state", Text, nullable=False),
    Column("first_seen", BigInteger, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
)

operators = Table(
    "status_operators",
    metadata,
    Column("failure_id", Text, primary_key=True),
    Column("operator", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("target", Text, nullable=False, index=True),
    Column("recorded_at", BigInteger, nullable=False),
)

# Each failure's age. The first release left only this row while a failure's job ran again.
sightings = Table(
    "status_sightings",
    metadata,
    Column("failure_id", Text, primary_key=True),
    Column("target", Text, nullable=False, index=True),
    Column("cause", Text, nullable=False),
    Column("first_seen", BigInteger, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
)

# How much of one ledger account is already in `pings`.
tallies = Table(
    "status_tallies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("pings", Integer, nullable=False),
    Column("occasions", Integer, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
)

pings = Table(
    "status_pings",
    metadata,
    Column("id", Text, primary_key=True),
    Column("repo", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("destination", Text, nullable=False),
    Column("at", BigInteger, nullable=False, index=True),
)

answers = Table(
    "status_answers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("repo", Text, nullable=False),
    Column("owner", Text, nullable=False),
    # Seconds from the first ping to the acknowledgement.
    Column("waited", BigInteger, nullable=False),
    Column("at", BigInteger, nullable=False, index=True),
)

# How many more failures a row of `failures` stands for. Most rows have no entry.
omitted = Table(
    "status_omitted",
    metadata,
    Column("failure_id", Text, primary_key=True),
    Column("target", Text, nullable=False, index=True),
    Column("failures", Integer, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
)

# The standing problems, which trunk's reconcile lists.
standing = Table(
    "status_standing",
    metadata,
    Column("id", Text, primary_key=True),
    Column("target", Text, nullable=False, index=True),
    Column("repo", Text, nullable=False),
    Column("position", Integer, nullable=False),
    Column("kind", Text, nullable=False),
    Column("owners", Text, nullable=False),
    Column("words", Text, nullable=False),
    # A RecurringFailure as JSON.
    Column("detail", Text, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
)

# Why pings that are due have not arrived.
refusals = Table(
    "status_refusals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("target", Text, nullable=False, index=True),
    Column("repo", Text, nullable=False),
    Column("error", Text, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
)

# The teams of each repository's owners.yaml, one to a line.
teams = Table(
    "status_teams",
    metadata,
    Column("id", Text, primary_key=True),
    Column("repo", Text, nullable=False, index=True),
    Column("names", Text, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
)

# When GitHub last delivered an event.
events = Table(
    "status_events",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", BigInteger, nullable=False),
)
