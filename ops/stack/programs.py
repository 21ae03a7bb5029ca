"""Finds Redis, git and the sandbox's programs: on PATH if new enough, else from conda-forge."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from events.errors import InputError
from ops.settings.loading import xdg


class Program(NamedTuple):
    package: str
    names: tuple[str, ...]
    oldest: tuple[int, int]
    below: str = ""  # A version of the package that is too new.


REDIS = Program("redis-server", ("redis-server", "valkey-server"), (7, 0))
BUBBLEWRAP = Program("bubblewrap", ("bwrap",), (0, 6))
BUBBLEWRAP_WITH_OVERLAYS = Program("bubblewrap", ("bwrap",), (0, 11))
PASTA = Program("passt", ("pasta",), (2024, 11))
GIT = Program("git", ("git",), (2, 38))

_RETRY_SECONDS = 86_400


def find(program: Program, *, fetch: bool = True) -> str:
    for name in program.names:
        if (path := shutil.which(name)) and _version(path) >= program.oldest:
            return path
    prefix = cache_folder() / program.package
    if not (prefix / ".complete").exists():
        if not fetch:
            raise InputError(f"{program.package} is not on PATH. Install it.")
        _fetch(program, prefix)
    return str(prefix / "bin" / program.names[0])


def find_optional(program: Program) -> str:
    """Like `find`, but a failed download is not tried again for a day: it would slow each start."""
    failure = cache_folder() / f"{program.package}.failed"
    is_recent = failure.exists() and time.time() - failure.stat().st_mtime < _RETRY_SECONDS
    try:
        return find(program, fetch=not is_recent)
    except InputError:
        with suppress(OSError):
            if not is_recent:
                failure.touch()
        raise


def put_git_on_path() -> None:
    git = find(GIT)
    if git != shutil.which("git"):
        os.environ["PATH"] = os.pathsep.join([str(Path(git).parent), *os.get_exec_path()])


def cache_folder() -> Path:
    return xdg(os.environ, "XDG_CACHE_HOME", ".cache") / "perennial"


def _version(path: str) -> tuple[int, ...]:
    try:
        return _version_as_of(path, Path(path).stat().st_ctime_ns)
    except (OSError, subprocess.TimeoutExpired):
        return ()


@cache
def _version_as_of(path: str, _changed_at: int) -> tuple[int, ...]:
    done = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=10)
    # pasta's version is a date, as in 2025_06_11 or 0.0~git20250611.
    date = re.match(r"pasta \S*?(20\d\d)_?(\d\d)", done.stdout)
    found = date or re.search(r"(\d+)\.(\d+)", done.stdout)
    return tuple(map(int, found.groups())) if found else ()


def _fetch(program: Program, prefix: Path) -> None:
    wanted = f"{program.package} >={'.'.join(map(str, program.oldest))}"
    wanted += f",<{program.below}" if program.below else ""
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (prefix / ".complete").exists():
                return
            print(f"Fetching {program.package} from conda-forge into {prefix}", file=sys.stderr)
            with ThreadPoolExecutor(1) as thread:  # This thread may already run an event loop.
                thread.submit(asyncio.run, _install(wanted, prefix)).result()
            (prefix / ".complete").touch()
    except Exception as error:  # rattler's errors share no base class.
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{wanted} is not on PATH, and fetching it failed ({cause}). "
            "Install it with your package manager."
        ) from error


async def _install(wanted: str, prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [wanted], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False, execute_link_scripts=False)
