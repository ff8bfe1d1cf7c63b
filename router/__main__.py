"""`python -m router` is the `owner-router` command."""

from router.cli import main

main()
