"""Finds a sandbox that works here, and what it can do, by trying it."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args

from msgspec import structs

from events.errors import PerennialError, UsageError

from . import seatbelt
from .job import stop_jobs
from .kinds import Kind, Sandbox
from .shell import Limits, Shell
from .supervisor.confinement import OLDEST_ABI, landlock_abi
from .walls import Mount, Walls

_KINDS: tuple[Kind, ...] = get_args(Kind)
_NATIVE: dict[str, tuple[Kind, ...]] = {
    "linux": ("bubblewrap", "landlock"),
    "darwin": ("seatbelt",),
}
_TRIAL = "echo > ../outside; read -r line < ../hidden && echo > leaked; echo > inside"


class Programs(NamedTuple):
    """Each returns a program's path, which may take a download, or raises `PerennialError`."""

    bubblewrap: Callable[[], str]
    bubblewrap_with_overlays: Callable[[], str] | None = None
    pasta: Callable[[], str] | None = None


def choose_sandbox(
    programs: Programs, storage: Path, preferred: str = "auto"
) -> tuple[Sandbox, list[str]]:
    """The first sandbox that works, or the kind "none"; and why those before it did not.

    `storage` is a folder on the disk that will receive the sandbox's writes.
    """
    if preferred not in ("auto", *_KINDS):
        raise UsageError(f"There is no sandbox {preferred!r}. Use auto, {', '.join(_KINDS)}.")
    named = tuple(kind for kind in _KINDS if kind == preferred)
    reasons: list[str] = []
    for kind in named or _NATIVE.get(sys.platform, ()):
        try:
            return probe(kind, programs, storage), reasons
        except UsageError as error:
            reasons.append(str(error))
    return Sandbox("none"), reasons


def probe(kind: Kind, programs: Programs, storage: Path) -> Sandbox:
    """The most that works of this kind. Raises `UsageError` if it does not, or a wall gives."""
    if kind == "none":
        return Sandbox("none")
    try:
        if kind not in _NATIVE.get(sys.platform, ()):
            raise UsageError(f"it does not exist on {sys.platform}")
        if kind == "bubblewrap":
            return _best_bubblewrap(programs, storage)
        if kind == "seatbelt":
            return _tried(Sandbox(kind, seatbelt.PROGRAM), storage)
        if (abi := landlock_abi()) < OLDEST_ABI:
            raise UsageError("it needs Linux 6.2 or later, with Landlock switched on")
        return _tried(Sandbox(kind, abi=abi), storage)
    except (OSError, PerennialError) as error:
        raise UsageError(f"{kind} does not work here: {error}") from error


def _best_bubblewrap(programs: Programs, storage: Path) -> Sandbox:
    pasta = ""
    with suppress(PerennialError):
        if programs.pasta and os.access("/dev/net/tun", os.R_OK | os.W_OK):
            pasta = programs.pasta()

    def with_pasta_if_it_works(sandbox: Sandbox) -> Sandbox:
        with suppress(OSError, PerennialError):
            if pasta:
                return _tried(structs.replace(sandbox, pasta=pasta), storage)
        return _tried(sandbox, storage)

    with suppress(OSError, PerennialError):
        if find := programs.bubblewrap_with_overlays:
            return with_pasta_if_it_works(Sandbox("bubblewrap", find(), overlays=True))
    return with_pasta_if_it_works(Sandbox("bubblewrap", programs.bubblewrap()))


def _tried(sandbox: Sandbox, storage: Path) -> Sandbox:
    with tempfile.TemporaryDirectory(".tmp", "probe-", storage, True) as folder:
        asyncio.run(_try_walls(sandbox, Path(folder).resolve()))
    return sandbox


async def _try_walls(sandbox: Sandbox, folder: Path) -> None:
    work, hidden, lower, jobs = (folder / name for name in ("work", "hidden", "lower", "jobs"))
    work.mkdir()
    lower.mkdir()
    hidden.write_text("secret\n")
    mounts = (Mount(lower, folder / "upper", (lower,)),) if sandbox.overlays else ()
    walls = Walls((work,), (), (hidden,), network=True, mounts=mounts)
    try:
        shell = Shell(sandbox, walls, work, {}, jobs, fence=folder)
        job = await shell.start(jobs / "trial", _TRIAL, Limits(seconds=20))
        await job.wait(30)
    finally:
        await stop_jobs(jobs)
    if not (work / "inside").exists():
        raise UsageError(" ".join(job.output().split()) or "a trial command did not run")
    if (folder / "outside").exists():
        raise UsageError("a write outside the walls succeeded")
    if (work / "leaked").exists():
        raise UsageError("a hidden file could be read")
