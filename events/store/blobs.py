"""Immutable files named by their hash. They are synced before any event points to them."""

import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from events.errors import ReportableError
from events.text import BlobName, Text, name_of, well_formed

T = TypeVar("T")

BLOB_NAME = re.compile(r"[0-9a-f]{32}")


class MissingBlobError(ReportableError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"The stored file {path} is missing. Restore it or mount the home.")


class DamagedBlobError(ReportableError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"The stored file {path} is damaged. Restore it from a back-up.")


def write_durably(path: Path, data: bytes, *, is_new: bool = False) -> None:
    """Replace a file, all or nothing, and return once that would survive a power cut.

    With `is_new`, a file that does not exist yet is named before it is synced. The disk then
    commits once instead of twice, and a power cut in between may leave it empty.
    """
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            is_named = is_new and _link(draft, path)
            try:
                os.fsync(file.fileno())
            except OSError:
                if is_named and os.fstat(file.fileno()).st_nlink:  # No other has replaced it.
                    path.unlink()
                raise
        if not is_named:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _link(draft: Path, path: Path) -> bool:
    """Give the draft its name, unless that exists. A rename could replace a synced file."""
    try:
        os.link(draft, path)
    except OSError:
        return False
    draft.unlink()
    return True


def create_once(path: Path, data: bytes) -> None:
    """Write a file whole, unless another process was first."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    write_durably(draft, data)
    try:
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        draft.unlink()


@dataclass(frozen=True)
class Blobs:
    folder: Path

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
