"""Lets a person, or a model with a shell, play perennial's model: one request, one reply."""
