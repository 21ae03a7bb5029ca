"""Stores the head and the tail of a command's output, with secrets masked."""

import os

from . import records
from .masking import Masker


class OutputRecorder:
    def __init__(self, directory: str, kept_bytes: int, secrets: tuple[str, ...]) -> None:
        self.received = self.stored = 0
        self._masker = Masker(secrets)
        self._tail_path = f"{directory}/{records.TAIL}"
        appending = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._head = records.open_private(f"{directory}/{records.HEAD}", appending)
        self._head_room = kept_bytes // 2
        self._tail = bytearray()
        self._tail_size = kept_bytes - self._head_room
        self._left_out = 0
        self._is_saved = True

    def add(self, chunk: bytes, *, last: bool = False) -> None:
        self.received += len(chunk)
        data = self._masker.feed(chunk, last=last)
        if rest := data[self._extend_head(data) :]:
            self._tail += rest
            excess = max(0, len(self._tail) - self._tail_size)
            del self._tail[:excess]
            self._left_out += excess
            self._is_saved = False

    def save(self, *, durable: bool = False) -> None:
        if self._tail and (durable or not self._is_saved):
            gap = b"\n[%d bytes left out]\n" % self._left_out if self._left_out else b""
            records.replace(self._tail_path, gap + self._tail, durable=durable)
            self._is_saved = True
        if durable and self.received:
            records.sync_file(self._head)

    def close(self) -> None:
        os.close(self._head)

    def _extend_head(self, data: bytes) -> int:
        """Append what fits to the head. After a short write, all later output goes to the tail."""
        try:
            written = os.write(self._head, data[: self._head_room])
        except OSError:
            written = 0
        self.stored += written
        self._head_room = self._head_room - written if written == len(data) else 0
        return written
