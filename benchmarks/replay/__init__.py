"""Replays real projects' changes through perennial, with each project's own tests as the check."""
