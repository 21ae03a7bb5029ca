"""Deletes a finished run's workspaces, caches and command output on this host.

Unmerged work is first saved as a patch. If that fails, the workspace stays.
"""

import asyncio
import logging
import os
import secrets
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from events.errors import ReportableError
from events.state.agents import AgentState
from events.state.view import RunView
from events.store.durable import replacing, sync, sync_path
from events.store.home import RunFiles
from events.text import one_line
from ops.runs import unsaved, work
from subagent_worker.workspace import trust
from subagent_worker.workspace.fence import Fence
from subagent_worker.workspace.git import packs

logger = logging.getLogger(__name__)


def saved_patches(files: RunFiles) -> list[Path]:
    """Those of other hosts are fetched. This blocks."""
    for path in files.stored(files.patches):
        files.download(path)
    return sorted(files.patches.glob("*.patch"))


async def tidy(view: RunView) -> list[str]:
    """Delete what the run no longer needs, and return why anything was kept."""
    files, run = view.files, view.run
    # An agent that a follow-up continues must find its open commands, or it would repeat them.
    unsettled = {a.id for a in run.agents.values() if a.background or a.state != "reported"}
    leftovers = [
        *(folder for folder in files.commands_dir.glob("*") if folder.name not in unsettled),
        *files.root.glob(f"{files.cache.name}*"),  # Release 0.1 had a second folder beside it.
        files.installs,
    ]
    if await discard(view, leftovers):  # First, since a full disk has no room for a patch.
        kept = await asyncio.to_thread(_save_work, view)
        for reason in kept.values():
            logger.warning("%s", reason, extra={"run": run.id})
        if await discard(view, [each for each in files.workspaces.glob("*") if each not in kept]):
            return list(kept.values())
    return ["It was resumed meanwhile."]


async def discard(view: RunView, paths: Iterable[Path]) -> bool:
    """Delete paths, unless the run was reopened."""
    reopened = view.run.reopened
    await view.refresh()
    if not view.run.ended or view.run.reopened != reopened:
        return False
    await asyncio.to_thread(remove_at_once, paths, view.files.trash)
    return True


def remove_at_once(paths: Iterable[Path], trash: Path) -> None:
    """Each is renamed first, so that nobody finds a part of it."""
    for path in paths:
        try:
            trash.mkdir(exist_ok=True)
            path.rename(trash / secrets.token_hex(8))
        except OSError:  # It is gone already, or the disk is too full even for this.
            remove_tree(path)
    remove_tree(trash)


def remove_tree(top: Path) -> None:
    """Delete a folder, even if parts are read-only or another process is deleting it too."""
    for parent, folders, _ in os.walk(top):
        for folder in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
    while top.exists():
        with suppress(FileNotFoundError):
            shutil.rmtree(top)


def size_of(top: Path) -> int:
    total = 0
    for parent, _, names in os.walk(top):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_size
    return total


def _save_work(view: RunView) -> dict[Path, str]:
    """Write what was never merged as patches. Returns each path that must stay, with why."""
    files, kept = view.files, {}
    agents = view.run.agents.values()
    for agent in (each for each in agents if view.spec.roles[each.role].writes == "checkout"):
        if agent.unmerged and not packs.is_freed(files):
            try:
                _save_patch(view, agent.id, agent.unmerged.checkout.base, agent.unmerged.commit)
            except (ReportableError, OSError) as error:
                kept[files.repository] = f"The work of {agent.id} could not be saved: {error}"
        if _was_cut_off_here(view, agent):
            workspace = files.workspaces / agent.workspace
            try:
                if left_out := _save_workspace(view, agent):
                    names = one_line(", ".join(left_out))
                    kept[workspace] = f"{workspace} holds files that git ignores: {names}"
            except (ReportableError, OSError) as error:
                kept[workspace] = f"{workspace} could not be saved: {error}"
    return kept


def _was_cut_off_here(view: RunView, agent: AgentState) -> bool:
    """Whether this host has files of the agent's that may be ahead of its checkpoint."""
    if view.spec.in_place or not agent.was_cut_off:
        return False
    stamp = Fence.of(view.files.workspaces / agent.workspace).stamp
    return trust.belongs_to(stamp, agent) and unsaved.files_of(view, agent.workspace).exists()


def _save_workspace(view: RunView, agent: AgentState) -> list[str]:
    """Save what a running command had done too, and return the ignored files that this omits."""
    assert agent.checkout
    commit, left_out = unsaved.snapshot(view, agent.workspace, agent.checkout.base)
    if work.repository(view).changes(agent.checkout.commit, commit):
        _save_patch(view, f"seat-{agent.workspace}", agent.checkout.base, commit, is_local=True)
    return left_out


def _save_patch(view: RunView, name: str, base: str, commit: str, is_local: bool = False) -> None:
    repository = work.repository(view, base) if is_local else work.repository(view, base, commit)
    if repository.changes(base, commit):
        path = view.files.patches / f"{name}.patch"
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as file:
            repository.store.git.run("diff-tree", "-r", "--binary", base, commit, into=file)
            sync(file.fileno())
        sync_path(path.parent)
        view.files.upload(path)
