"""Replays a range of a repository's commits as one long job, with faults seeded in it."""
