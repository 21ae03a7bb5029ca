"""The storm for hosts that share only Redis and an object store."""
