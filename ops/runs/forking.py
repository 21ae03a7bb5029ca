"""Copies a run's files for a fork, and starts it. `coordinator/requests/fork.py` has the rules."""

import asyncio
import secrets
import shutil
from functools import partial
from pathlib import Path

from coordinator.requests import fork as request
from coordinator.requests.log_draft import LogDraft
from events import clock, references
from events.errors import InputError
from events.state.view import RunView
from events.store.home import RunFiles
from judge.tools import TOOLS
from ops.runs import sharing, steering, work
from ops.runs.person import who_is_here
from ops.runs.session import Session
from ops.runs.starting import require_approval


async def fork(
    session: Session, parent: RunView, text: str | None = None, turn: int | None = None
) -> RunView:
    if text is not None and not text.strip():
        raise InputError("The text is empty. Say what the fork should do, or leave it out.")
    run, entries = secrets.token_hex(4), await session.log.read(parent.run.id)
    plan = partial(request.fork, now=clock.now(), drift=clock.drift(), by=who_is_here())
    draft, agent, turn, is_exact = await asyncio.to_thread(
        plan, run, parent.run, parent.spec, entries, turn, TOOLS.traits
    )
    await asyncio.to_thread(work.repository, parent)  # Refuses a run whose files were freed.
    require_approval(session.config)
    await session.ensure_stack()

    files = session.log.files(run)
    with sharing.all_or_nothing(files):
        await asyncio.to_thread(_copy, parent.files, files, draft)
    await session.log.install(run, draft.entries)
    session.tell(f"Run {run} goes on from turn {turn} of {agent} in run {parent.run.id}.")
    if not is_exact:
        session.tell(f"The files of that turn were not recorded; {agent} gets its last saved.")
    view = await session.views.current(run)
    await steering.resume(session, view, text)
    return view


def _copy(parent: RunFiles, files: RunFiles, draft: LogDraft) -> None:
    files.create()
    new = {files.blobs.put(blob) for blob in draft.blobs}
    sharing.gather(parent, draft.entries)
    for name in references.blobs(draft.entries) - new:
        sharing.link(str(parent.blobs.folder / name), str(files.blobs.folder / name))
    sharing.copy_repository(parent, files)
    # A segment of recall's index is named by its events, so the fork uses only those of its past.
    files.search_index.mkdir()
    for segment in parent.search_index.glob("[!.]*"):
        sharing.link(str(segment), str(files.search_index / segment.name))
    if parent.workbench.exists():
        files.workbench.rmdir()
        shutil.copytree(parent.workbench, files.workbench, symlinks=True, copy_function=_copy_file)
    sharing.share(files, draft.entries)


def _copy_file(source: str, target: str) -> None:
    """Sockets and pipes are left out."""
    if Path(source).is_file():
        shutil.copy2(source, target, follow_symlinks=False)
