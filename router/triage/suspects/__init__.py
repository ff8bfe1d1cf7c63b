"""Which commit of a range broke trunk, as far as the failure and the commits' changes show."""

from router.triage.suspects.ranking import RangeCommit, Ranking, Suspect, rank_suspects

__all__ = ["RangeCommit", "Ranking", "Suspect", "rank_suspects"]
