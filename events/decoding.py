"""Turns a file's bytes into text, in the encoding that chardet detects."""

import codecs
import re

from msgspec import Struct

SAMPLE_BYTES = 200_000
_PLAIN_ASCII = re.compile(rb"[\t-\r -~]*")

# Python's codecs of these names would write a mark of their own, in this machine's byte order.
_MARKED = {
    "utf-8-sig": {codecs.BOM_UTF8: "utf-8"},
    "utf-16": {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"},
    "utf-32": {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be"},
}


class Encoding(Struct, frozen=True):
    codec: str = "utf-8"
    mark: bytes = b""

    def decode(self, data: bytes) -> str:
        return data.removeprefix(self.mark).decode(self.codec, "replace")

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec)


def encoding_of(data: bytes) -> Encoding:
    """The encoding of a file that begins with `data`. UTF-8 if it is ASCII or undetectable."""
    if len(data) >= SAMPLE_BYTES:  # The sample must not end in the middle of a character.
        data = data[:SAMPLE_BYTES].rstrip(bytes(range(0x80, 0x100)))
    if _PLAIN_ASCII.fullmatch(data):
        return Encoding()
    import chardet  # Its models take 0.25 s to load, which most commands can be spared.

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=SAMPLE_BYTES, compat_names=False)
    name = found["encoding"]
    for mark, codec in _MARKED.get(name or "", {}).items():
        if data.startswith(mark):
            return Encoding(codec, mark)
    return Encoding() if name in (None, "ascii") else Encoding(str(name))


def to_text(data: bytes) -> str:
    return encoding_of(data).decode(data)


def is_binary(text: str) -> bool:
    """Git's test for a binary file, applied to decoded text."""
    return "\0" in text[:8000]
