"""Starts and supervises the long-lived processes, and builds each one from its settings."""
