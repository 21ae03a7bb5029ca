"""Storage: logs and command streams in Redis, blobs on disk."""
