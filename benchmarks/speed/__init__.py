"""Speed, beside other agent frameworks: `python -m benchmarks.speed [PART]`."""
