"""The I/O behind a person's requests, shared by the command line and the web page."""
