"""Computes a file's new content for a write or an edit, without changing the file."""

import os
import stat
from pathlib import Path

from msgspec import Struct

from events.decoding import Encoding, encoding_of, is_binary
from events.text import well_formed
from subagent_worker.refusal import Refused
from subagent_worker.workspace.files.access import Filesystem, refusing
from subagent_worker.workspace.files.replacing import line_at, newline_of, replace, with_newlines

_LARGEST_BYTES = 32 << 20


class Change(Struct, frozen=True):
    path: Path  # With symlinks resolved.
    summary: str
    data: bytes
    mode: int = 0o644
    owner: tuple[int, int] | None = None


class _Original(Struct, frozen=True):
    status: os.stat_result
    encoding: Encoding | None  # None if the file is not text.
    text: str = ""
    is_exact: bool = True  # Whether the text, encoded again, gives the same bytes.


def plan_write(files: Filesystem, path: Path, content: str) -> Change:
    """Plan a write. A file keeps its encoding, line endings, final newline, mode and owner."""
    path = files.writable_path(path)
    size = _count(len(content.splitlines()), "line")
    with refusing(path):
        try:
            original = _load(files, path)
        except FileNotFoundError:
            summary = well_formed(f"Created {path} ({size}).")
            return Change(path, summary, _encode(content, Encoding()))
    if "\n" in original.text:
        content = with_newlines(content, newline_of(original.text))
    if original.encoding and original.encoding.mark:
        content = content.removeprefix("\ufeff")
    return _revision(path, f"Rewrote {path} ({size}).", content, original)


def plan_edit(files: Filesystem, path: Path, old: str, new: str, *, every: bool = False) -> Change:
    """Plan to replace the only occurrence of `old`, or `every` one. Other bytes do not change."""
    path = files.writable_path(path)
    with refusing(path):
        original = _load(files, path)
    if original.encoding is None:
        raise Refused(f"{path} is binary or too large to edit. Change it with a command.")
    if not original.is_exact:
        raise Refused(
            f"{path} has bytes that its encoding, {original.encoding.codec}, would not keep. "
            "Change it with a command."
        )
    text, starts = replace(original.text, old, new, every=every)
    where = f"{_count(len(starts), 'place')}, from line {line_at(original.text, starts[0])}"
    return _revision(path, f"Edited {path} ({where}).", text, original)


def _load(files: Filesystem, path: Path) -> _Original:
    with files.open_entry(path) as entry, open(entry, "rb", closefd=False) as file:
        status = os.fstat(entry)
        if status.st_size > _LARGEST_BYTES:
            return _Original(status, None)
        data = file.read(_LARGEST_BYTES)
    encoding = encoding_of(data)
    if is_binary(text := encoding.decode(data)):
        return _Original(status, None)
    is_exact = encoding.mark + text.encode(encoding.codec, "replace") == data
    return _Original(status, encoding, text, is_exact)


def _revision(path: Path, summary: str, text: str, original: _Original) -> Change:
    if text and original.text.endswith("\n") and not text.endswith("\n"):
        text += newline_of(original.text)
    data = _encode(text, original.encoding or Encoding())
    status = original.status
    mode = stat.S_IMODE(status.st_mode) & ~(stat.S_ISUID | stat.S_ISGID)  # Any write clears these.
    return Change(path, well_formed(summary), data, mode, (status.st_uid, status.st_gid))


def _encode(text: str, encoding: Encoding) -> bytes:
    try:
        return encoding.encode(text)
    except UnicodeEncodeError as error:
        raise Refused(
            f"The file's encoding, {encoding.codec}, has no {text[error.start]!a}. "
            "Use another character, or first convert the file with iconv."
        ) from error


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
