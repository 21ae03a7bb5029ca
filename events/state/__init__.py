"""The state that a log adds up to. "Folding" an event means applying it to that state."""
