"""Measures a judge on cheats and honest changes in real repositories, without saying which."""
