"""The fake GitHub: its state (repo, git, issues, actions, accounts) and its REST routes."""
