"""The requests that the page makes, by subject."""
