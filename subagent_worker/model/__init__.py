"""Talking to a model: requests, streamed replies, faults, the prompt cache and prices."""
