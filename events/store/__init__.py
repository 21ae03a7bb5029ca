"""Where facts are kept: logs and command streams in Redis, blobs on disk."""
