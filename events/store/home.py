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


@dataclass(frozen=True)
class RunFiles:
    root: Path

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.root / "blobs")

    @property
    def repository(self) -> Path:
        return self.root / "repository.git"

    @property
    def workspaces(self) -> Path:
        return self.root / "seats"

    @property
    def commands_dir(self) -> Path:
        return self.root / "jobs"

    @property
    def workbench(self) -> Path:
        return self.root / "workbench"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def installs(self) -> Path:
        return self.root / "installs"

    @property
    def html_report(self) -> Path:
        return self.root / "report.html"

    @property
    def archive(self) -> Path:
        return self.root / "log.jsonl"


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
