"""Reads a file, a picture or a folder."""

import io
import os
import stat
from pathlib import Path

from events.decoding import SAMPLE_BYTES, encoding_of, is_binary

from .access import Filesystem, refusing
from .paging import page, page_stream
from .pictures import Picture, load_picture, looks_like_picture
from .refusal import FileRefused


def read_file(
    files: Filesystem,
    path: Path,
    *,
    offset: int = 1,
    limit: int | None = None,
    find: str | None = None,
    max_chars: int,
) -> str | Picture:
    with refusing(path), files.open_entry(files.readable_path(path)) as entry:
        status = os.fstat(entry)
        if stat.S_ISDIR(status.st_mode):
            return page(_listing(entry), offset=offset, limit=limit, find=find, max_chars=max_chars)
        sample = os.pread(entry, SAMPLE_BYTES, 0)
        with open(entry, "rb", closefd=False) as file:
            if looks_like_picture(sample) and (picture := load_picture(file)):
                return picture
            encoding = encoding_of(sample)
            if is_binary(encoding.decode(sample)):
                kind = "a damaged or enormous image" if looks_like_picture(sample) else "binary"
                raise FileRefused(
                    f"{path} is {kind} ({status.st_size:,} bytes). "
                    "Examine it with a command such as file, od or strings."
                )
            file.seek(len(encoding.mark))
            with io.TextIOWrapper(file, encoding.codec, errors="replace") as text:
                return page_stream(text, offset=offset, limit=limit, find=find, max_chars=max_chars)


def _listing(folder: int) -> str:
    with os.scandir(folder) as entries:
        names = (entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries)
        return "\n".join(sorted(names))
