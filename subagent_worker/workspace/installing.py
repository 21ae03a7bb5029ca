"""Installs a commit's dependencies once, from its tracked files, in a separate sandbox.

The project's package manager runs when a manifest has changed. The `setup` command is tried too,
and its result is reused if it wrote nothing but dependencies. Any other `setup` builds something,
so it runs again in each workspace.
"""

import asyncio
import os
import posixpath
import secrets
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import structs

from events.spec import Role
from events.store.durable import write_durably
from events.store.home import runtime_folder
from events.text import name_of
from subagent_worker.sandbox import private
from subagent_worker.sandbox.supervisor.epoch import sync_disk
from subagent_worker.workspace import file_kinds, installers
from subagent_worker.workspace.git.checkout import remove
from subagent_worker.workspace.host import WorkspaceSpec
from subagent_worker.workspace.layout import Install, files_of, outside_of
from subagent_worker.workspace.relocation import installed_copies
from subagent_worker.workspace.workspace import Workspace

SETUP_SECONDS = 3600.0

# This role shares no cache or workbench, so nothing that an agent wrote can affect an install.
_INSTALLER = Role(prompt="", tools=(), writes="copy")
_RECORD = "install.json"
_YARN_FILES = (".pnp.cjs", ".pnp.loader.mjs", ".yarn")


class InstallFailed(Exception):
    """The package manager failed. The message is its output."""


async def ensure_install(workspace: Workspace, commit: str) -> Install | None:
    """Find or make the install for this commit. None if the person's dependencies suffice."""
    spec = workspace.spec
    script, method = await asyncio.to_thread(lambda: (_script(workspace, commit), workspace.method))
    if not (script or spec.setup):
        return None
    from filelock import AsyncFileLock  # It would add a tenth to the start of most commands.

    recipe = name_of(repr((method, script, spec.setup)).encode())
    # Agents that start together wait for one install. Each host has its own lock.
    async with AsyncFileLock(runtime_folder() / f"install-{name_of(bytes(spec.files.root))}"):
        if found := await asyncio.to_thread(_find, spec, recipe, commit):
            return found
        blank = Install(secrets.token_hex(4), recipe, commit)
        install = await _by_setup(workspace, blank, script)
        install = install or await _by_tool(workspace, blank, script)
        await asyncio.to_thread(_record, spec.files.installs / install.name, install)
        return install


async def run_setup_command(workspace: Workspace, name: str, command: str) -> str | None:
    """Run a command that prepares the workspace. Return its output if it fails, else None."""
    shell = await workspace.shell(for_setup=True)
    run = await shell.start(workspace.commands_dir / name, command, workspace.limits(SETUP_SECONDS))
    outcome = await run.wait(float("inf"))
    await workspace.stop()
    return None if outcome and outcome.status == 0 else run.output()


async def _by_tool(base: Workspace, blank: Install, script: str) -> Install:
    if not script:
        return blank  # Saving this records that `setup` was tried and cannot be reused.
    async with _temp_workspace(base, blank.commit, script) as workspace:
        return await asyncio.to_thread(_save, workspace, blank)


async def _by_setup(base: Workspace, blank: Install, script: str) -> Install | None:
    """Install by running `setup`. Return None if it is unset, fails or does more than install."""
    if not base.spec.setup:
        return None
    with suppress(InstallFailed):
        async with _temp_workspace(base, blank.commit, script) as workspace:
            await asyncio.to_thread(_reset_access_times, workspace, blank.commit)
            if await run_setup_command(workspace, "setup", base.spec.setup) is not None:
                return None
            inputs = await asyncio.to_thread(_files_read, workspace, blank.commit)
            if inputs is None:
                return None
            if await asyncio.to_thread(_only_installed, workspace, blank.commit):
                done = structs.replace(blank, did_setup=True, inputs=inputs)
                return await asyncio.to_thread(_save, workspace, done)
    return None


@asynccontextmanager
async def _temp_workspace(base: Workspace, commit: str, script: str) -> AsyncIterator[Workspace]:
    """Create a temporary workspace at `commit`, and run the install script in it."""
    spec, name = base.spec, f"install-{secrets.token_hex(4)}"
    workspace = Workspace(spec, base.host, name, _INSTALLER, spec.files.commands_dir / name)
    workspace.method = base.method
    workspace.fence.announce()
    try:
        await workspace.reset(commit)
        if script:
            top = shlex.quote(str((await asyncio.to_thread(workspace.sandbox_setup)).top))
            output = await run_setup_command(workspace, "tool", f"cd {top}\n{script}")
            if output is not None:
                raise InstallFailed(output)
        yield workspace
    finally:
        await workspace.stop()
        await asyncio.to_thread(remove, workspace.directory)


def _script(workspace: Workspace, commit: str) -> str:
    spec, repository, origin = workspace.spec, workspace.repository, workspace.spec.origin
    at_hand = origin.installed_for or origin.base
    changes = {each.path: each.status for each in repository.changes(at_hand, commit)}
    files, path = set(repository.files(commit)), spec.environment.get("PATH")
    if spec.is_remote:
        changes = dict.fromkeys(files, "added")
    root = spec.root
    venvs = [each for each in origin.shared if file_kinds.is_venv(root / each)]
    copies = installed_copies(root, spec.environment, (root / each for each in venvs))

    def inside(place: Path) -> str:
        return f"./{place.relative_to(root)}" if place.is_relative_to(root) else str(place)

    project = installers.ProjectState(
        changed=changes,
        files=files.union(origin.shared),
        before=lambda p: b"" if changes.get(p) == "added" else repository.read(at_hand, p),
        after=lambda p: repository.read(commit, p) if p in files else b"",
        venvs=venvs,
        start=origin.subdirectory,
        commands="\n".join(spec.checks),
        setup=spec.setup or "",
        programs=[tool for tool in ("uv", "poetry") if shutil.which(tool, path=path)],
        sees_home=workspace.host.can_overlay(spec.confinement, private.home_of(spec.environment)),
        with_local_packages=repository.search(commit, '"file:', "package.json") if changes else (),
        installed_copies={inside(of): inside(by / "bin/python") for of, by in copies.items()},
        is_bare=spec.is_remote,
    )
    return installers.script(project)


def _record(folder: Path, install: Install) -> None:
    """Mark an install as complete, after syncing its files so that it survives a power cut."""
    folder.mkdir(parents=True, exist_ok=True)
    if install.made_at:
        with tempfile.TemporaryFile(dir=folder) as file:
            sync_disk(file.fileno())
    write_durably(folder / _RECORD, msgspec.json.encode(install))


def _find(spec: WorkspaceSpec, recipe: str, commit: str) -> Install | None:
    for record in spec.files.installs.glob(f"*/{_RECORD}"):
        install = msgspec.json.decode(record.read_bytes(), type=Install)
        if install.recipe == recipe:
            changes = spec.repository.changes(install.commit, commit)
            if not any(_invalidates(install, change.path) for change in changes):
                return install
    return None


def _invalidates(install: Install, path: str) -> bool:
    """Whether `path` is a manifest, was read by `setup`, or lies beside source that it read."""
    sources = (each for each in install.inputs if "/" in each and not installers.is_manifest(each))
    folders = tuple({f"{posixpath.dirname(each)}/" for each in sources})
    return installers.is_manifest(path) or path in install.inputs or path.startswith(folders)


def _reset_access_times(workspace: Workspace, commit: str) -> None:
    """Zero each tracked file's access time, so that `_files_read` can detect reads."""
    for path in workspace.repository.files(commit):
        with suppress(OSError):
            file = workspace.checkout.path / path
            os.utime(file, ns=(0, file.lstat().st_mtime_ns), follow_symlinks=False)
    workspace.checkout.mark_untouched()


def _files_read(workspace: Workspace, commit: str) -> tuple[str, ...] | None:
    """Return the tracked files that were read, or None if the disk records no access times."""
    checkout, sample = workspace.checkout, workspace.fence.path / "sample"
    sample.write_bytes(b"-")
    os.utime(sample, (0, 1))
    if sample.read_bytes() and not sample.stat().st_atime:
        return None

    def is_used(path: str) -> bool:  # Hard-linking a file updates its ctime without reading it.
        file = checkout.path / path
        return not file.is_file() or bool(file.lstat().st_atime) or any(checkout.touched(file))

    return tuple(filter(is_used, workspace.repository.files(commit)))


def _only_installed(workspace: Workspace, commit: str) -> bool:
    checkout = workspace.checkout
    untracked = (checkout.path / path for path in checkout.untracked(commit))
    made = [p for p in untracked if any(checkout.touched(p)) and not file_kinds.is_pure_cache(p)]
    changes = workspace.repository.changes(commit, checkout.snapshot(commit, "Set up"))
    only_locks = all(installers.is_manifest(change.path) for change in changes)
    return only_locks and bool(made) and all(map(_is_installed, made))


def _save(workspace: Workspace, blank: Install) -> Install:
    """Move the dependencies, and what was written to $HOME, into the install's folder."""
    checkout, spec = workspace.checkout, workspace.spec
    paths = [p for p in checkout.untracked(blank.commit) if _is_installed(checkout.path / p)]
    install = structs.replace(blank, made_at=str(workspace.sandbox_setup().top), paths=tuple(paths))
    files_of(spec, install).mkdir(parents=True)
    for path in paths:
        (files_of(spec, install) / path).parent.mkdir(parents=True, exist_ok=True)
        (checkout.path / path).rename(files_of(spec, install) / path)
    remove(private.changes_to(private.TMP, workspace.storage))
    remove(workspace.storage / "cache")
    with suppress(FileNotFoundError):
        workspace.storage.rename(outside_of(spec, install))
    return install


def _is_installed(path: Path) -> bool:
    return file_kinds.is_dependency(path) or path.name in _YARN_FILES or path.parent.name == ".yarn"
