"""What an agent is told, how much of it fits, and how it finds the rest."""
