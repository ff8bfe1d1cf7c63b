"""A repository in memory, on which the pure planners run with no network and no clock."""
