"""What every process shares: the events, where they are stored, and the state they add up to."""
