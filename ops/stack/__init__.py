"""The processes: starting them, keeping them up, and wiring the packages into each."""

# At Python's default of 700, much of an import, or of folding a long log, is garbage collection.
OBJECTS_BETWEEN_COLLECTIONS = 100_000
