"""The layout of PERENNIAL_HOME."""

import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from events.errors import InputError, NewerFormatError
from events.store.blobs import Blobs
from events.store.durable import create_once, replacing, sync_path
from events.store.objects import ObjectStore
from events.text import name_of
from events.vocabulary import FORMAT

# Not under $TMPDIR: every shell must find the same folder, and a socket's path must be short.
RUNTIME = Path(f"/tmp/perennial-{os.getuid()}")


def runtime_folder() -> Path:
    """The local folder for sockets and locks. The home will not do: several hosts may mount it."""
    RUNTIME.mkdir(mode=0o700, exist_ok=True)
    status = RUNTIME.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise InputError(f"{RUNTIME} is not private to you. Remove it.")
    return RUNTIME


class Identity(Struct, frozen=True):
    id: str
    format: int


class RunFiles:
    """Where one run's files are. The names are a stored format, on disk and in an object store."""

    def __init__(self, root: Path, store: ObjectStore | None = None) -> None:
        self.root, self.store = root, store
        self.blobs = Blobs(root / "blobs")
        self.repository = root / "repository.git"
        self.packs = root / "packs"  # Only in an object store.
        self.workspaces = root / "seats"
        self.commands_dir = root / "jobs"
        self.workbench = root / "workbench"
        self.cache = root / "cache"
        self.installs = root / "installs"
        self.search_index = root / "index"
        self.html_report = root / "report.html"
        self.markdown_report = root / "report.md"
        self.patches = root / "saved"
        self.trash = root / "trash"
        self.archive = root / "log.jsonl"

    def create(self) -> None:
        self.root.mkdir(mode=0o700, parents=True)
        self.blobs.folder.mkdir()
        self.workbench.mkdir()
        sync_path(self.root.parent)
        sync_path(self.root)

    def key(self, path: Path) -> str:
        return (Path("runs", self.root.name) / path.relative_to(self.root)).as_posix()

    def upload(self, path: Path) -> None:
        """Copy a file to the object store, if there is one. This blocks."""
        if self.store:
            self.store.put(self.key(path), path)

    def download(self, path: Path) -> bool:
        """Replace a file with the object store's, if there is such a one. This blocks."""
        with suppress(FileNotFoundError):
            if self.store:
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    if not self.store.get(self.key(path), file):
                        raise FileNotFoundError(path)
                return True
        return False

    def stored(self, folder: Path) -> dict[Path, int]:
        """The size of each file that the object store has below a folder. This blocks."""
        sizes = self.store.sizes(self.key(folder)) if self.store else {}
        return {self.root.joinpath(*key.split("/")[2:]): size for key, size in sizes.items()}

    def delete_stored(self, paths: Iterable[Path]) -> None:
        if self.store and (keys := [*map(self.key, paths)]):
            self.store.delete(keys)


@dataclass(frozen=True)
class Home:
    root: Path
    store: ObjectStore | None = None  # Without one, the home itself is the store.

    @property
    def runs(self) -> Path:
        """The folder of all runs. A store's cache has its own, so that it is safe to empty."""
        if self.store:
            return self.root / "cached" / name_of(self.store.url.address.encode())[:8]
        return self.root / "runs"

    def run(self, run: str) -> RunFiles:
        return RunFiles(self.runs / run, self.store)

    def identify(self) -> Identity:
        """Create the home if it is new, and return its unique id."""
        path = self.root / "home.json"
        try:
            if not path.exists():
                self.root.mkdir(parents=True, exist_ok=True)
                self.root.chmod(0o700)
                create_once(path, msgspec.json.encode(Identity(secrets.token_hex(8), FORMAT)))
            identity = msgspec.json.decode(path.read_bytes(), type=Identity)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(
                f"Cannot use {self.root} as the home ({error}). "
                "Set PERENNIAL_HOME to a folder that you can write."
            ) from error
        if identity.format > FORMAT:
            raise NewerFormatError(f"The home {self.root}")
        return identity
