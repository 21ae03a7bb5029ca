"""The processes: starting them, keeping them up, and wiring the packages into each."""
