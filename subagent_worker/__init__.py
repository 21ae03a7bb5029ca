"""Carries agents forward: the one agent loop, its model client, tools and workspace."""
