"""Writes and reads the archive's zip file."""

import os
import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import msgspec
from msgspec import Struct

from events.errors import NewerFormatError
from events.store.blobs import BLOB_NAME
from events.store.durable import sync, sync_path
from events.store.scratch import scratch_folder
from subagent_worker.refusal import Refused
from subagent_worker.workspace.files.access import Filesystem

FORMAT = 1
MANIFEST, LOG, COMMITS = "manifest.json", "log.jsonl", "commits"
FOLDERS = ("workbench", "saved")

# An archive may unpack to this much, and beyond that to a multiple of its own size.
FREE_BYTES, MAX_RATIO = 64 * 2**20, 100
MAX_MEMBERS = 2_000_000

_ENCRYPTED = 0x1
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)
_MEMBER = re.compile(
    rf"{re.escape(MANIFEST)}|{re.escape(LOG)}|{COMMITS}|blobs/{BLOB_NAME.pattern}"
    rf"|({'|'.join(FOLDERS)})/.+",
    re.DOTALL,
)


class InvalidArchive(Exception):
    """Says what is wrong with an archive."""


class _Versioned(Struct):
    format: int


class _Manifest(_Versioned):
    run: str


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise InvalidArchive(complaint)


def is_inside(path: str) -> bool:
    """Whether a relative path stays below where it starts."""
    return "\0" not in path and not {"", ".", ".."} & set(path.split("/"))


def loose_files(root: Path) -> Iterator[tuple[str, Path]]:
    for top in FOLDERS:
        for folder, folders, names in os.walk(root / top):
            for path in (Path(folder, name) for name in sorted(folders + names)):
                if path.is_symlink() or not path.is_dir():
                    yield str(path.relative_to(root)), path


def pack(output: Path, run: str, parts: Mapping[str, Path], loose: Mapping[str, Path]) -> list[str]:
    """Write the file, whole or not at all. Returns the `loose` files that it could not take."""
    with scratch_folder(output.parent, ".perennial-") as scratch:
        draft = scratch / "archive"
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(MANIFEST, msgspec.json.encode(_Manifest(FORMAT, run)))
            for name, path in parts.items():
                archive.write(path, name)
            left_out = [name for name in loose if not _pack_loose(archive, name, loose[name])]
        draft.chmod(0o600)
        sync_path(draft)
        draft.replace(output)
    sync_path(output.parent)
    return sorted(left_out)


def unpack(source: Path, folder: Path) -> str:
    """Unpack into an empty folder, and return the id that the manifest gives."""
    try:
        with zipfile.ZipFile(source) as archive:
            members = archive.infolist()
            room = min(
                FREE_BYTES + MAX_RATIO * source.stat().st_size, shutil.disk_usage(folder).free
            )
            require(len(members) <= MAX_MEMBERS, "it holds too many files")
            require(sum(each.file_size for each in members) <= room, "it unpacks to too much")
            require(
                {each.compress_type for each in members}
                <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED},
                "it is compressed in an unknown way",
            )
            require(not any(each.flag_bits & _ENCRYPTED for each in members), "it is encrypted")
            require(MANIFEST in archive.namelist(), "it has no manifest")
            manifest = archive.read(MANIFEST)
            if msgspec.json.decode(manifest, type=_Versioned).format > FORMAT:
                raise NewerFormatError(str(source))
            for member in members:
                _unpack_member(archive, member, folder)
            return msgspec.json.decode(manifest, type=_Manifest).run
    except _DAMAGE as error:
        raise InvalidArchive(f"it cannot be unpacked ({error})") from error


def _pack_loose(archive: zipfile.ZipFile, name: str, path: Path) -> bool:
    """Add a file that an agent made. No link is followed, and it is stored uncompressed."""
    with ExitStack() as opened:
        try:
            name.encode()
            host = opened.enter_context(Filesystem.of_host())
            entry = opened.enter_context(host.open_entry(path))
            file = opened.enter_context(os.fdopen(entry, "rb", closefd=False))
        except (OSError, Refused, UnicodeEncodeError):
            return False
        member = zipfile.ZipInfo(name)
        member.external_attr = os.fstat(entry).st_mode << 16
        with archive.open(member, "w", force_zip64=True) as target:
            shutil.copyfileobj(file, target)
    return True


def _unpack_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path) -> None:
    name, mode = member.filename, member.external_attr >> 16
    require(_MEMBER.fullmatch(name) and is_inside(name), f"it holds the stray path {name!r}")
    require(stat.S_IFMT(mode) in (0, stat.S_IFREG), f"{name!r} is not a plain file")
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(member) as content, path.open("xb") as file:
        shutil.copyfileobj(content, file)
        os.fchmod(file.fileno(), 0o700 if mode & stat.S_IXUSR else 0o600)
        file.flush()
        sync(file.fileno())
