"""The judge's rules that need no model: pure functions of a brief, a goal or a result."""
