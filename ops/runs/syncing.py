"""Merges the person's newer commits into a run."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path

from coordinator.requests import sync as request
from coordinator.requests.start import require_utf8
from events import vocabulary as v
from events.decision import NOTHING, Decision
from events.state.run import RunState
from events.state.view import RunView
from events.text import one_line
from ops.runs import sharing, work
from ops.runs.session import Session
from ops.settings import Config
from ops.settings.credentials import command_environment
from subagent_worker.closing import filters_for
from subagent_worker.workspace.git import Conflict, packs, person
from subagent_worker.workspace.git.pieces import commit_message
from subagent_worker.workspace.git.syncing import holds_work, prepare

Merge = v.Synced | v.SyncConflicted


async def sync(session: Session, view: RunView, onto: str | None = None) -> bool:
    """Merge `onto`, or the branch that the run came from. False if it brings nothing new."""
    request.require_syncable(view.run, view.spec)
    require_utf8(onto or "")
    origin = (await asyncio.to_thread(work.from_commits, view)).origin
    name = (origin.ref or "HEAD") if onto is None else onto
    upstream = await asyncio.to_thread(person.resolve, Path(origin.root), name)
    title = one_line(person.short_name(upstream.ref or name), 100)
    while True:
        head, base = view.run.branch.head, view.run.branch.base
        arguments = (session.config, view, base, head, title, upstream.commit, session.tell)
        if (merge := await asyncio.to_thread(_merge, *arguments)) is None:
            return False
        if view.run.ended:  # Or it would be reopened with nobody to judge it.
            await session.require_stack_for(view)
        await view.change(partial(_unless_moved, view, head, merge))
        if merge in (view.run.branch.conflict, view.run.branch.syncs.get(merge.commit)):
            await session.wake_stack(view)
            return True


def _unless_moved(view: RunView, head: str, merge: Merge, run: RunState) -> Decision:
    return request.sync(run, view.spec, merge) if run.branch.head == head else NOTHING


def _merge(
    config: Config,
    view: RunView,
    base: str,
    head: str,
    name: str,
    upstream: str,
    tell: Callable[[str], None],
) -> Merge | None:
    repository, files = work.repository(view), view.files
    disk = sharing.on_disk(repository, config)
    filters = filters_for(view, command_environment(config))
    found = prepare(disk, base, head, upstream, filters, dict(view.run.forge.pushed))
    if found is None:
        return None
    if found.superseded:
        tell(f"{name} replaces your uncommitted changes in {work.named(found.superseded)}.")
    incoming = v.Incoming(name, upstream, found.files, found.base)
    message = commit_message(view.run.id, incoming.title)
    merged = repository.merge(head, found.since, found.files, message, synced=found.files)
    packs.share_history(files, found.files, head)
    packs.share(files, found.base)
    if not isinstance(merged, Conflict):
        packs.share(files, merged)
        alters_work = not holds_work(disk.store, merged, base, head)
        return v.Synced(incoming, merged, alters_work=alters_work)
    packs.share_history(files, merged.commit, head)
    paths, facts = view.blobs.keep("\n".join(merged.paths)), view.blobs.keep(merged.facts)
    return v.SyncConflicted(incoming, head, merged.commit, paths, facts)
