"""How a tool says no."""


class Refused(Exception):
    """A tool call did nothing. The text tells the model why, and what to do instead."""
