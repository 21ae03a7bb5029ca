"""What a client does with runs. The command line, the web page and the library share it."""
