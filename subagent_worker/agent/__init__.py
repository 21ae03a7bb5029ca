"""The one agent loop, for every role."""
