"""Records the person's approval of a repository's risky settings, which are ignored until then."""

import subprocess
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from events.store.home import Home
from events.text import name_of


class TrustRequest(Struct, frozen=True):
    """A file's risky values. An approval covers exactly these values in exactly this file."""

    path: str
    values: dict[str, Any]

    def describe(self) -> str:
        lines = [f"  {k} = {msgspec.json.encode(v).decode()}" for k, v in self.values.items()]
        return "\n".join([f"{self.path} asks for:", *lines])


def is_approved(home: Home, request: TrustRequest) -> bool:
    return not request.values or _approval_file(home, request).exists()


def approve(home: Home, request: TrustRequest) -> None:
    home.identify()
    path = _approval_file(home, request)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"{request.path}\n")


def is_untracked(path: Path) -> bool:
    """Whether git does not track the file, so it is the person's own and came with no clone."""
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "--", path.name]
    try:
        listing = subprocess.run(command, cwd=path.parent, capture_output=True)
    except OSError:
        return False
    return listing.returncode == 0 and not listing.stdout and not path.is_symlink()


def _approval_file(home: Home, request: TrustRequest) -> Path:
    return home.root / "trusted" / name_of(msgspec.json.encode(request, order="sorted"))
