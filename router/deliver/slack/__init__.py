"""Slack as a destination. `messages` is pure, so `route` can use it without a client."""
