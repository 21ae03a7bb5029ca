"""Answers a person's question about a run, with an agent that only reads.

That agent lives in the process that asks. It appends nothing to the log, so the run never hears of
it, and it sees only what the run's own agents may see.
"""
