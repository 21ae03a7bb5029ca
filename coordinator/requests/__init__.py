"""What a person can ask of a run. Each request is one pure function that returns a decision."""
