"""Text that fits in an event, however long or strange it is."""

import hashlib
from typing import NewType

import msgspec
from msgspec import Struct

from events.printable import safe

HEAD_BYTES = 300

BlobName = NewType("BlobName", str)


class Text(Struct, frozen=True, omit_defaults=True):
    """Short text as it is, or the head of long text and the blob that holds all of it."""

    head: str
    blob: BlobName | None = None

    @classmethod
    def of(cls, text: str) -> "Text":
        """The event form of well-formed text. If it names a blob, the caller must store that."""
        head = clip(text)
        return cls(head, None if head == text else name_of(text.encode()))


def name_of(data: bytes) -> BlobName:
    return BlobName(hashlib.sha256(data).hexdigest()[:32])


def well_formed(text: str) -> str:
    """Replace lone surrogates, which neither JSON encoders nor the API accept."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def clip(text: str, limit: int = HEAD_BYTES) -> str:
    """Shorten text until its JSON form, escapes included, is at most `limit` bytes."""
    head = well_formed(text[:limit])
    if len(text) <= limit and _stored_size(head) <= limit:
        return head
    while (size := _stored_size(head + "…")) > limit:
        head = head[: len(head) * limit // size]
    return head + "…"


def one_line(text: str, limit: int = 120) -> str:
    return clip(safe(" ".join(text[: limit * 20].split())), limit)


def abridge(text: str, limit: int) -> str:
    """Shorten long text by cutting out its middle."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def abridge_bytes(text: str, limit: int) -> str:
    """As `abridge`, to about so many bytes, which follow tokens better than characters do."""
    size = len(text.encode())
    return text if size <= limit else abridge(text, limit * len(text) // size)


def pointer(blob: BlobName) -> str:
    """Tells a model where all of a text is. It names no tool, since a role may lack any."""
    return f'[The whole text is at path="blob:{blob}", by offset or find.]'


def tagged(tag: str, text: str) -> str:
    """Wrap text in an XML tag for a prompt. Empty text gives nothing."""
    return f"<{tag}>\n{text}\n</{tag}>" if text else ""


def _stored_size(text: str) -> int:
    return len(msgspec.json.encode(text)) - 2
