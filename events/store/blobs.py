"""Immutable files named by their hash. They are synced before any event points to them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import TypeVar

import msgspec

from events.errors import ReportableError
from events.store.durable import write_durably
from events.text import BlobName, Text, name_of, well_formed
from events.vocabulary import Event

T = TypeVar("T")

BLOB_NAME = re.compile(r"[0-9a-f]{32}")


class MissingBlobError(ReportableError):
    def __init__(self, path: Path | str) -> None:
        super().__init__(f"The stored file {path} is missing. Restore it or mount the home.")


class DamagedBlobError(ReportableError):
    def __init__(self, path: Path | str) -> None:
        super().__init__(f"The stored file {path} is damaged. Restore it from a back-up.")


class Blobs:
    """The blobs in a folder. `CachedBlobs` keeps them in an object store."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, data: bytes) -> BlobName:
        name = name_of(data)
        write_durably(self.folder / name, data, is_new=True)
        return name

    def get(self, name: BlobName) -> bytes:
        path = self.folder / name
        try:
            if not BLOB_NAME.fullmatch(name):
                raise FileNotFoundError(name)
            data = path.read_bytes()
        except FileNotFoundError:
            raise MissingBlobError(path) from None
        if name_of(data) != name:
            raise DamagedBlobError(path)
        return data

    def save(self, value: object) -> BlobName:
        return self.put(msgspec.json.encode(value))

    def load(self, name: BlobName, kind: type[T]) -> T:
        return msgspec.json.decode(self.get(name), type=kind)

    def keep(self, text: str) -> Text:
        """Make text fit in an event, storing it if it is long."""
        text = well_formed(text)
        if (kept := Text.of(text)).blob:
            self.put(text.encode())
        return kept

    def text(self, text: Text) -> str:
        return self.get(text.blob).decode() if text.blob else text.head

    def prefetch(self, names: Iterable[BlobName]) -> None:
        """Fetch blobs side by side, before they are read one by one. This blocks."""

    def upload(self, names: Iterable[BlobName]) -> None:
        """Make blobs that were put here available to every host. This blocks."""

    def sharing(
        self, events: Sequence[Event], *, may_spool: bool
    ) -> AbstractAsyncContextManager[dict[BlobName, bytes]]:
        """Wrap an append. It uploads the events' blobs, or yields them for the append to spool."""
        return nullcontext({})

    def require_store(self) -> None:
        """Raise if too many blobs wait for an object store that is failing."""

    async def flush(self) -> None:
        """Upload what is still in the spool, as when its writer has died."""
