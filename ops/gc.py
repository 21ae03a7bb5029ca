"""Deletes a finished run's large files, or with `purge` the whole run. This is `perennial gc`."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from redis.asyncio import Redis
from redis.exceptions import ResponseError

from events.errors import InputError, ReportableError
from events.state.view import RunView
from ops.jobs import queues
from ops.jobs.process import QUIET
from ops.metrics.checkpoint import catch_up
from ops.runs import work
from ops.runs.cleanup import discard, remove_tree, saved_patches, tidy
from ops.runs.session import Session
from ops.stack import redis_server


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
    files, before = view.files, _size(view.files.root)
    reasons = await _reasons_to_keep(view)
    paths = [files.search_index]  # It holds no work, so there is never a reason to keep it.
    if force or not reasons:
        paths += [files.repository, files.commands_dir]
        paths += [files.workspaces, files.workbench] * force
        reasons = []
    if not await discard(view, paths):
        reasons = ["It was resumed meanwhile."]
    saved = list(map(str, saved_patches(files)))
    freed = max(0, before - _size(files.root))
    return GcResult(view.run.id, "kept" if reasons else "freed", freed, reasons, saved)


async def free_all(session: Session, *, force: bool) -> list[GcResult]:
    results = []
    for run in await session.log.runs():
        try:
            view = await session.views.current(run)
            if view.run.ended and view.files.repository.exists():
                results.append(await free(view, force=force))
        except (ReportableError, OSError) as error:
            results.append(GcResult(run, "kept", 0, [str(error)]))
    return results


async def purge(session: Session, view: RunView, *, force: bool) -> GcResult:
    """Delete the whole run, from the home and from Redis."""
    _require_ended(view)
    run, log, size = view.run.id, view.log, _size(view.files.root)
    if not force:
        reasons = await _reasons_to_keep(view)
        reasons += [f"{patch} holds unmerged work." for patch in saved_patches(view.files)]
        if reasons:
            raise InputError(f"Run {run} was not purged. {' '.join(reasons)} --force drops that.")
    out_of_reach = [
        f"the branch {view.spec.branch} and its objects in {view.spec.directory}, "
        "and files that were applied or changed in place",
        "forks, exports and back-ups of the run, and Redis's replicas and snapshots",
        "the stack's own logs, notifications that were sent, and the model's provider",
    ]
    await catch_up(session.views)  # What it spent stays in the totals.
    await log.purge(run)
    await asyncio.to_thread(remove_tree, view.files.root)
    await asyncio.to_thread(queues.forget, redis_server.url_of(session.config), run)
    await log.redis.zrem(QUIET, run)
    await catch_up(session.views, purged=run)
    try:
        await _rewrite_append_only_file(log.redis)
    except (ResponseError, ReportableError) as error:
        out_of_reach.append(f"Redis's append-only file, until you run BGREWRITEAOF ({error})")
    return GcResult(run, "purged", size, out_of_reach=out_of_reach)


def _require_ended(view: RunView) -> None:
    if not view.run.ended:
        run = view.run.id
        raise InputError(f"Run {run} is {view.run.state}. End it first: perennial cancel {run}")


async def _reasons_to_keep(view: RunView) -> list[str]:
    reasons = await tidy(view)
    if view.files.repository.exists() and not await asyncio.to_thread(_person_has_work, view):
        reasons.append(f"Its work is neither applied nor on the branch {view.spec.branch}.")
    return reasons


def _person_has_work(view: RunView) -> bool:
    head, branch = view.run.branch.head, view.spec.branch
    try:
        return view.is_delivered or work.repository(view).is_published(head, branch)
    except ReportableError:
        return False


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


def _size(top: Path) -> int:
    total = 0
    for parent, _, names in os.walk(top):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_size
    return total
