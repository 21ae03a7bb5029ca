"""`perennial export`: a run as one file, without what belongs to this person or machine."""

import asyncio
from pathlib import Path

from msgspec import structs

from coordinator.requests.log_draft import LogDraft
from events import clock, references
from events import vocabulary as v
from events.errors import InputError
from events.spec import Spec
from events.state.view import RunView
from events.store.blobs import Blobs
from events.store.log import to_lines
from events.store.scratch import scratch_folder
from judge.tools import TOOLS
from ops.archive import zip_file
from ops.archive.specs import portable
from ops.runs import sharing, unsaved, work
from ops.runs.cleanup import saved_patches, tidy
from subagent_worker.workspace.git import Repository


async def export(view: RunView, output: Path) -> list[str]:
    """Write the archive, and return the workbench's links and special files that it leaves out."""
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"Cannot write {output}. Give --output a file in a folder that exists.")
    repository = await asyncio.to_thread(work.repository, view)
    if view.run.ended and view.run.agents.unsaved_workspaces:
        await tidy(view)  # It saves as patches what the run's end cut short.
    entries = await view.log.read(view.run.id)
    return await asyncio.to_thread(_write, view, repository, entries, output)


def _write(
    view: RunView, repository: Repository, entries: list[v.Entry], output: Path
) -> list[str]:
    with scratch_folder(view.log.home.root, "export-") as scratch:
        sharing.gather(view.files, entries)
        saved_patches(view.files)
        added = Blobs(scratch)
        impersonal = (_impersonal(entry, view.blobs, added) for entry in entries)
        draft = LogDraft(view.run.id, impersonal, clock.now(), clock.drift())
        checkpoints = list(unsaved.checkpoints(view, draft.run, mid_call=True))
        draft.leave_commands_behind(TOOLS.traits)
        for checkpoint in checkpoints:
            draft.add(checkpoint, writer=checkpoint.agent)
        for blob in draft.blobs:
            added.put(blob)
        (scratch / zip_file.LOG).write_bytes(to_lines(draft.entries))
        repository.bundle(references.commits(draft.entries), scratch / zip_file.COMMITS)
        parts = {name: scratch / name for name in (zip_file.LOG, zip_file.COMMITS)}
        for name in sorted(references.blobs(draft.entries)):
            blobs = added if (scratch / name).exists() else view.blobs
            blobs.get(name)  # Checks the hash, so that damage is found at export.
            parts[f"blobs/{name}"] = blobs.folder / name
        return zip_file.pack(
            output, view.run.id, parts, dict(zip_file.loose_files(view.files.root))
        )


def _impersonal(entry: v.Entry, blobs: Blobs, added: Blobs) -> v.Entry:
    match event := entry.event:
        case v.RunStarted() | v.Respecified() | v.Forked():
            spec = portable(blobs.load(event.spec, Spec))
            event = structs.replace(event, spec=added.save(spec))
            if not isinstance(event, v.Respecified):
                event = structs.replace(event, by="")
        case v.CiChangeAllowed():
            event = structs.replace(event, by="")
        case v.CheckedOut():
            event = structs.replace(event, host="")
        case v.Claimed():
            event = structs.replace(event, worker="")
        case v.Published():
            event = structs.replace(event, succeeded=False)
        case v.RunEnded():
            event = structs.replace(event, published=False)
    return structs.replace(entry, event=event)
