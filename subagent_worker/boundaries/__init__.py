"""Boundaries: which files a run's work may change."""
