"""Reads a file, a picture or a folder."""

import io
import os
import stat
from pathlib import Path

from subagent_worker.sandbox.walls import Walls

from .access import open_entry, readable_path, refusing
from .encoding import SAMPLE_BYTES, detect
from .paging import page, page_stream
from .pictures import Picture, load_picture, looks_like_picture
from .refusal import FileRefused


def read_file(
    path: Path,
    walls: Walls,
    *,
    offset: int = 1,
    limit: int | None = None,
    find: str | None = None,
    max_chars: int,
) -> str | Picture:
    with refusing(path), open_entry(readable_path(path, walls)) as entry:
        status = os.fstat(entry)
        if stat.S_ISDIR(status.st_mode):
            return page(_listing(entry), offset=offset, limit=limit, find=find, max_chars=max_chars)
        sample = os.pread(entry, SAMPLE_BYTES, 0)
        with open(entry, "rb", closefd=False) as file:
            if looks_like_picture(sample) and (picture := load_picture(file)):
                return picture
            if (encoding := detect(sample)) is None:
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
