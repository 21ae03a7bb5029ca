"""The command line, settings and everything that wires the other packages together."""
