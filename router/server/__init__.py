"""The webhook server: events are stored, grouped, and handed to `reconcile` through DBOS."""
