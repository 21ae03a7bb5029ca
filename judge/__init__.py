"""Brief, goal and verdict: their roles, their rules, and running checks."""
