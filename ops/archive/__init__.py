"""Exports a run to one zip file, and imports such a file into another home."""
