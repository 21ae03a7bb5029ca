"""Reads user-written text files in any common encoding and with any line endings."""

from pathlib import Path

from events.decoding import is_binary, to_text
from events.errors import InputError


def read_text(path: Path, what: str) -> str:
    try:
        return decode(path.read_bytes(), f"{what} {path}")
    except OSError as error:
        raise InputError(f"Cannot read {what} {path}: {error.strerror}. Check the path.") from error


def decode(data: bytes, what: str) -> str:
    if is_binary(text := to_text(data)):
        raise InputError(f"Cannot read {what}: it is not text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
