"""The folder that makes one worker the owner of a workspace, and says what the workspace holds.

All of the owner's writes go through it, or check for it. A successor renames it, so they fail.
"""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from events.store.durable import write_durably
from events.store.log import ClaimLost
from subagent_worker.workspace.git.checkout import remove

_PREFIX = "desk-"  # Of a fence's name. It is a stored format.
_STAMP_BYTES = 256


class Stamp(Struct, frozen=True):
    """Whose files a workspace holds, after which event, and in which epoch they were written."""

    agent: str
    token: str
    epoch: str


class Fence:
    def __init__(self, workspace: Path, path: Path | None = None) -> None:
        self._workspace = workspace
        self.path = path or workspace / f"{_PREFIX}{secrets.token_hex(6)}"

    @classmethod
    def of(cls, workspace: Path) -> "Fence":
        """The fence of a workspace's present owner, for reading only."""
        in_use = (each.parent for each in workspace.glob(f"{_PREFIX}*/*"))
        return cls(workspace, next(in_use, None))

    def announce(self) -> list[Path]:
        """Create the fence, and return the others. The claim must be confirmed after this."""
        self.path.mkdir(parents=True, exist_ok=True)
        return [each for each in self._workspace.glob(f"{_PREFIX}*") if each != self.path]

    def take(self, others: list[Path]) -> bool:
        """Lock out the owners of the other fences.

        False if one was renamed meanwhile. The caller must then announce and confirm its claim
        again.
        """
        try:
            for other in others:
                if not any(self.path.iterdir()):
                    other.rename(self.path)
                else:
                    shutil.rmtree(other.rename(self.path / other.name), ignore_errors=True)
        except FileNotFoundError:
            return False
        return True

    def require(self) -> None:
        if not self.path.exists():
            raise ClaimLost(self._workspace)

    @property
    def stamp(self) -> Stamp | None:
        """What the workspace holds. None while its files are being replaced, by any worker."""
        try:
            return msgspec.json.decode((self.path / "stamp").read_bytes(), type=Stamp)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def set_stamp(self, stamp: Stamp | None) -> None:
        with suppress(FileNotFoundError):
            if stamp is None:
                (self.path / "stamp").unlink()
            else:
                # In place: ext4 starts a write to disk for a file that is replaced or truncated.
                file = os.open(self.path / "stamp", os.O_WRONLY | os.O_CREAT, 0o600)
                with os.fdopen(file, "wb") as opened:
                    opened.write(msgspec.json.encode(stamp).ljust(_STAMP_BYTES))
        self.require()

    @property
    def folder(self) -> Path:
        """The folder that holds the checkout and all that goes with it."""
        with suppress(FileNotFoundError):
            return self._workspace / (self.path / "folder").read_text()
        return self._workspace

    def abandon_folder(self) -> None:
        """Go on in a new folder. An earlier owner's git may still write to the old one."""
        old = [each for each in self._workspace.iterdir() if not each.name.startswith(_PREFIX)]
        if not (old or any(self.path.iterdir())):
            return
        self.set_stamp(None)
        write_durably(self.path / "folder", secrets.token_hex(4).encode())
        for each in (*(each for each in self.path.iterdir() if each.name != "folder"), *old):
            with suppress(OSError):
                remove(each)
