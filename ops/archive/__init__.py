"""New runs from old ones: a fork in the same home, or an archive that goes to another."""
