"""Moves a home's runs into an object store. This is `perennial migrate`.

Nothing changes until all is uploaded. Then one write ties Redis to the store, and the home's copies
of what was uploaded are deleted. So it can be killed at any point, and repeated.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from redis.exceptions import RedisError

from events import references
from events import vocabulary as v
from events.errors import InputError
from events.state.view import RunView
from events.store.connection import connect
from events.store.home import Home, RunFiles
from events.store.objects import ObjectStore
from events.store.pairing import META, mark, read_meta
from events.store.streams import members
from ops.runs import unsaved, work
from ops.runs.cleanup import remove_tree
from ops.runs.session import Session, open_session
from ops.runs.sharing import private_file_in
from ops.settings import Config
from ops.stack import embedded, redis_server
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.git import packs
from subagent_worker.workspace.workbench_sync import WorkbenchCopy

UPLOADS_AT_ONCE = 32


async def migrate(config: Config, tell: Callable[[str], None]) -> list[str]:
    """Return the runs that were moved."""
    store, home = config.home.store, Home(config.home.root)
    if store is None:
        raise InputError("There is no store to move to. Set PERENNIAL_STORE_URL.")
    if not await _is_tied_to_a_store(config, tell):
        async with open_session(replace(config, home=home), tell) as session:
            await _upload_all(session, store)
    async with open_session(config, tell) as session:
        moved = [run for run in await session.log.runs() if home.run(run).blobs.folder.exists()]
    for files in map(home.run, moved):
        await stop_commands(files.commands_dir)
        if await asyncio.to_thread(_delete_uploaded, files):
            tell(f"Checkouts and a workbench stay in {files.root}. Delete them if you need none.")
    return moved


def _delete_uploaded(files: RunFiles) -> bool:
    """Return whether anything stays. No checkpoint has ignored or very large files."""
    kept = [each for each in (files.workspaces, files.workbench) if any(each.glob("*"))]
    for path in sorted(files.root.iterdir(), key=lambda path: path == files.blobs.folder):
        if path not in kept:
            remove_tree(path) if path.is_dir() else path.unlink()
    if not kept:
        files.root.rmdir()
    return bool(kept)


async def _is_tied_to_a_store(config: Config, tell: Callable[[str], None]) -> bool:
    if not config.settings.redis_url:
        await asyncio.to_thread(embedded.ensure_store, config, tell)
    async with connect(redis_server.url_of(config), retries=20) as redis:
        with suppress(RedisError):  # `open_session` says what is wrong.
            return "store" in await read_meta(redis)
    return False


async def _upload_all(session: Session, store: ObjectStore) -> None:
    log, owner = session.log, session.config.home.identify().id
    await asyncio.to_thread(mark, store, owner)  # First, to find a wrong URL at once.
    await _require_quiet(session)
    views = [await session.views.current(run) for run in await log.runs()]
    for view in views:
        await asyncio.to_thread(_require_movable, view, session.config)
    for view in views:
        session.tell(f"Uploading run {view.run.id}.")
        if events := await asyncio.to_thread(_unrecorded, view):
            await view.append(*events, seen=view.run.position)
        entries = await log.read(view.run.id)
        await asyncio.to_thread(_upload, RunFiles(view.files.root, store), entries)
    await _require_quiet(session)
    grown = [await log.read_on(view.run.id, view.last_read) for view in views]
    if any(grown) or len(await log.runs()) != len(views):
        raise InputError("A run changed meanwhile, so nothing was moved. Migrate again.")
    await log.redis.hset(META, "store", store.url.address)


async def _require_quiet(session: Session) -> None:
    if present := await members(session.log.redis):
        raise InputError(
            f"{present[0].name} is running. Stop every process first, as with `perennial down`."
        )


def _require_movable(view: RunView, config: Config) -> None:
    run = view.run.id
    if view.spec.in_place and not view.run.ended:
        raise InputError(f"Run {run} works in place, which no other host can. Let it end first.")
    if not packs.is_freed(view.files) and (path := private_file_in(work.repository(view), config)):
        raise InputError(
            f"Run {run} holds {path!r} as it was on your disk, which may be secret. Free "
            f"the run with `perennial gc {run}`, or name the file in the setting `upload`."
        )


def _unrecorded(view: RunView) -> list[v.Event]:
    """Events for what only this disk has: agents' latest changes, and the workbench."""
    if packs.is_freed(view.files) or not view.run.agents:
        return []
    workbench, anyone = WorkbenchCopy(view.files, "migration"), next(iter(view.run.agents))
    changes = workbench.differences(anyone, view.run.workbench)
    return [*changes, *unsaved.checkpoints(view, view.run, mid_call=False)]


def _upload(files: RunFiles, entries: list[v.Entry]) -> None:
    blobs = [files.blobs.folder / name for name in references.blobs(entries)]
    others = [
        files.archive,
        files.html_report,
        files.markdown_report,
        *files.patches.glob("*.patch"),
    ]
    with ThreadPoolExecutor(UPLOADS_AT_ONCE) as threads:
        list(threads.map(files.upload, filter(Path.exists, blobs + others)))
    if files.repository.exists():
        packs.share_start(files, references.commits(entries))
