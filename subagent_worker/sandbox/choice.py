"""Chooses a sandbox and detects its features by running a test command in each candidate."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args

from msgspec import structs

from events.errors import InputError, ReportableError
from subagent_worker.sandbox import seatbelt
from subagent_worker.sandbox.kinds import Kind, Sandbox
from subagent_worker.sandbox.policy import AccessPolicy, Mount
from subagent_worker.sandbox.shell import Limits, Shell
from subagent_worker.sandbox.shell_command import stop_commands
from subagent_worker.sandbox.supervisor.confinement import OLDEST_ABI, landlock_abi

_KINDS: tuple[Kind, ...] = get_args(Kind)
_NATIVE: dict[str, tuple[Kind, ...]] = {
    "linux": ("bubblewrap", "landlock"),
    "darwin": ("seatbelt",),
}
_TEST_COMMAND = "echo > ../outside; read -r line < ../hidden && echo > leaked; echo > inside"


class Programs(NamedTuple):
    """Functions that return a helper's path. They may download it, or raise `ReportableError`."""

    bubblewrap: Callable[[], str]
    bubblewrap_with_overlays: Callable[[], str] | None = None
    pasta: Callable[[], str] | None = None


def choose_sandbox(
    programs: Programs, storage: Path, preferred: str = "auto"
) -> tuple[Sandbox, list[str]]:
    """Return the first sandbox that works (or kind "none"), and why the earlier ones failed.

    `storage` is a folder on the disk that will receive the sandbox's writes.
    """
    if preferred not in ("auto", *_KINDS):
        raise InputError(f"There is no sandbox {preferred!r}. Use auto, {', '.join(_KINDS)}.")
    named = tuple(kind for kind in _KINDS if kind == preferred)
    reasons: list[str] = []
    for kind in named or _NATIVE.get(sys.platform, ()):
        try:
            return probe(kind, programs, storage), reasons
        except InputError as error:
            reasons.append(str(error))
    return Sandbox("none"), reasons


def probe(kind: Kind, programs: Programs, storage: Path) -> Sandbox:
    """Return this kind with every feature that works. Raise `InputError` if it fails or leaks."""
    if kind == "none":
        return Sandbox("none")
    try:
        if kind not in _NATIVE.get(sys.platform, ()):
            raise InputError(f"it does not exist on {sys.platform}")
        if kind == "bubblewrap":
            return _best_bubblewrap(programs, storage)
        if kind == "seatbelt":
            return _verified(Sandbox(kind, seatbelt.PROGRAM), storage)
        if (abi := landlock_abi()) < OLDEST_ABI:
            raise InputError("it needs Linux 6.2 or later, with Landlock switched on")
        return _verified(Sandbox(kind, abi=abi), storage)
    except (OSError, ReportableError) as error:
        raise InputError(f"{kind} does not work here: {error}") from error


def _best_bubblewrap(programs: Programs, storage: Path) -> Sandbox:
    pasta = ""
    with suppress(ReportableError):
        if programs.pasta and os.access("/dev/net/tun", os.R_OK | os.W_OK):
            pasta = programs.pasta()

    def with_pasta_if_it_works(sandbox: Sandbox) -> Sandbox:
        with suppress(OSError, ReportableError):
            if pasta:
                return _verified(structs.replace(sandbox, pasta=pasta), storage)
        return _verified(sandbox, storage)

    with suppress(OSError, ReportableError):
        if find := programs.bubblewrap_with_overlays:
            return with_pasta_if_it_works(Sandbox("bubblewrap", find(), overlays=True))
    return with_pasta_if_it_works(Sandbox("bubblewrap", programs.bubblewrap()))


def _verified(sandbox: Sandbox, storage: Path) -> Sandbox:
    with tempfile.TemporaryDirectory(".tmp", "probe-", storage, True) as folder:
        asyncio.run(_test_confinement(sandbox, Path(folder).resolve()))
    return sandbox


async def _test_confinement(sandbox: Sandbox, folder: Path) -> None:
    work, hidden, lower = folder / "work", folder / "hidden", folder / "lower"
    commands_dir = folder / "jobs"
    work.mkdir()
    lower.mkdir()
    hidden.write_text("secret\n")
    mounts = (Mount(lower, folder / "upper", (lower,)),) if sandbox.overlays else ()
    policy = AccessPolicy((work,), (), (hidden,), network=True, mounts=mounts)
    try:
        shell = Shell(sandbox, policy, work, {}, commands_dir, fence=folder)
        command = await shell.start(commands_dir / "trial", _TEST_COMMAND, Limits(seconds=20))
        await command.wait(30)
    finally:
        await stop_commands(commands_dir)
    if not (work / "inside").exists():
        raise InputError(" ".join(command.output().split()) or "a test command did not run")
    if (folder / "outside").exists():
        raise InputError("a write outside the sandbox succeeded")
    if (work / "leaked").exists():
        raise InputError("a hidden file could be read")
