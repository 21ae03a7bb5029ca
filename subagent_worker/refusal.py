class Refused(Exception):
    """A file tool did nothing. The text tells the model why, and what to do instead."""
