"""What code can decide about a brief, a goal or a result. Nothing here does any I/O."""
