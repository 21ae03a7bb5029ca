"""Installs a commit's dependencies once, from its tracked files, in a sandbox of their own.

The project's own tool does it when a manifest has changed. `setup` does it if, on being watched,
it turns out to write nothing but dependencies. Any other `setup` builds something, and so runs
again in each seat.
"""

import asyncio
import os
import posixpath
import secrets
import shlex
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
from filelock import AsyncFileLock
from msgspec import structs

from events.spec import Role
from events.store.blobs import name_of, write_durably
from events.store.home import runtime_folder
from subagent_worker.layout import Install, files_of, outside_of
from subagent_worker.sandbox import private
from subagent_worker.seat import Seat
from subagent_worker.site import WorkspaceSpec
from subagent_worker.workspace import installers, litter
from subagent_worker.workspace.checkout import remove
from subagent_worker.workspace.relocation import installed_copies

SETUP_SECONDS = 3600.0

# It shares no cache and no workbench, so nothing that an agent wrote can reach it.
_INSTALLER = Role(prompt="", tools=(), writes="copy")
_RECORD = "install.json"
_YARN_FILES = (".pnp.cjs", ".pnp.loader.mjs", ".yarn")


class InstallFailed(Exception):
    """The text is the tool's output."""


async def provide(seat: Seat, commit: str) -> Install | None:
    """What `seat` needs for this commit, or None if the person's own dependencies serve."""
    spec = seat.spec
    script, method = await asyncio.to_thread(lambda: (_script(seat, commit), seat.method))
    if not (script or spec.setup):
        return None
    recipe = name_of(repr((method, script, spec.setup)).encode())
    async with _install_lock(spec):
        if found := await asyncio.to_thread(_find, spec, recipe, commit):
            return found
        blank = Install(secrets.token_hex(4), recipe, commit)
        install = await _by_setup(seat, blank, script) or await _by_tool(seat, blank, script)
        (spec.files.installs / install.name).mkdir(parents=True, exist_ok=True)
        write_durably(spec.files.installs / install.name / _RECORD, msgspec.json.encode(install))
        return install


async def failure_of(seat: Seat, name: str, command: str) -> str | None:
    """Run a command that prepares the seat, and return its output if it fails."""
    shell = await seat.shell(for_setup=True)
    job = await shell.start(seat.jobs / name, command, seat.limits(SETUP_SECONDS))
    outcome = await job.wait(float("inf"))
    await seat.stop()
    return None if outcome and outcome.status == 0 else job.output()


async def _by_tool(like: Seat, blank: Install, script: str) -> Install:
    if not script:
        return blank  # It records that `setup` was tried, and is no installer.
    async with _installed(like, blank.commit, script) as seat:
        return await asyncio.to_thread(_keep, seat, blank)


async def _by_setup(like: Seat, blank: Install, script: str) -> Install | None:
    """None unless there is a `setup`, it succeeds, and it does nothing but install."""
    if not like.spec.setup:
        return None
    with suppress(InstallFailed):
        async with _installed(like, blank.commit, script) as seat:
            await asyncio.to_thread(_forget_reads, seat, blank.commit)
            if await failure_of(seat, "setup", like.spec.setup) is not None:
                return None
            inputs = await asyncio.to_thread(_files_read, seat, blank.commit)
            if inputs is not None and await asyncio.to_thread(_only_installed, seat, blank.commit):
                done = structs.replace(blank, did_setup=True, inputs=inputs)
                return await asyncio.to_thread(_keep, seat, done)
    return None


@asynccontextmanager
async def _installed(like: Seat, commit: str, script: str) -> AsyncIterator[Seat]:
    """A throwaway seat in which the script has run."""
    spec, name = like.spec, f"install-{secrets.token_hex(4)}"
    seat = Seat(spec, like.site, name, _INSTALLER, spec.files.jobs / name)
    seat.method = like.method
    seat.take_desk()
    try:
        await seat.reset(commit)
        if script:
            top = shlex.quote(str((await asyncio.to_thread(seat.surroundings)).top))
            if (output := await failure_of(seat, "tool", f"cd {top}\n{script}")) is not None:
                raise InstallFailed(output)
        yield seat
    finally:
        await seat.stop()
        await asyncio.to_thread(remove, seat.folder)


def _script(seat: Seat, commit: str) -> str:
    spec, repository, origin = seat.spec, seat.repository, seat.spec.origin
    changes = {each.path: each.status for each in repository.changes(origin.base, commit)}
    files, path = set(repository.files(commit)), spec.environment.get("PATH")
    venvs = [each for each in origin.lent if litter.is_venv(spec.root / each)]
    copies = installed_copies(spec.root, spec.environment, (spec.root / each for each in venvs))

    def inside(place: Path) -> str:
        return (
            f"./{place.relative_to(spec.root)}" if place.is_relative_to(spec.root) else str(place)
        )

    project = installers.Project(
        changed=changes,
        files=files.union(origin.lent),
        before=lambda p: b"" if changes.get(p) == "added" else repository.read(origin.base, p),
        after=lambda p: repository.read(commit, p) if p in files else b"",
        venvs=venvs,
        start=origin.subdirectory,
        commands="\n".join(spec.checks),
        setup=spec.setup or "",
        programs=[tool for tool in ("uv", "poetry") if shutil.which(tool, path=path)],
        sees_home=seat.site.can_overlay(spec.confinement, private.home_of(spec.environment)),
        with_local_packages=repository.search(commit, '"file:', "package.json") if changes else (),
        installed_copies={inside(of): inside(by / "bin/python") for of, by in copies.items()},
    )
    return installers.script(project)


def _find(spec: WorkspaceSpec, recipe: str, commit: str) -> Install | None:
    for record in spec.files.installs.glob(f"*/{_RECORD}"):
        install = msgspec.json.decode(record.read_bytes(), type=Install)
        if install.recipe == recipe:
            changes = spec.repository.changes(install.commit, commit)
            if not any(_bears_on(install, change.path) for change in changes):
                return install
    return None


def _bears_on(install: Install, path: str) -> bool:
    """Where `setup` read source files in a folder, it would have read a new one there too."""
    sources = (each for each in install.inputs if "/" in each and not installers.is_manifest(each))
    folders = tuple({f"{posixpath.dirname(each)}/" for each in sources})
    return installers.is_manifest(path) or path in install.inputs or path.startswith(folders)


def _forget_reads(seat: Seat, commit: str) -> None:
    """Set each file's time of access back, so that a read shows."""
    for path in seat.repository.files(commit):
        with suppress(OSError):
            file = seat.checkout.path / path
            os.utime(file, ns=(0, file.lstat().st_mtime_ns), follow_symlinks=False)
    seat.checkout.mark_untouched()


def _files_read(seat: Seat, commit: str) -> tuple[str, ...] | None:
    """None if this disk does not record reads."""
    sample = seat.desk / "sample"
    sample.write_bytes(b"-")
    os.utime(sample, (0, 1))
    if sample.read_bytes() and not sample.stat().st_atime:
        return None

    def is_used(file: Path) -> bool:  # A hard link to it changes it without reading it.
        return not file.is_file() or bool(file.lstat().st_atime) or any(seat.checkout.touched(file))

    return tuple(p for p in seat.repository.files(commit) if is_used(seat.checkout.path / p))


def _only_installed(seat: Seat, commit: str) -> bool:
    checkout = seat.checkout
    written = [
        checkout.path / path
        for path in checkout.untracked(commit)
        if any(checkout.touched(checkout.path / path))
    ]
    made = [path for path in written if not litter.is_mere_cache(path)]
    changes = seat.repository.changes(commit, checkout.snapshot(commit, "Set up"))
    only_locks = all(installers.is_manifest(change.path) for change in changes)
    return only_locks and bool(made) and all(map(_is_installed, made))


def _keep(seat: Seat, blank: Install) -> Install:
    """Move the dependencies, and what was written to $HOME, out of the seat."""
    checkout, spec = seat.checkout, seat.spec
    paths = [p for p in checkout.untracked(blank.commit) if _is_installed(checkout.path / p)]
    install = structs.replace(blank, made_at=str(seat.surroundings().top), paths=tuple(paths))
    files_of(spec, install).mkdir(parents=True)
    for path in paths:
        (files_of(spec, install) / path).parent.mkdir(parents=True, exist_ok=True)
        (checkout.path / path).rename(files_of(spec, install) / path)
    for unwanted in (private.changes_to(private.TMP, seat.storage), seat.storage / "cache"):
        remove(unwanted)
    with suppress(FileNotFoundError):
        seat.storage.rename(outside_of(spec, install))
    return install


def _is_installed(path: Path) -> bool:
    return litter.is_dependency(path) or path.name in _YARN_FILES or path.parent.name == ".yarn"


def _install_lock(spec: WorkspaceSpec) -> AsyncFileLock:
    """Agents that start together wait for one install. Two hosts may each make their own."""
    return AsyncFileLock(runtime_folder() / f"install-{name_of(bytes(spec.files.root))}")
