"""Routes CI failures to the team that owns them."""
