"""Finds a sandbox that works here, by trying it."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from events.errors import PerennialError, UsageError

from . import seatbelt
from .job import Job
from .kinds import Kind, Sandbox
from .shell import Limits, Shell
from .supervisor.confinement import OLDEST_ABI, landlock_abi
from .walls import Walls

_KINDS: tuple[Kind, ...] = get_args(Kind)
_NATIVE: dict[str, tuple[Kind, ...]] = {
    "linux": ("bubblewrap", "landlock"),
    "darwin": ("seatbelt",),
}
_TRIAL = "echo > ../outside; read -r line < ../hidden && echo > leaked; echo > inside"


def choose_sandbox(
    find_bwrap: Callable[[], str], preferred: str = "auto"
) -> tuple[Sandbox, list[str]]:
    """The first sandbox that works, or the kind "none"; and why those before it did not."""
    if preferred not in ("auto", *_KINDS):
        raise UsageError(f"There is no sandbox {preferred!r}. Use auto, {', '.join(_KINDS)}.")
    named = tuple(kind for kind in _KINDS if kind == preferred)
    reasons: list[str] = []
    for kind in named or _NATIVE.get(sys.platform, ()):
        try:
            return probe(kind, find_bwrap), reasons
        except UsageError as error:
            reasons.append(str(error))
    return Sandbox("none"), reasons


def probe(kind: Kind, find_bwrap: Callable[[], str]) -> Sandbox:
    """Run a command that tries the walls. Raises `UsageError` unless it works and they hold."""
    if kind == "none":
        return Sandbox("none")
    try:
        sandbox = _locate(kind, find_bwrap)
        with tempfile.TemporaryDirectory(prefix="perennial-probe-") as folder:
            _try_walls(sandbox, Path(folder))
    except (OSError, PerennialError) as error:
        raise UsageError(f"{kind} does not work here: {error}") from error
    return sandbox


def _locate(kind: Kind, find_bwrap: Callable[[], str]) -> Sandbox:
    if kind not in _NATIVE.get(sys.platform, ()):
        raise UsageError(f"it does not exist on {sys.platform}")
    if kind == "bubblewrap":
        return Sandbox(kind, find_bwrap())
    if kind == "seatbelt":
        return Sandbox(kind, seatbelt.PROGRAM)
    if (abi := landlock_abi()) < OLDEST_ABI:
        raise UsageError("it needs Linux 6.2 or later, with Landlock switched on")
    return Sandbox(kind, abi=abi)


def _try_walls(sandbox: Sandbox, folder: Path) -> None:
    work, hidden = folder / "work", folder / "hidden"
    hidden.write_text("secret\n")
    shell = Shell(
        sandbox, Walls(hidden=(hidden,)), work, work, folder / "cache", {"HOME": str(work)}
    )
    job = Job(folder / "job")
    job.prepare()
    shell.launch(job, _TRIAL, Limits(seconds=20), keep_children=False)
    while (outcome := job.outcome()) is None:
        time.sleep(0.002)
    if not (work / "inside").exists():
        raise UsageError(" ".join(job.output().split()) or f"a trial command {outcome.ending}")
    if (folder / "outside").exists():
        raise UsageError("a write outside the walls succeeded")
    if (work / "leaked").exists():
        raise UsageError("a hidden file could be read")
