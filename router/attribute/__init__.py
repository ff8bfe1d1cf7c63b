"""From findings to owners: path resolution, the rules and CODEOWNERS."""

from router.attribute.codeowners import CODEOWNERS_PLACES, CodeOwners
from router.attribute.merging import entry_key, merge, verdict_rank
from router.attribute.ownership import Ownership

__all__ = [
    "CODEOWNERS_PLACES",
    "CodeOwners",
    "Ownership",
    "entry_key",
    "merge",
    "verdict_rank",
]
