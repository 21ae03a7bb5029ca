"""Workflows: which ones are valid, and how a run moves from step to step."""
