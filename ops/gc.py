"""Deletes a finished run's large files, or with `purge` the whole run. This is `perennial gc`."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from redis.asyncio import Redis
from redis.exceptions import OutOfMemoryError, ResponseError

from events.errors import InputError, ReportableError
from events.state.view import RunView
from events.store import places
from events.store.home import Home, RunFiles
from events.store.scratch import delete_abandoned
from ops.jobs import queues
from ops.jobs.process import QUIET
from ops.metrics.checkpoint import catch_up
from ops.runs import removals, summaries, work
from ops.runs.cleanup import discard, remove_tree, saved_patches, size_of, tidy
from ops.runs.session import Session
from ops.stack import append_only, redis_server
from subagent_worker.workspace.git import packs

_ANY_BRANCH = "its branch and its objects in your repository"
_OUT_OF_REACH = (
    "forks, exports and back-ups of the run, and Redis's replicas and snapshots",
    "the stack's own logs, notifications that were sent, and the model's provider",
)
_OUT_OF_REACH_OF_A_STORE = (
    "the cache of a machine on which perennial is not running, until it next runs there, and old "
    "versions of objects if the bucket keeps them"
)


class GcResult(Struct, frozen=True):
    id: str
    result: Literal["freed", "kept", "purged"]
    freed_bytes: int
    kept_because: list[str] = []
    saved: list[str] = []  # Patches of work that was never merged.
    out_of_reach: list[str] = []  # Where a purged run's text may remain.


async def free(view: RunView, *, force: bool) -> GcResult:
    """Delete the run's repository, command output and search index.

    Its log, blobs, reports and patches stay.
    """
    _require_ended(view)
    files, before = view.files, await _size(view.files)
    reasons = await _reasons_to_keep(view)
    paths = [files.search_index]  # It holds no work, so there is never a reason to keep it.
    if force or not reasons:
        paths.append(files.commands_dir)
        if force:
            paths += [files.workspaces, files.workbench]
        paths += [files.packs, files.repository]  # Last: without these, it counts as freed.
        reasons = []
    if not await discard(view, paths):
        reasons = ["It was resumed meanwhile."]
    elif files.store:
        if not reasons:
            await removals.announce(view.log.redis, view.run.id, "freed")
        await asyncio.to_thread(_delete_stored, files, paths)
    saved = list(map(str, await asyncio.to_thread(saved_patches, files)))
    freed = max(0, before - await _size(files))
    return GcResult(view.run.id, "kept" if reasons else "freed", freed, reasons, saved)


async def free_all(session: Session, *, force: bool) -> list[GcResult]:
    results, is_full = await finish_purges(session), await _is_full(session.log.redis)
    for run in await session.log.runs():
        files = session.log.home.run(run)
        try:
            await asyncio.to_thread(remove_tree, files.trash)  # An earlier gc may have been killed.
            is_freed = await asyncio.to_thread(packs.is_freed, files)
            if (is_full or not is_freed) and (view := await session.views.current(run)).run.ended:
                results += [] if is_freed else [await free(view, force=force)]
                if is_full:
                    await session.log.archive(run)
        except (ReportableError, OSError) as error:
            results.append(GcResult(run, "kept", 0, [str(error)]))
    return results


async def purge(session: Session, view: RunView, *, force: bool) -> GcResult:
    """Delete the whole run: from Redis, the store and every cache."""
    _require_ended(view)
    if not force:
        reasons = await _reasons_to_keep(view)
        patches = await asyncio.to_thread(saved_patches, view.files)
        if reasons := reasons + [f"{patch} holds unmerged work." for patch in patches]:
            run = view.run.id
            raise InputError(f"Run {run} was not purged. {' '.join(reasons)} --force drops that.")
    branch = _ANY_BRANCH
    with suppress(ReportableError):  # A damaged run can be purged too.
        branch = f"the branch {view.spec.branch} and its objects in {view.spec.directory}"
    return await purge_unread(session, view.run.id, branch)


async def purge_unread(session: Session, run: str, branch: str = _ANY_BRANCH) -> GcResult:
    """Purge a run whatever it holds. Each step can be repeated."""
    log, files = session.log, session.log.home.run(run)
    size = await _size(files)
    with suppress(OutOfMemoryError):
        await catch_up(session.views)  # What it spent stays in the totals.
    await removals.begin_purge(log.redis, run)
    await log.purge(run)
    await summaries.forget(log.redis, run)
    append_only.delete_torn_ends(log.home)
    delete_abandoned(log.home.root)  # An export that was killed may hold its text.
    await asyncio.to_thread(remove_tree, files.root)
    if files.store:
        await asyncio.to_thread(remove_tree, Home(log.home.root).run(run).root)  # After `migrate`.
        await removals.announce(log.redis, run, "purged")
        await asyncio.to_thread(_delete_stored, files, [files.root])
    await asyncio.to_thread(queues.forget, redis_server.url_of(session.config), run)
    await log.redis.zrem(QUIET, run)
    with suppress(OutOfMemoryError):
        await catch_up(session.views, purged=run)
    out_of_reach = [f"{branch}, and files that were applied or changed in place", *_OUT_OF_REACH]
    if files.store:
        out_of_reach.append(_OUT_OF_REACH_OF_A_STORE)
    try:
        await _rewrite_append_only_file(log.redis)
    except (ResponseError, ReportableError) as error:
        out_of_reach.append(f"Redis's append-only file, until you run BGREWRITEAOF ({error})")
    await removals.end_purge(log.redis, run)
    return GcResult(run, "purged", size, out_of_reach=out_of_reach)


async def finish_purges(session: Session) -> list[GcResult]:
    """Complete those that were killed halfway."""
    return [
        await purge_unread(session, r) for r in await removals.unfinished_purges(session.log.redis)
    ]


def _require_ended(view: RunView) -> None:
    if not view.run.ended:
        run = view.run.id
        raise InputError(f"Run {run} is {view.run.state}. End it first: perennial cancel {run}")


async def _reasons_to_keep(view: RunView) -> list[str]:
    reasons = await tidy(view)
    if not await asyncio.to_thread(_person_has_work, view):
        reasons.append(f"Its work is neither applied nor on the branch {view.spec.branch}.")
    for run in await places.waiting(view.log.redis):
        if (await RunView(view.log, run).latest()).run.waits_for == view.run.id:
            reasons.append(f"Run {run} is queued to start from its result.")
    return reasons


def _person_has_work(view: RunView) -> bool:
    if packs.is_freed(view.files):
        return True  # Nothing is left to lose.
    head, branch = view.run.branch.head, view.spec.branch
    try:
        return view.is_delivered or work.repository(view).is_published(head, branch)
    except ReportableError:
        return False


def _delete_stored(files: RunFiles, folders: list[Path]) -> None:
    start = files.packs / packs.START  # Last, so that a gc that is killed finds the run again.
    stored = [path for folder in folders for path in files.stored(folder)]
    files.delete_stored(path for path in stored if path != start)
    files.delete_stored(path for path in stored if path == start)


async def _is_full(redis: Redis) -> bool:
    memory = await redis.info("memory")
    return bool(0 < memory.get("maxmemory", 0) * 0.9 <= memory["used_memory"])


async def _rewrite_append_only_file(redis: Redis) -> None:
    """Make Redis rewrite its append-only file, which still holds the data of deleted keys."""

    async def settled() -> dict[str, object]:
        while True:
            state: dict[str, object] = await redis.info("persistence")
            if not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]):
                return state
            await asyncio.sleep(0.05)

    if (await settled())["aof_enabled"]:  # A rewrite that is under way began before the purge.
        await redis.bgrewriteaof()
        if (await settled())["aof_last_bgrewrite_status"] != "ok":
            raise ReportableError("the rewrite failed; see Redis's log")


async def _size(files: RunFiles) -> int:
    """What the store holds of a run: the object store, or else the home."""
    if files.store:
        return sum((await asyncio.to_thread(files.stored, files.root)).values())
    return await asyncio.to_thread(size_of, files.root)
