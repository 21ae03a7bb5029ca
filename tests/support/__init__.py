"""What the tests and benchmarks stand on: a real Redis, real git and a scripted model."""
