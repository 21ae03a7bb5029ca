"""`perennial export`: a run as one file, without what belongs to this person or machine."""

import asyncio
import tempfile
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
from ops.archive import zip_file
from ops.archive.specs import portable
from ops.runs import work
from ops.runs.cleanup import tidy
from subagent_worker.workspace.git import Checkout, Repository
from subagent_worker.workspace.host import WorkspaceSpec
from subagent_worker.workspace.placement import placement_of


async def export(view: RunView, output: Path) -> list[str]:
    """Write the archive, and return the workbench's links and special files that it leaves out."""
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"Cannot write {output}. Give --output a file in a folder that exists.")
    repository = work.repository(view)
    if view.run.ended and view.run.agents.unsaved_workspaces:
        await tidy(view)  # It saves as patches what the run's end cut short.
    entries = await view.log.read(view.run.id)
    return await asyncio.to_thread(_write, view, repository, entries, output)


def _write(
    view: RunView, repository: Repository, entries: list[v.Entry], output: Path
) -> list[str]:
    with tempfile.TemporaryDirectory(".tmp", "export-", view.log.home.root) as folder:
        scratch = Path(folder)
        specs = Blobs(scratch)
        impersonal = (_impersonal(entry, view.blobs, specs) for entry in entries)
        draft = LogDraft(view.run.id, impersonal, clock.now(), clock.drift())
        _save_checkouts(draft, view, repository, scratch)
        (scratch / zip_file.LOG).write_bytes(to_lines(draft.entries))
        repository.bundle(references.commits(draft.entries), scratch / zip_file.COMMITS)
        parts = {name: scratch / name for name in (zip_file.LOG, zip_file.COMMITS)}
        for name in sorted(references.blobs(draft.entries)):
            blobs = specs if (scratch / name).exists() else view.blobs
            blobs.get(name)  # Checks the hash, so that damage is found at export.
            parts[f"blobs/{name}"] = blobs.folder / name
        return zip_file.pack(
            output, view.run.id, parts, dict(zip_file.loose_files(view.files.root))
        )


def _impersonal(entry: v.Entry, blobs: Blobs, specs: Blobs) -> v.Entry:
    match event := entry.event:
        case v.RunStarted() | v.Respecified() | v.Forked():
            spec = portable(blobs.load(event.spec, Spec))
            event = structs.replace(event, spec=specs.save(spec))
        case v.Claimed():
            event = structs.replace(event, worker="")
        case v.Published():
            event = structs.replace(event, succeeded=False)
        case v.RunEnded():
            event = structs.replace(event, published=False)
    return structs.replace(entry, event=event)


def _save_checkouts(draft: LogDraft, view: RunView, repository: Repository, scratch: Path) -> None:
    """Record what the agents at work have changed so far. They are not disturbed."""
    for agent in draft.run.agents.live.values():
        if agent.checkout and view.spec.roles[agent.role].writes != "nothing":
            path = placement_of(view).workspace_type.path_of(
                WorkspaceSpec.of(view), agent.workspace
            )
            fence = Path(tempfile.mkdtemp(dir=scratch))
            commit = Checkout(repository, path, fence).snapshot(agent.checkout.base, "Work so far")
            draft.add(structs.replace(agent.checkout, commit=commit), writer=agent.id)
