"""Installs the package managers that cases need, and names the programs that it cannot."""

import fcntl
import shutil
from pathlib import Path

from benchmarks.replay.cache import emptied
from benchmarks.replay.shell import ReplayError

_FROM_PYPI = {"uv": "0.13.15", "poetry": "2.5.3", "tox": "4.71.1"}
_FROM_NPM = {"pnpm": "10.33.0", "yarn": "1.22.22"}


def provide(shell, cache, needs):
    """Each need is a program, or the absolute path of a file."""
    installable = _FROM_PYPI | _FROM_NPM
    wanted = [("npm" if need in _FROM_NPM else "python3") for need in needs if need in installable]
    wanted += [need for need in needs if need not in installable]
    if missing := sorted({need for need in wanted if not _is_present(shell, need)}):
        raise ReplayError(f"this machine lacks {', '.join(missing)}")
    with (cache.tools / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two benchmarks may share the cache.
        for need in needs:
            if need in installable and not (cache.tools / "bin" / need).exists():
                _install(shell, cache, need)


def _is_present(shell, need):
    if Path(need).is_absolute():
        return Path(need).exists()
    return shutil.which(need, path=shell.environment["PATH"]) is not None


def _install(shell, cache, name):
    folder = emptied(cache.tools / name)
    if name in _FROM_PYPI:
        shell.output(folder, "python3", "-m", "venv", folder)
        shell.output(folder, folder / "bin" / "pip", "install", f"{name}=={_FROM_PYPI[name]}")
        program = folder / "bin" / name
    else:
        shell.output(folder, "npm", "install", "--prefix", folder, f"{name}@{_FROM_NPM[name]}")
        program = folder / "node_modules" / ".bin" / name
    # The link comes last, so an interrupted install is done again.
    (cache.tools / "bin").mkdir(exist_ok=True)
    (cache.tools / "bin" / name).symlink_to(program)
