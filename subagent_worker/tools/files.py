"""Reading and changing files."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import Struct

from events.store.blobs import MissingBlobError
from events.text import clip, tagged
from events.vocabulary import FileStaged
from subagent_worker.agent.conversation import ToolCall
from subagent_worker.agent.session import AgentSession
from subagent_worker.agent.tool_calls import room_for_result
from subagent_worker.model.request import encode
from subagent_worker.refusal import Refused
from subagent_worker.tools.tool import ToolResult, tool
from subagent_worker.workspace import files
from subagent_worker.workspace.workspace import Workspace


class Read(Struct):
    """Show a file with line numbers, an image or a folder. `offset` and `limit` count lines;
    `find` shows only the lines that contain it."""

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
async def read(args: Read, session: AgentSession, _: ToolCall) -> ToolResult:
    room = room_for_result(session)

    def from_blob(name: str) -> tuple[str | files.EncodedImage, str]:
        try:
            text = session.view.blobs.get(name).decode(errors="replace")
        except MissingBlobError:
            raise Refused("No output is stored under that name. Copy it exactly.") from None
        limit = max(700, room)
        return files.page(
            text, offset=args.offset, limit=args.limit, find=args.find, max_chars=limit
        ), ""

    def from_file(workspace: Workspace) -> tuple[str | files.EncodedImage, str]:
        path = workspace.resolve(args.path)
        guidance = _guidance(session, workspace, path)
        with workspace.files() as filesystem:
            found = files.read_file(
                filesystem,
                path,
                offset=args.offset,
                limit=args.limit,
                find=args.find,
                max_chars=max(700, room - len(guidance)),
            )
        return found, guidance

    if args.path.startswith("blob:"):
        found, guidance = await asyncio.to_thread(from_blob, args.path.removeprefix("blob:"))
    else:
        found, guidance = await asyncio.to_thread(from_file, await session.workplace())
    if isinstance(found, str):
        return ToolResult(found + guidance, bounded=True)
    if not session.model.images:
        raise Refused("That is an image, and this model cannot see images.")
    return ToolResult(f"The image {args.path}:", image=found)


@tool()
async def write(args: Write, session: AgentSession, call: ToolCall) -> ToolResult:
    return await _change(session, call, args.path, partial(files.plan_write, content=args.content))


@tool()
async def edit(args: Edit, session: AgentSession, call: ToolCall) -> ToolResult:
    plan = partial(files.plan_edit, old=args.old, new=args.new, every=args.every)
    return await _change(session, call, args.path, plan)


async def _change(
    session: AgentSession,
    call: ToolCall,
    path: str,
    plan: Callable[[files.Filesystem, Path], files.Change],
) -> ToolResult:
    """Stage, record, rename. The staged file exists once, so the change happens once."""
    workspace = await session.workplace()

    def stage() -> tuple[files.Change, str]:
        with workspace.files() as filesystem:
            change = plan(filesystem, workspace.resolve(path))
            return change, files.stage(filesystem, change, call.key, session.claim)

    def land(place: Path, draft: str) -> str:
        files.move_from_fence(workspace.fence / draft, place)
        with workspace.files() as filesystem:
            files.move_into_place(filesystem, place, draft)
        return _guidance(session, workspace, place)

    staged = session.conversation.effects.get(call.key)
    if not isinstance(staged, FileStaged):
        change, draft = await asyncio.to_thread(stage)
        target = session.view.blobs.keep(str(change.path))
        staged = FileStaged(session.agent.id, call.key, target, clip(change.summary), draft)
        await session.record(staged)
    place = Path(session.view.text(staged.path))
    return ToolResult(
        staged.summary + await asyncio.to_thread(land, place, staged.draft or call.key)
    )


def _guidance(session: AgentSession, workspace: Workspace, path: Path) -> str:
    """The instructions of the folders around a file, once in a generation and after the prefix."""
    place, unseen = Path(os.path.normpath(path)), []
    for folder, text in session.view.spec.instructions.items():
        if place.is_relative_to(workspace.sandbox_setup().top / folder):
            mark = encode(f"<instructions>\n{text.splitlines()[0]}")[1:-1]  # It names its file.
            blocks = [
                block for message in session.conversation.messages for block in message.content
            ]
            blocks += [block for _, block in session.conversation.results.values()]
            if not any(mark in bytes(block) for block in blocks):
                unseen.append(f"\n\n{tagged('instructions', text)}")
    return "".join(unseen)
