"""The check runs and commit statuses of other CI, as job results."""
