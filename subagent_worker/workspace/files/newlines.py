"""Line endings, so that a change can keep a file's own."""


def newline_of(text: str) -> str:
    """The commoner of the two line endings."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def with_newlines(text: str, newline: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", newline)
