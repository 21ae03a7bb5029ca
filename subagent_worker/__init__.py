"""Runs agents: the agent loop, its context, model client, tools, workspace and sandbox."""
