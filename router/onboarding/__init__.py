"""`init`, `setup` and `check`: a repository's first owners.yaml and App, and their checks."""
