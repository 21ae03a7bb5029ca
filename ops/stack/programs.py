"""The programs that perennial runs: from PATH if new enough, else conda-forge's build."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from events.errors import UsageError
from ops.settings.loading import xdg


class Program(NamedTuple):
    package: str
    names: tuple[str, ...]
    oldest: tuple[int, int]


REDIS = Program("redis-server", ("redis-server", "valkey-server"), (7, 0))
BUBBLEWRAP = Program("bubblewrap", ("bwrap",), (0, 6))
GIT = Program("git", ("git",), (2, 38))


def find(program: Program) -> str:
    for name in program.names:
        if (path := shutil.which(name)) and _version(path) >= program.oldest:
            return path
    prefix = xdg(os.environ, "XDG_CACHE_HOME", ".cache") / "perennial" / program.package
    if not (prefix / ".complete").exists():
        _fetch(program, prefix)
    return str(prefix / "bin" / program.names[0])


def put_git_on_path() -> None:
    git = find(GIT)
    if git != shutil.which("git"):
        os.environ["PATH"] = os.pathsep.join([str(Path(git).parent), *os.get_exec_path()])


def _version(path: str) -> tuple[int, ...]:
    try:
        said = subprocess.run(
            [path, "--version"], capture_output=True, text=True, timeout=10
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ()
    found = re.search(r"(\d+)\.(\d+)", said)
    return tuple(map(int, found.groups())) if found else ()


def _fetch(program: Program, prefix: Path) -> None:
    wanted = f"{program.package} >={'.'.join(map(str, program.oldest))}"
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (prefix / ".complete").exists():
                return
            print(f"Fetching {program.package} from conda-forge into {prefix}", file=sys.stderr)
            with ThreadPoolExecutor(1) as thread:  # The caller's may run an event loop.
                thread.submit(asyncio.run, _install(wanted, prefix)).result()
            (prefix / ".complete").touch()
    except Exception as error:  # rattler's errors share no base class.
        cause = " ".join(str(error).split())[:200]
        raise UsageError(
            f"{wanted} is not on PATH, and fetching it failed ({cause}). "
            "Install it with your package manager."
        ) from error


async def _install(wanted: str, prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [wanted], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False, execute_link_scripts=False)
