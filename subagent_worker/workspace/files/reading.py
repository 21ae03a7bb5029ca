"""Reads a text file, an image or a folder listing for the `read` tool."""

import io
import os
import stat
from pathlib import Path

from events.decoding import SAMPLE_BYTES, encoding_of, is_binary
from subagent_worker.refusal import Refused
from subagent_worker.workspace.files.access import Filesystem, refusing
from subagent_worker.workspace.files.images import EncodedImage, load_image, looks_like_image
from subagent_worker.workspace.files.paging import page


def read_file(
    files: Filesystem,
    path: Path,
    *,
    offset: int = 1,
    limit: int | None = None,
    find: str | None = None,
    max_chars: int,
) -> str | EncodedImage:
    with refusing(path), files.open_entry(files.readable_path(path)) as entry:
        status = os.fstat(entry)
        if stat.S_ISDIR(status.st_mode):
            return page(_listing(entry), offset=offset, limit=limit, find=find, max_chars=max_chars)
        sample = os.pread(entry, SAMPLE_BYTES, 0)
        with open(entry, "rb", closefd=False) as file:
            if looks_like_image(sample) and (image := load_image(file)):
                return image
            encoding = encoding_of(sample)
            if is_binary(encoding.decode(sample)):
                kind = "a damaged or enormous image" if looks_like_image(sample) else "binary"
                raise Refused(
                    f"{path} is {kind} ({status.st_size:,} bytes). "
                    "Examine it with a command such as file, od or strings."
                )
            file.seek(len(encoding.mark))
            with io.TextIOWrapper(file, encoding.codec, errors="replace") as text:
                return page(text, offset=offset, limit=limit, find=find, max_chars=max_chars)


def _listing(folder: int) -> str:
    with os.scandir(folder) as entries:
        names = (f"{e.name}/" if e.is_dir(follow_symlinks=False) else e.name for e in entries)
        return "\n".join(sorted(names))
