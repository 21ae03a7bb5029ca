"""Reading and changing files."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from events.store.blobs import MissingBlobError
from events.text import BlobName, clip
from events.vocabulary import FileStaged
from subagent_worker.refusal import Refused
from subagent_worker.tools.scoped_instructions import covering, unseen_text
from subagent_worker.tools.tool import ToolContext, ToolResult, tool
from subagent_worker.workspace import files
from subagent_worker.workspace.workspace import Workspace


class Read(Struct):
    """Show a file with line numbers, an image, a folder or a `blob:` path. `offset` and `limit`
    count lines; `find` shows only the lines that contain it."""

    path: str
    offset: int = 1
    limit: int | None = None
    find: str | None = None


class Write(Struct):
    """Create or replace a file."""

    path: str
    content: str


class Edit(Struct):
    """Replace the one place where `old` occurs in a file, or with `every` all of them."""

    path: str
    old: str
    new: str
    every: bool = False


@tool(only_reads=True)
async def read(args: Read, context: ToolContext) -> ToolResult:
    lines: dict[str, Any] = {"offset": args.offset, "limit": args.limit, "find": args.find}

    def from_blob(name: BlobName) -> ToolResult:
        try:
            text = context.view.blobs.get(name).decode(errors="replace")
        except MissingBlobError:
            raise Refused("No output is stored under that name. Copy it exactly.") from None
        return ToolResult(files.page(text, **lines, max_chars=context.room), bounded=True)

    def from_file(workspace: Workspace) -> ToolResult:
        path = workspace.resolve(args.path)
        guidance = _guidance(context, workspace, path)
        with workspace.files() as filesystem:
            room = max(700, context.room - len(guidance))
            found = files.read_file(filesystem, path, **lines, max_chars=room)
        if isinstance(found, str):
            return ToolResult(found + guidance, bounded=True)
        if not context.model.images:
            raise Refused("That is an image, and this model cannot see images.")
        return ToolResult(f"The image {args.path}:{guidance}", image=found, bounded=True)

    if args.path.startswith("blob:"):
        return await asyncio.to_thread(from_blob, BlobName(args.path.removeprefix("blob:")))
    return await asyncio.to_thread(from_file, await context.workspace.ready())


@tool(changes_files=True, needs_writes=True)
async def write(args: Write, context: ToolContext) -> ToolResult:
    return await _change(context, args.path, partial(files.plan_write, content=args.content))


@tool(changes_files=True, needs_writes=True)
async def edit(args: Edit, context: ToolContext) -> ToolResult:
    plan = partial(files.plan_edit, old=args.old, new=args.new, every=args.every)
    return await _change(context, args.path, plan)


async def _change(
    context: ToolContext, path: str, plan: Callable[[files.Filesystem, Path], files.Change]
) -> ToolResult:
    """Write a temporary file, record that, then rename it, so that the change happens once."""
    workspace, call = await context.workspace.ready(), context.call.key

    def stage() -> tuple[files.Change, str]:
        with workspace.files() as filesystem:
            change = plan(filesystem, workspace.resolve(path))
            return change, files.stage(filesystem, change, call, context.workspace.claim)

    def rename(place: Path, draft: str) -> str:
        files.move_from_fence(workspace.fence.path / draft, place)
        with workspace.files() as filesystem:
            files.move_into_place(filesystem, place, draft)
        return _guidance(context, workspace, place)

    staged = context.effect
    if not isinstance(staged, FileStaged):
        change, draft = await asyncio.to_thread(stage)
        target = context.view.blobs.keep(str(change.path))
        staged = FileStaged(context.agent.id, call, target, clip(change.summary), draft)
        await context.record(staged)
        await context.workspace.note_change()
    place = Path(context.view.text(staged.path))
    guidance = await asyncio.to_thread(rename, place, staged.draft or call)
    return ToolResult(staged.summary + guidance, bounded=True)


def _guidance(context: ToolContext, workspace: Workspace, path: Path) -> str:
    """The instructions that cover a file, unless the conversation has them already."""
    place, top = PurePosixPath(os.path.normpath(path)), workspace.sandbox_setup().top
    if not place.is_relative_to(top):
        return ""
    instructions = covering(context.view.spec, place.relative_to(top))
    return unseen_text(instructions, context.has_seen, context.room * 2 // 3)
