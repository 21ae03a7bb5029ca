"""Recovers the private Redis's append-only file after a write to it was torn, as by a power cut.

Redis syncs each write before it answers, so nobody was told that the torn one had been stored.
"""

import re
import shlex
import subprocess
from pathlib import Path

from events.errors import InputError
from events.store.durable import sync, write_durably
from events.store.home import Home
from events.text import name_of
from ops.stack.locks import data_folder

# More than this is not one write. An event takes about ten commands.
MOST_BYTES, MOST_COMMANDS = 2**20, 128

_COMMAND = re.compile(rb"\*\d+\r\n\$\d+\r\n")
_CHECKED = re.compile(r"filename=(\S+), size=\d+, ok_up_to=(\d+)")


def is_one_write(tail: bytes) -> bool:
    return len(tail) <= MOST_BYTES and len(_COMMAND.findall(tail)) <= MOST_COMMANDS


def cut_torn_end(home: Home, server: str) -> str | None:
    """Move a torn end to a file of its own, and return a line that says so. None if there is none.

    Redis must not be running. Damage further back is refused, and nothing is changed.
    """
    checked = _check(_folder(home), server)
    if checked is None:
        return None
    path, whole = checked
    with path.open("r+b") as file:
        file.seek(whole)
        tail = file.read(MOST_BYTES + 1)
        if not tail:
            return None
        if not is_one_write(tail):
            raise InputError(
                f"Redis's file {path} is damaged at byte {whole:,} of {path.stat().st_size:,}, "
                "which is more than a torn last write. Nothing was changed. Restore the home from "
                "a back-up. Or copy that file, and give up all that follows the damage with: "
                f"truncate -s {whole} {shlex.quote(str(path))}"
            )
        kept = path.with_name(f"torn-{name_of(tail)[:12]}")
        write_durably(kept, tail)
        file.truncate(whole)
        sync(file.fileno())
    return (
        "Redis's last write was torn, as by a power cut. "
        f"Its {len(tail):,} bytes were cut off, and are kept in {kept}."
    )


def delete_torn_ends(home: Home) -> None:
    """For a purge. All of them go, since a fragment need not name the run that it quotes."""
    for path in _folder(home).glob("torn-*"):
        path.unlink(missing_ok=True)


def _folder(home: Home) -> Path:
    return data_folder(home) / "appendonlydir"


def _check(folder: Path, server: str) -> tuple[Path, int] | None:
    """The file that was written last, and how much of it is whole. None if an earlier is not."""
    manifest = folder / "appendonly.aof.manifest"
    if not manifest.exists():
        return None
    # The server is its own checker under this name. Without --fix it changes nothing.
    checker = subprocess.run(
        ["redis-check-aof", manifest], executable=server, capture_output=True, errors="replace"
    )
    whole = dict(_CHECKED.findall(checker.stdout))
    parts = re.findall(r"file (\S+) seq \d+ type i", manifest.read_text(errors="replace"))
    return (folder / parts[-1], int(whole[parts[-1]])) if parts and parts[-1] in whole else None
