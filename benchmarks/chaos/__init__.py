"""Kills, freezes and API faults at random, while many runs go on."""
