"""Deletes a finished run's workspaces, caches and command output.

Unmerged work is first saved as a patch. If that fails, the workspace stays.
"""

import asyncio
import logging
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from events.errors import ReportableError
from events.state.view import RunView
from events.store.durable import write_durably
from events.store.home import RunFiles
from events.text import one_line
from ops.runs import work
from subagent_worker.workspace.git import Checkout

logger = logging.getLogger(__name__)


def saved_patches(files: RunFiles) -> list[Path]:
    return sorted((files.root / "saved").glob("*.patch"))


async def tidy(view: RunView) -> list[str]:
    """Delete what the run no longer needs, and return why anything was kept."""
    files, run = view.files, view.run
    kept = await asyncio.to_thread(_save_work, view)
    for reason in kept.values():
        logger.warning("%s", reason, extra={"run": run.id})
    # An agent that a follow-up continues must find its open commands, or it would repeat them.
    unsettled = {a.id for a in run.agents.values() if a.background or a.state != "reported"}
    disposable = [
        *(workspace for workspace in files.workspaces.glob("*") if workspace not in kept),
        *(folder for folder in files.commands_dir.glob("*") if folder.name not in unsettled),
        *files.root.glob(f"{files.cache.name}*"),  # Release 0.1 had a second folder beside it.
        files.installs,
    ]
    return list(kept.values()) if await discard(view, disposable) else ["It was resumed meanwhile."]


async def discard(view: RunView, paths: Iterable[Path]) -> bool:
    """Delete paths, unless the run was reopened. Each is renamed first, so it goes at once."""
    reopened, trash = view.run.reopened, view.files.root / "trash"
    await view.refresh()
    if not view.run.ended or view.run.reopened != reopened:
        return False
    for path in paths:
        with suppress(FileNotFoundError):
            trash.mkdir(exist_ok=True)
            path.rename(trash / secrets.token_hex(8))
    await asyncio.to_thread(remove_tree, trash)
    return True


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


def _save_work(view: RunView) -> dict[Path, str]:
    """Write what was never merged as patches. Returns each path that must stay, with why."""
    run, files, kept = view.run, view.files, {}
    for agent in run.agents.values():
        if agent.unmerged and files.repository.exists():
            try:
                _save_patch(view, agent.id, agent.unmerged[0].base, agent.unmerged[1])
            except (ReportableError, OSError) as error:
                kept[files.repository] = f"The work of {agent.id} could not be saved: {error}"
    for workspace in files.workspaces.glob("*"):
        if workspace.name in run.agents.unsaved_workspaces and (workspace / "files").exists():
            try:
                if left_out := _save_workspace(view, workspace):
                    names = one_line(", ".join(left_out))
                    kept[workspace] = f"{workspace} holds files that git ignores: {names}"
            except (ReportableError, OSError) as error:
                kept[workspace] = f"{workspace} could not be saved: {error}"
    return kept


def _save_workspace(view: RunView, workspace: Path) -> list[str]:
    """Save a workspace's changes as a patch, and return the ignored files that it leaves out."""
    base = view.run.branch.base  # The fallback, if no agent gives a later base.
    for agent in view.run.agents.values():
        unsaved = agent.state != "reported" and not agent.unmerged
        if agent.workspace == workspace.name and agent.checkout and unsaved:
            if view.spec.roles[agent.role].writes != "checkout":
                return []
            base = agent.checkout.base
    with tempfile.TemporaryDirectory(prefix="perennial-") as fence:
        checkout = Checkout(work.repository(view), workspace / "files", Path(fence))
        _save_patch(
            view, f"seat-{workspace.name}", base, checkout.snapshot(base, "Unfinished work")
        )
        return checkout.left_out()


def _save_patch(view: RunView, name: str, base: str, commit: str) -> None:
    git = work.repository(view).store.git
    if patch := git.run("diff-tree", "-r", "--binary", base, commit).stdout:
        path = view.files.root / "saved" / f"{name}.patch"
        path.parent.mkdir(exist_ok=True)
        write_durably(path, patch)
