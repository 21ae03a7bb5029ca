"""What perennial asks of a forge, in the same terms for each kind."""
