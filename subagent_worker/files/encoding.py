"""How a file spells its text, so that a change can spell it the same way."""

import codecs

from msgspec import Struct

SAMPLE_BYTES = 8192
_MARKS = {  # UTF-32 comes first, since one of its marks begins like UTF-16's.
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


class Encoding(Struct, frozen=True):
    codec: str = "utf-8"
    mark: bytes = b""

    def decode(self, data: bytes) -> str:
        """Stray bytes in UTF-8 survive a round trip."""
        return data.removeprefix(self.mark).decode(self.codec, "surrogateescape")

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec, "surrogateescape")


def detect(data: bytes) -> Encoding | None:
    """The encoding of a file that begins with `data`; None if it is binary."""
    for mark, codec in _MARKS.items():
        if data.startswith(mark):
            return Encoding(codec, mark)
    if b"\0" in data[:SAMPLE_BYTES]:
        return None
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(data)
    # Errors without one valid wide character mean a legacy encoding. Latin-1 keeps its bytes.
    is_legacy = not text.isascii() and data.decode(errors="ignore").isascii()
    return Encoding("latin-1" if is_legacy else "utf-8")


def newline_of(text: str) -> str:
    """The commoner of the two line endings."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def with_newlines(text: str, newline: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", newline)


def printable(text: str) -> str:
    """Without the surrogates that stand for stray bytes, which no API accepts."""
    return text.encode(errors="replace").decode()
