"""The command that serves the web page and the metrics."""
