"""A run in figures: where its context, time and money went."""
