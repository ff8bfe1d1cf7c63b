"""Which commit of a range broke trunk, as far as the failure and the commits' changes show."""

from router.triage.suspects.ranking import Ground, RangeCommit, Ranking, Suspect, rank_suspects

__all__ = ["Ground", "RangeCommit", "Ranking", "Suspect", "rank_suspects"]
