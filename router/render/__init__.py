"""Turns failures and notices into terminal text, JSON, Markdown and Slack blocks."""
