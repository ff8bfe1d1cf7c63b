"""Discord as a destination, through the webhooks that DISCORD_WEBHOOKS names."""
