"""Turns failures and notices into terminal text, JSON, Markdown and the text of chat messages."""
