"""The process that runs one command and records what became of it.

It starts as `python -I -S` for every command, so it imports only its own modules and the cheapest
of the standard library: `pathlib`, `json`, `signal` or `typing` would each add milliseconds.
"""
