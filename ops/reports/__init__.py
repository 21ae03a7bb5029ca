"""Accounts of a run for people to read: Markdown, HTML and figures."""
