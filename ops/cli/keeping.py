"""Commands that account for runs and tidy up after them."""
