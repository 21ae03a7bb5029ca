"""The layout of PERENNIAL_HOME."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from events.errors import InputError, NewerFormatError
from events.store.blobs import Blobs, create_once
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
    """Where one run's files are. The names on disk are a stored format."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.blobs = Blobs(root / "blobs")
        self.repository = root / "repository.git"
        self.workspaces = root / "seats"
        self.commands_dir = root / "jobs"
        self.workbench = root / "workbench"
        self.cache = root / "cache"
        self.installs = root / "installs"
        self.search_index = root / "index"
        self.html_report = root / "report.html"
        self.archive = root / "log.jsonl"

    def create(self) -> None:
        self.root.mkdir(mode=0o700, parents=True)
        self.blobs.folder.mkdir()
        self.workbench.mkdir()


@dataclass(frozen=True)
class Home:
    root: Path

    def run(self, run: str) -> RunFiles:
        return RunFiles(self.root / "runs" / run)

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
